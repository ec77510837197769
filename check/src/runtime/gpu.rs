//! The machine's GPUs, and which of them a thread uses.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use wavelock_sim::{Job, Target};

use super::settings::{self, is_checking, number};
use super::status::{Result, Status};
use super::{SYSTEM, outcome};
use crate::journal::Entry;

pub(crate) struct Gpu {
    /// Its number, for the program and for the simulator.
    pub(crate) index: usize,
    /// The processor that it really is.
    pub(crate) chip: String,
    /// What the runtime takes it for, and so which code it runs.
    pub(crate) processor: String,
    /// That, with the modes that were asked for, such as `:xnack+`.
    pub(crate) target: String,
    /// CUs, or on RDNA, WGPs.
    pub(crate) multiprocessors: u32,
    /// `hipLimitStackSize`.
    pub(crate) stack_bytes: AtomicU32,
    /// `hipLimitMallocHeapSize`.
    pub(crate) heap_bytes: AtomicUsize,
    /// What `hipSetDeviceFlags` has set. They only say how a thread waits.
    pub(crate) flags: AtomicU32,
    /// What a job that has failed gives.
    pub(super) failure: Mutex<Result>,
    /// The latest cooperative launch. They all share one hardware queue.
    pub(super) cooperative: Mutex<Option<Job>>,
}

static GPUS: OnceLock<Vec<Gpu>> = OnceLock::new();

thread_local! {
    static CURRENT: Cell<c_int> = const { Cell::new(0) };
}

/// Sets the machine up, at the first call. `default` names a GPU if the environment does not.
pub(crate) fn start(default: impl FnOnce() -> String) {
    GPUS.get_or_init(|| {
        let chips = settings::chips(default).into_iter().enumerate();
        let gpus: Vec<_> = chips.map(Gpu::new).collect();
        outcome::record(Entry::Started(
            gpus.iter().map(|it| it.target.clone()).collect(),
        ));
        gpus
    });
}

pub(crate) fn all() -> &'static [Gpu] {
    GPUS.get().map_or(&[], Vec::as_slice)
}

pub(crate) fn get(index: c_int) -> Result<&'static Gpu> {
    Status::NO_DEVICE.unless(!all().is_empty())?;
    all().get(index as usize).ok_or(Status::INVALID_DEVICE)
}

pub(crate) fn current() -> Result<&'static Gpu> {
    get(CURRENT.get())
}

pub(crate) fn select(index: c_int) -> Result {
    get(index).map(|_| CURRENT.set(index))
}

impl Gpu {
    /// What `hipLimitStackSize` starts as.
    pub(crate) const DEFAULT_STACK_BYTES: u32 = 1024;
    /// The memory that it claims to have.
    pub(crate) const MEMORY_BYTES: u64 = 16 << 30;
    /// The most that `--multiprocessors` can give it.
    pub(crate) const MAX_MULTIPROCESSORS: u32 = 512;

    fn new((index, name): (usize, String)) -> Self {
        let processor_of = |name: &str| wavelock_gfx::normalize(name);
        let chip = processor_of(&name);
        let target = settings::overriding_processor().unwrap_or(name);
        // A GPU that cannot be simulated can still be listed. No code loads on it.
        let model = target.parse().unwrap_or(Target::Gfx942);
        assert_eq!(SYSTEM.add_gpu(model), index);
        let multiprocessors = match (is_checking(), chip.starts_with("gfx1")) {
            (false, _) => 4,
            (true, true) => 8,
            (true, false) => 16,
        };
        Self {
            index,
            chip,
            processor: processor_of(&target),
            target,
            multiprocessors: number("HIP_STAND_IN_MULTIPROCESSORS", multiprocessors),
            stack_bytes: Self::DEFAULT_STACK_BYTES.into(),
            heap_bytes: (8 << 20).into(),
            flags: 0.into(),
            failure: Mutex::new(Err(Status::LAUNCH_FAILURE)),
            cooperative: Mutex::new(None),
        }
    }

    pub(crate) fn is_rdna(&self) -> bool {
        self.chip.starts_with("gfx1")
    }

    /// Its multiprocessors, as the runtime counts them.
    pub(crate) fn reported_multiprocessors(&self) -> u32 {
        let halves = self.is_rdna() && number("GPU_ENABLE_WGP_MODE", 1) == 0;
        self.multiprocessors << u32::from(halves)
    }

    /// The most LDS that one workgroup can have.
    pub(crate) fn lds_per_workgroup(&self) -> u32 {
        match &*self.chip {
            "gfx950" => 160 << 10,
            _ => 64 << 10,
        }
    }

    /// The major and minor version and the stepping, which the processor's name spells out.
    pub(crate) fn isa_version(&self) -> [u32; 3] {
        let digits = self.processor.trim_start_matches("gfx");
        let number = u32::from_str_radix(digits, 16).unwrap_or(0);
        let major = (number >> 12) * 10 + (number >> 8 & 0xf);
        [major, number >> 4 & 0xf, number & 0xf]
    }
}
