//! What the runtime says of a kernel: its resources and its occupancy.

use std::ffi::{c_int, c_uint};
use std::sync::Arc;

use super::{Out, call, forward};
use crate::runtime::code::{self, FUNCTIONS, Function};
use crate::runtime::handles::Handle;
use crate::runtime::launch::MAX_THREADS;
use crate::runtime::outcome::refuse;
use crate::runtime::status::{Result, Status};
use crate::runtime::{gpu, occupancy};

/// A `hipFuncAttributes`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    binary_version: u32,
    cache_mode: u32,
    constant_bytes: u64,
    scratch_bytes: u64,
    max_dynamic_lds: u32,
    max_threads: u32,
    registers: u32,
    preferred_carveout: u32,
    ptx_version: u32,
    lds_bytes: u64,
}

const MAX_DYNAMIC_LDS: c_int = 8;
const PREFERRED_CARVEOUT: c_int = 9;

/// The kernel of a `__global__` function, on the current GPU.
fn by_stub(stub: u64) -> Result<Arc<Function>> {
    FUNCTIONS.get(code::function_at(stub, gpu::current()?)?)
}

fn attributes(Function { gpu, kernel, .. }: &Function) -> Attributes {
    let [major, minor, _] = gpu.isa_version();
    Attributes {
        binary_version: major * 10 + minor,
        ptx_version: major * 10 + minor,
        scratch_bytes: kernel.scratch_bytes.into(),
        max_dynamic_lds: gpu.lds_per_workgroup().saturating_sub(kernel.lds_bytes),
        max_threads: kernel.max_workgroup_size,
        registers: kernel.vgprs,
        lds_bytes: kernel.lds_bytes.into(),
        ..Attributes::default()
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncGetAttributes(out: Out<Attributes>, stub: u64) -> Status {
    call(|| out.set(attributes(&*by_stub(stub)?)))
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncGetAttribute(out: Out<u32>, which: c_int, kernel: Handle<Function>) -> Status {
    call(|| {
        let all = attributes(&*FUNCTIONS.get(kernel)?);
        out.set(match which {
            0 => all.max_threads,
            1 => all.lds_bytes as u32,
            2 => all.constant_bytes as u32,
            3 => all.scratch_bytes as u32,
            4 => all.registers,
            5 => all.ptx_version,
            6 => all.binary_version,
            7 => all.cache_mode,
            MAX_DYNAMIC_LDS => all.max_dynamic_lds,
            PREFERRED_CARVEOUT => all.preferred_carveout,
            _ => refuse(format_args!("hipFuncGetAttribute of attribute {which}")),
        })
    })
}

/// On AMD's GPUs, a launch gets all the LDS that it asks for without this.
#[unsafe(no_mangle)]
extern "C" fn hipFuncSetAttribute(stub: u64, which: c_int, value: c_int) -> Status {
    call(|| {
        let allowed = match which {
            MAX_DYNAMIC_LDS => 0..=attributes(&*by_stub(stub)?).max_dynamic_lds as c_int,
            PREFERRED_CARVEOUT => -1..=100,
            _ => refuse(format_args!("hipFuncSetAttribute of attribute {which}")),
        };
        Status::INVALID_VALUE.unless(allowed.contains(&value))
    })
}

/// The workgroups that one multiprocessor holds.
fn workgroups(Function { gpu, kernel, .. }: &Function, threads: c_int, lds: usize) -> Result<u32> {
    Status::INVALID_VALUE.unless(threads > 0)?;
    Ok(match (threads as u32, u32::try_from(lds)) {
        (threads @ ..=MAX_THREADS, Ok(lds)) => occupancy::as_reported(gpu, kernel, threads, lds),
        _ => 0,
    })
}

/// The largest workgroup up to `limit` that the kernel can have, and the grid that then fills the GPU.
fn best_shape(
    function: &Function,
    lds: usize,
    limit: c_int,
    [grid, block]: [Out<u32>; 2],
) -> Result {
    let most = function.kernel.max_workgroup_size.min(MAX_THREADS);
    let threads = if limit > 0 {
        most.min(limit as u32)
    } else {
        most
    };
    let each = workgroups(function, threads as c_int, lds)?;
    grid.set(each * function.gpu.reported_multiprocessors())?;
    block.set(threads)
}

forward! {
    hipOccupancyMaxActiveBlocksPerMultiprocessor(out: Out<u32>, stub: u64, threads: c_int, lds: usize) =>
        call(|| out.set(workgroups(&*by_stub(stub)?, threads, lds)?));
    hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out: Out<u32>, stub: u64, threads: c_int, lds: usize) =>
        hipOccupancyMaxActiveBlocksPerMultiprocessor(out, stub, threads, lds);
    hipOccupancyMaxPotentialBlockSize(grid: Out<u32>, block: Out<u32>, stub: u64, lds: usize, limit: c_int) =>
        call(|| best_shape(&*by_stub(stub)?, lds, limit, [grid, block]));

    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(out: Out<u32>, kernel: Handle<Function>, threads: c_int, lds: usize) =>
        call(|| out.set(workgroups(&*FUNCTIONS.get(kernel)?, threads, lds)?));
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out: Out<u32>, kernel: Handle<Function>, threads: c_int, lds: usize) =>
        hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(out, kernel, threads, lds);
    hipModuleOccupancyMaxPotentialBlockSize(grid: Out<u32>, block: Out<u32>, kernel: Handle<Function>, lds: usize, limit: c_int) =>
        call(|| best_shape(&*FUNCTIONS.get(kernel)?, lds, limit, [grid, block]));
    hipModuleOccupancyMaxPotentialBlockSizeWithFlags(grid: Out<u32>, block: Out<u32>, kernel: Handle<Function>, lds: usize, limit: c_int) =>
        hipModuleOccupancyMaxPotentialBlockSize(grid, block, kernel, lds, limit);

    // AMD's GPUs have no such settings, and HIP only checks them too.
    hipFuncSetCacheConfig(_stub: u64, config: c_uint) => call(|| Status::INVALID_VALUE.unless(config <= 3));
    hipFuncSetSharedMemConfig(_stub: u64, config: c_uint) => call(|| Status::INVALID_VALUE.unless(config <= 2));
}
