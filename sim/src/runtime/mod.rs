//! What HIP's runtime does for a running kernel, through the pointers among its hidden arguments.
//!
//! Those pointers lead to no allocation, and the machine brings each access through one here. So
//! the detectors never see the runtime's own protocols, and a `printf` orders no other access.

mod buffered;
mod format;
mod hostcall;

pub(crate) use buffered::PrintBuffer;
pub(crate) use hostcall::Hostcall;

use crate::memory::Update;

/// Each service has 4 GiB of addresses from here on, above the apertures of LDS and scratch.
const FIRST_ADDRESS: u64 = 0x3_0000_0000_0000;

/// What kernels have printed with C's `printf`.
///
/// ```
/// let mut gpu = wavelock_sim::Gpu::new(wavelock_sim::Target::Gfx942);
/// assert!(gpu.take_output().stdout.is_empty());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// The text for standard output.
    pub stdout: Vec<u8>,
    /// The text for standard error. That of a failed `assert` is in its finding instead.
    pub stderr: Vec<u8>,
}

impl Output {
    /// The most text that can wait to be taken.
    pub(crate) const LIMIT: usize = 256 << 20;

    pub(crate) fn is_full(&self) -> bool {
        self.stdout.len() + self.stderr.len() > Self::LIMIT
    }

    /// Prints to the stream that the lowest bit of `control` picks, and returns the length.
    fn print(&mut self, control: u64, format: &[u8], args: &[u8]) -> usize {
        let text = match control & 1 {
            0 => &mut self.stdout,
            _ => &mut self.stderr,
        };
        let before = text.len();
        format::append(text, format, args);
        text.len() - before
    }
}

/// What a hidden argument points to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Service {
    Hostcall,
    PrintBuffer,
    /// The description of a cooperative launch.
    Grid,
    MultiGrid,
    Heap,
    Enqueue,
    Unknown,
}

impl Service {
    pub(crate) fn address(self) -> u64 {
        FIRST_ADDRESS + ((self as u64) << 32)
    }

    /// The service that `address` belongs to, and the offset into it.
    pub(crate) fn at(address: u64) -> Option<(Self, usize)> {
        use Service::*;
        let all = [
            Hostcall,
            PrintBuffer,
            Grid,
            MultiGrid,
            Heap,
            Enqueue,
            Unknown,
        ];
        let is_here = |service: &Self| service.address() >> 32 == address >> 32;
        Some((all.into_iter().find(is_here)?, address as u32 as usize))
    }

    /// The error for an access that is not served.
    pub(crate) fn refusal(self) -> Refusal {
        Refusal(match self {
            Self::Hostcall => "this version of the device libraries' hostcalls, behind `printf`",
            Self::PrintBuffer => "OpenCL's `printf`",
            Self::Grid => "this version of the device libraries' `grid.sync()`",
            Self::MultiGrid => "`multi_grid_group` of cooperative groups",
            Self::Heap => "`malloc`, `free`, `new` or `delete` in device code",
            Self::Enqueue => "launches from device code (`enqueue_kernel`)",
            Self::Unknown => "one of this kernel's hidden arguments",
        })
    }
}

/// The name of something that the simulator does not support.
pub(crate) struct Refusal(pub(crate) &'static str);

/// One lane's access to the memory of a service.
#[derive(Clone, Copy)]
pub(crate) enum Operation<'a> {
    Load,
    Store(&'a [u8]),
    Update(Update<'a>),
}

impl Operation<'_> {
    /// Leaves the old bytes of `place` in `old`.
    fn apply(self, place: &mut [u8], old: &mut [u8]) {
        old.copy_from_slice(place);
        match self {
            Self::Load => {}
            Self::Store(bytes) => place.copy_from_slice(bytes),
            Self::Update(update) => _ = update.apply_to(place),
        }
    }
}
