//! Copies. As in HIP, the addresses decide the direction, whatever the caller says it is.

use std::ffi::{c_int, c_uint};
use std::ptr::{self, NonNull};

use wavelock_sim::Stream as Queue;

use self::Mode::{Async, Sync};
use super::pointer::host_memory_type;
use super::program::variable;
use super::{NULL, Stream, call, forward};
use crate::runtime::allocation::{self, find, is_known, is_on_device};
use crate::runtime::status::{Result, Status};
use crate::runtime::{SYSTEM, gpu, outcome};

/// A `hipMemcpyKind`.
pub(super) type Kind = c_uint;

const HOST_TO_HOST: Kind = 0;
const HOST_TO_DEVICE: Kind = 1;
const DEVICE_TO_HOST: Kind = 2;
const DEVICE_TO_DEVICE: Kind = 3;
const DEFAULT: Kind = 4;
const DEVICE_TO_DEVICE_NO_CU: Kind = 1024;

/// A `hipExtent`: bytes, rows and slices. It is also a `hipPos`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Extent(pub(super) [u64; 3]);

/// A `hipPitchedPtr`. Unless the runtime knows the memory, the caller of HIP vouches for it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pitched {
    pub(super) start: u64,
    pub(super) pitch: u64,
    pub(super) width: u64,
    pub(super) height: u64,
}

/// A `hipMemcpy3DParms`.
#[repr(C)]
pub(super) struct Parameters {
    from: Side,
    to: Side,
    extent: Extent,
    kind: Kind,
}

#[repr(C)]
struct Side {
    array: usize,
    position: Extent,
    memory: Pitched,
}

/// A `hip_Memcpy2D`.
#[repr(C)]
struct PlanarParameters {
    from: PlanarSide,
    to: PlanarSide,
    size: [u64; 2],
}

#[repr(C)]
struct PlanarSide {
    position: [u64; 2],
    memory_type: u32,
    host: u64,
    device: u64,
    array: usize,
    pitch: u64,
}

/// Whether a call is one of those that end in `Async`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Sync,
    Async,
}

impl Extent {
    pub(super) fn is_empty(self) -> bool {
        self.0.contains(&0)
    }
}

impl Pitched {
    pub(super) fn new(start: u64, pitch: u64) -> Self {
        Self {
            start,
            pitch,
            width: pitch,
            height: 0,
        }
    }

    /// The address of a byte, by its column, row and slice.
    fn at(self, [x, y, z]: [u64; 3]) -> u64 {
        let row = z.saturating_mul(self.height).saturating_add(y);
        let offset = row.saturating_mul(self.pitch).saturating_add(x);
        self.start.saturating_add(offset)
    }

    /// HIP takes any address that it does not know for the host's, and crashes if it is not.
    fn expect_on_host(self, extent: Extent) {
        for address in [self.start, self.at(extent.0.map(|len| len - 1))] {
            if !allocation::is_mapped_on_host(address) {
                outcome::stop(format_args!(
                    "a copy uses {address:#x}, which is in no memory of the host or of a GPU; \
                     check its length, and that the memory has not been freed"
                ));
            }
        }
    }

    /// The address of each row of a box that is not empty.
    pub(super) fn rows(self, Extent([width, height, depth]): Extent) -> Result<Vec<u64>> {
        Status::INVALID_PITCH.unless(width <= self.pitch)?;
        let last = self.at([width - 1, height - 1, depth - 1]);
        let is_whole = !is_known(self.start) || SYSTEM.read(last, &mut [0]).is_ok();
        if let Some(allocation) = find(self.start).filter(|_| !is_whole) {
            let len = allocation.len;
            outcome::warn(format!(
                "a copy or a fill goes past the end of an allocation of {len} bytes"
            ));
        }
        Status::INVALID_VALUE.unless(self.start != 0 && is_whole)?;
        let slice = |z| (0..height).map(move |y| self.at([0, y, z]));
        Ok((0..depth).flat_map(slice).collect())
    }
}

fn copy(to: Pitched, from: Pitched, extent: Extent, kind: Kind, on: Stream, mode: Mode) -> Result {
    let stream = on.get()?;
    Status::INVALID_DIRECTION.unless(kind <= DEFAULT || kind == DEVICE_TO_DEVICE_NO_CU)?;
    if extent.is_empty() {
        return Ok(());
    }
    let (len, known) = (extent.0[0], [to.start, from.start].map(is_known));
    let rows = to.rows(extent)?.into_iter().zip(from.rows(extent)?);
    let mut rows = rows.filter(|(to, from)| to != from);

    Status::INVALID_VALUE.unless(known != [false; 2] || matches!(kind, HOST_TO_HOST | DEFAULT))?;
    for (side, _) in [to, from].into_iter().zip(known).filter(|it| !it.1) {
        side.expect_on_host(extent);
    }
    if !known[1] {
        // The source is read at once, and a callback may still have to write it.
        stream.mark()?.wait()?;
    }
    let work = stream.submit(|queue| {
        rows.try_for_each(|(to, from)| copy_row(queue, [to, from], len, known))?;
        Ok(SYSTEM.last(queue))
    })?;
    let gpu_of = |address| find(address).map(|it| it.gpu.index);
    let waits = match [to.start, from.start].map(is_on_device) {
        // HIP waits for a copy of memory that is not pinned, and for one within the host.
        _ if known != [true; 2] => true,
        [false, false] => true,
        // It never waits for one within a GPU.
        [true, true] if gpu_of(to.start) == gpu_of(from.start) => false,
        _ => mode == Sync,
    };
    if waits { work.wait() } else { Ok(()) }
}

/// `known` says which of the two addresses the GPUs can reach.
fn copy_row(queue: Queue, [to, from]: [u64; 2], len: u64, known: [bool; 2]) -> Result {
    let pointer = |address: u64| ptr::with_exposed_provenance_mut::<u8>(address as usize);
    let queued = match known {
        [true, true] if to.abs_diff(from) < len => {
            outcome::stop("the two ranges of a copy overlap, and HIP leaves the result undefined")
        }
        [true, true] => SYSTEM.copy(queue, to, from, len),
        [true, false] => {
            // SAFETY: the caller of HIP vouches for the range.
            let bytes = unsafe { std::slice::from_raw_parts(pointer(from), len as usize) };
            SYSTEM.upload(queue, to, bytes.to_vec())
        }
        [false, true] => {
            let to = NonNull::new(pointer(to)).ok_or(Status::INVALID_VALUE)?;
            // SAFETY: the caller of HIP vouches for the range, and `copy` waits for the job.
            unsafe { SYSTEM.download(queue, to, from, len as usize) }
        }
        [false, false] => {
            // SAFETY: the caller of HIP vouches for both ranges.
            unsafe { pointer(to).copy_from(pointer(from), len as usize) };
            return Ok(());
        }
    };
    queued.map(drop).or(Err(Status::INVALID_VALUE))
}

pub(super) fn linear(to: u64, from: u64, len: u64, kind: Kind, on: Stream, mode: Mode) -> Result {
    planar([to, len], [from, len], [len, 1], kind, on, mode)
}

/// Each side is an address and a pitch.
pub(super) fn planar(
    [to, to_pitch]: [u64; 2],
    [from, from_pitch]: [u64; 2],
    [width, height]: [u64; 2],
    kind: Kind,
    on: Stream,
    mode: Mode,
) -> Result {
    let (to, from) = (Pitched::new(to, to_pitch), Pitched::new(from, from_pitch));
    copy(to, from, Extent([width, height, 1]), kind, on, mode)
}

pub(super) fn solid(parameters: Option<&Parameters>, on: Stream, mode: Mode) -> Result {
    let it = parameters.ok_or(Status::INVALID_VALUE)?;
    // No array can have been made.
    Status::INVALID_VALUE.unless(it.to.array == 0 && it.from.array == 0)?;
    let [to, from] = [&it.to, &it.from].map(|side| Pitched {
        start: side.memory.at(side.position.0),
        ..side.memory
    });
    copy(to, from, it.extent, it.kind, on, mode)
}

fn planar_by(parameters: Option<&PlanarParameters>, on: Stream, mode: Mode) -> Result {
    let it = parameters.ok_or(Status::INVALID_VALUE)?;
    let [to, from] = [&it.to, &it.from].map(|side| {
        let is_host = side.memory_type == host_memory_type();
        let start = if is_host { side.host } else { side.device };
        let ([x, y], pitch) = (
            side.position,
            if side.pitch == 0 {
                it.size[0]
            } else {
                side.pitch
            },
        );
        [Pitched::new(start, pitch).at([x, y, 0]), pitch]
    });
    planar(to, from, it.size, DEFAULT, on, mode)
}

/// The address of `len` bytes at `offset` in a variable, which a copy of this kind may use.
fn in_symbol(symbol: u64, [len, offset]: [u64; 2], kind: Kind, wrong_way: Kind) -> Result<u64> {
    let range = variable(symbol)?;
    Status::INVALID_DIRECTION.unless(kind != HOST_TO_HOST && kind != wrong_way)?;
    Status::INVALID_VALUE.unless(offset.saturating_add(len) <= range.end - range.start)?;
    Ok(range.start + offset)
}

/// `part` is a length and an offset.
pub(super) fn to_symbol(
    symbol: u64,
    from: u64,
    part: [u64; 2],
    kind: Kind,
    on: Stream,
    mode: Mode,
) -> Result {
    let to = in_symbol(symbol, part, kind, DEVICE_TO_HOST)?;
    linear(to, from, part[0], kind, on, mode)
}

pub(super) fn from_symbol(
    to: u64,
    symbol: u64,
    part: [u64; 2],
    kind: Kind,
    on: Stream,
    mode: Mode,
) -> Result {
    let from = in_symbol(symbol, part, kind, HOST_TO_DEVICE)?;
    linear(to, from, part[0], kind, on, mode)
}

fn both_exist(one: c_int, other: c_int) -> Result {
    gpu::get(one).and(gpu::get(other)).map(drop)
}

forward! {
    hipMemcpy(to: u64, from: u64, len: u64, kind: Kind) => call(|| linear(to, from, len, kind, NULL, Sync));
    hipMemcpyWithStream(to: u64, from: u64, len: u64, kind: Kind, on: Stream) => call(|| linear(to, from, len, kind, on, Sync));
    hipMemcpyAsync(to: u64, from: u64, len: u64, kind: Kind, on: Stream) => call(|| linear(to, from, len, kind, on, Async));

    hipMemcpyHtoD(to: u64, from: u64, len: u64) => call(|| linear(to, from, len, HOST_TO_DEVICE, NULL, Sync));
    hipMemcpyDtoH(to: u64, from: u64, len: u64) => call(|| linear(to, from, len, DEVICE_TO_HOST, NULL, Sync));
    hipMemcpyDtoD(to: u64, from: u64, len: u64) => call(|| linear(to, from, len, DEVICE_TO_DEVICE, NULL, Sync));
    hipMemcpyHtoDAsync(to: u64, from: u64, len: u64, on: Stream) => call(|| linear(to, from, len, HOST_TO_DEVICE, on, Async));
    hipMemcpyDtoHAsync(to: u64, from: u64, len: u64, on: Stream) => call(|| linear(to, from, len, DEVICE_TO_HOST, on, Async));
    hipMemcpyDtoDAsync(to: u64, from: u64, len: u64, on: Stream) => call(|| linear(to, from, len, DEVICE_TO_DEVICE, on, Async));

    hipMemcpyPeer(to: u64, to_gpu: c_int, from: u64, from_gpu: c_int, len: u64) => call(|| {
        both_exist(to_gpu, from_gpu)?;
        linear(to, from, len, DEVICE_TO_DEVICE, NULL, Sync)
    });
    hipMemcpyPeerAsync(to: u64, to_gpu: c_int, from: u64, from_gpu: c_int, len: u64, on: Stream) => call(|| {
        both_exist(to_gpu, from_gpu)?;
        linear(to, from, len, DEVICE_TO_DEVICE, on, Async)
    });

    hipMemcpy2D(to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: Kind) =>
        call(|| planar([to, to_pitch], [from, from_pitch], [width, height], kind, NULL, Sync));
    hipMemcpy2DAsync(to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: Kind, on: Stream) =>
        call(|| planar([to, to_pitch], [from, from_pitch], [width, height], kind, on, Async));
    hipMemcpyParam2D(parameters: Option<&PlanarParameters>) => call(|| planar_by(parameters, NULL, Sync));
    hipMemcpyParam2DAsync(parameters: Option<&PlanarParameters>, on: Stream) => call(|| planar_by(parameters, on, Async));
    hipMemcpy3D(parameters: Option<&Parameters>) => call(|| solid(parameters, NULL, Sync));
    hipMemcpy3DAsync(parameters: Option<&Parameters>, on: Stream) => call(|| solid(parameters, on, Async));

    hipMemcpyToSymbol(symbol: u64, from: u64, len: u64, offset: u64, kind: Kind) =>
        call(|| to_symbol(symbol, from, [len, offset], kind, NULL, Sync));
    hipMemcpyToSymbolAsync(symbol: u64, from: u64, len: u64, offset: u64, kind: Kind, on: Stream) =>
        call(|| to_symbol(symbol, from, [len, offset], kind, on, Async));
    hipMemcpyFromSymbol(to: u64, symbol: u64, len: u64, offset: u64, kind: Kind) =>
        call(|| from_symbol(to, symbol, [len, offset], kind, NULL, Sync));
    hipMemcpyFromSymbolAsync(to: u64, symbol: u64, len: u64, offset: u64, kind: Kind, on: Stream) =>
        call(|| from_symbol(to, symbol, [len, offset], kind, on, Async));
}
