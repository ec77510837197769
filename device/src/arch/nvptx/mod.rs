//! NVIDIA GPUs, where the same algorithms meet real silicon and other libraries' locks.
//!
//! Needs sm_80, for `redux.sync`.

use core::{
    arch::{asm, global_asm, nvptx as gpu},
    fmt::Display,
    sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst},
};

use super::{Chunk, Level, Op, Word, ops::lds_selector};

/// A bit for each lane of a wave.
pub(crate) type Mask = u32;

pub(crate) const IS_GPU: bool = true;
pub(crate) const LOCK_STEP: bool = false;
pub(crate) const LANES_END_ALONE: bool = true;

/// An H100 makes one in about a nanosecond.
pub(crate) const SLOW_LINE_UPDATES: bool = false;

/// A collective whose mask is in a register comes with up to three more, to check it.
pub(crate) const CONSTANT_MASK: Option<u64> = Some(u32::MAX as u64);

/// Declares LLVM's intrinsics, whose ABI rust#161398 renamed.
macro_rules! intrinsics {
    ($($functions:tt)*) => {
        #[cfg(llvm_intrinsic_abi)]
        #[allow(improper_ctypes)]
        unsafe extern "llvm-intrinsic" { $($functions)* }
        #[cfg(not(llvm_intrinsic_abi))]
        #[allow(improper_ctypes)]
        unsafe extern "unadjusted" { $($functions)* }
    };
}

pub(crate) mod scan;

// Intrinsics rather than `asm!`, because LLVM knows that these are convergent.
intrinsics! {
    #[link_name = "llvm.nvvm.read.ptx.sreg.laneid"]
    safe fn lane_id() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.lanemask.lt"]
    safe fn lanes_below() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.globaltimer"]
    safe fn global_timer() -> u64;
    #[link_name = "llvm.nvvm.isspacep.global"]
    pub(crate) safe fn is_global(at: *const u8) -> bool;
    #[link_name = "llvm.nvvm.isspacep.shared"]
    safe fn is_shared(at: *const u8) -> bool;
    #[link_name = "llvm.nvvm.isspacep.local"]
    safe fn is_local(at: *const u8) -> bool;
    #[link_name = "llvm.nvvm.activemask"]
    safe fn active_mask() -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    safe fn vote_ballot(lanes: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    safe fn warp_sync(lanes: u32);
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    safe fn shuffle_index(lanes: u32, chunk: Chunk, from: u32, clamp: u32) -> Chunk;
    #[link_name = "llvm.nvvm.nanosleep"]
    safe fn nanosleep(nanos: u32);
    #[link_name = "llvm.nvvm.barrier.cta.red.popc.all"]
    safe fn cta_count(barrier: u32, vote: bool) -> u32;
}

/// Emits `$name`, the scope of `$level`, and `$rest`. PTX has nothing narrower than `cta`.
macro_rules! scoped {
    ($level:expr, $name:expr, $rest:expr $(, $($operands:tt)*)?) => {
        match $level {
            Level::System => asm!(concat!($name, ".sys", $rest) $(, $($operands)*)?),
            Level::Agent => asm!(concat!($name, ".gpu", $rest) $(, $($operands)*)?),
            _ => asm!(concat!($name, ".cta", $rest) $(, $($operands)*)?),
        }
    };
}

/// Emits an `atom` on `$at` in the given scope and ordering.
///
/// On a generic address it is a branch over three kinds of memory, and must be waited for even if
/// its result is unused. LLVM usually knows that an address is global, and folds the test away.
macro_rules! atom {
    ($at:expr, $level:expr, $order:expr, $name:expr, $($operands:tt)*) => {
        if is_global($at.cast()) {
            atom!(@ordered $level, $order, concat!(".global", $name), $($operands)*)
        } else {
            atom!(@ordered $level, $order, $name, $($operands)*)
        }
    };
    (@ordered $level:expr, $order:expr, $($rest:tt)*) => {
        match $order {
            Relaxed => scoped!($level, "atom.relaxed", $($rest)*),
            Release => scoped!($level, "atom.release", $($rest)*),
            AcqRel => scoped!($level, "atom.acq_rel", $($rest)*),
            _ => scoped!($level, "atom.acquire", $($rest)*),
        }
    };
}

/// PTX spells a sequentially consistent access as a fence and then a weaker access.
#[inline(always)]
fn lead_in(level: Level, order: Ordering) {
    if order == SeqCst {
        fence(level, SeqCst);
    }
}

macro_rules! word {
    ($word:ty, $reg:ident, $bits:literal) => {
        #[allow(unsafe_op_in_unsafe_fn)] // Each method is one instruction under the trait's contract.
        impl Word for $word {
            #[inline(always)]
            unsafe fn load(at: *mut Self, level: Level, order: Ordering) -> Self {
                let old;
                macro_rules! load {
                    ($name:literal) => {
                        scoped!(level, $name, concat!(".b", $bits, " {}, [{}];"), out($reg) old, in(reg64) at)
                    };
                }
                lead_in(level, order);
                match order {
                    Relaxed => load!("ld.relaxed"),
                    _ => load!("ld.acquire"),
                }
                old
            }

            #[inline(always)]
            unsafe fn store(at: *mut Self, new: Self, level: Level, order: Ordering) {
                macro_rules! store {
                    ($name:literal) => {
                        scoped!(level, $name, concat!(".b", $bits, " [{}], {};"), in(reg64) at, in($reg) new)
                    };
                }
                lead_in(level, order);
                match order {
                    Release => store!("st.release"),
                    _ => store!("st.relaxed"),
                }
            }

            #[inline(always)]
            unsafe fn update(at: *mut Self, op: Op, new: Self, level: Level, order: Ordering) -> Self {
                let old;
                let new = if op == Op::Sub { new.wrapping_neg() } else { new };
                macro_rules! update {
                    ($name:literal) => {
                        atom!(at, level, order, concat!($name, $bits, " {}, [{}], {};"), out($reg) old, in(reg64) at, in($reg) new)
                    };
                }
                lead_in(level, order);
                match op {
                    Op::Swap => update!(".exch.b"),
                    Op::Add | Op::Sub => update!(".add.u"),
                    Op::And => update!(".and.b"),
                    Op::Or => update!(".or.b"),
                    Op::Xor => update!(".xor.b"),
                    Op::Max => update!(".max.u"),
                    Op::Min => update!(".min.u"),
                    Op::SignedMax => update!(".max.s"),
                    Op::SignedMin => update!(".min.s"),
                    Op::FloatAdd => update!(".add.f"),
                }
                old
            }

            #[inline(always)]
            unsafe fn exchange(at: *mut Self, expected: Self, new: Self, level: Level, order: Ordering) -> Self {
                let old;
                lead_in(level, order);
                atom!(
                    at, level, order, concat!(".cas.b", $bits, " {}, [{}], {}, {};"),
                    out($reg) old, in(reg64) at, in($reg) expected, in($reg) new
                );
                old
            }
        }
    };
}

word!(u32, reg32, "32");
word!(u64, reg64, "64");

#[inline(always)]
pub(crate) fn fence(level: Level, order: Ordering) {
    // SAFETY: a fence has no operands.
    unsafe {
        match order {
            Relaxed => {}
            // `ptxas` accepts these before sm_90 too, and emits an illegal instruction.
            Acquire if cfg!(one_way_fences) => scoped!(level, "fence.acquire", ";"),
            Release if cfg!(one_way_fences) => scoped!(level, "fence.release", ";"),
            Acquire | Release | AcqRel => scoped!(level, "fence.acq_rel", ";"),
            _ => scoped!(level, "fence.sc", ";"),
        }
    }
}

#[inline(always)]
pub(crate) fn wave_size() -> u32 {
    32
}

#[inline(always)]
pub(crate) fn lane() -> u32 {
    lane_id()
}

#[inline(always)]
pub(crate) fn rank(mask: u64) -> u32 {
    (mask as u32 & lanes_below()).count_ones()
}

/// Do nothing to this mask that makes `ptxas` take it for uniform, as a branch that replaces it with an
/// equal constant does. Collectives are then faster, but lanes are lost where two groups of them meet.
#[inline(always)]
pub(crate) fn active() -> u64 {
    active_mask().into()
}

#[inline(always)]
fn is_alone(lanes: u64) -> bool {
    lanes as u32 & (lanes as u32).wrapping_sub(1) == 0
}

#[inline(always)]
pub(crate) fn ballot(lanes: u64, vote: bool) -> u64 {
    vote_ballot(lanes as u32, vote).into()
}

#[inline(always)]
pub(crate) fn sync(lanes: u64) {
    warp_sync(lanes as u32);
}

#[inline(always)]
pub(crate) fn shuffle(lanes: u64, chunk: Chunk, from: u32) -> Chunk {
    shuffle_index(lanes as u32, chunk, from, 31)
}

pub(crate) use shuffle as read_lane;

#[inline(always)]
pub(crate) fn read_number(lanes: u64, number: u32, from: u32) -> u32 {
    // SAFETY: every lane passes a number.
    unsafe { read_lane(lanes, Chunk::new(number), from).assume_init() }
}

#[inline(always)]
pub(crate) fn is_private(address: *const u8) -> bool {
    is_local(address)
}

/// Volatile, so that neighbouring stores are not merged: a wide one ties up the registers that the
/// next is assembled in, which costs a combining thread a third of its speed.
pub(crate) use core::ptr::write_volatile as write_lds;

#[inline(always)]
pub(crate) fn sleep(lanes: u64, nanos: u32) -> u32 {
    let shortest = match is_alone(lanes) {
        true => nanos,
        false => scan::min(nanos, lanes as u32),
    };
    if shortest > 0 {
        nanosleep(shortest);
    }
    shortest
}

/// Defines a function that reads the three axes of a special register.
macro_rules! axes {
    ($($name:ident: $x:ident $y:ident $z:ident;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name() -> [u32; 3] {
            // SAFETY: reading a special register has no precondition.
            unsafe { [gpu::$x() as u32, gpu::$y() as u32, gpu::$z() as u32] }
        }
    )*};
}

axes! {
    thread_id: _thread_idx_x _thread_idx_y _thread_idx_z;
    workgroup_id: _block_idx_x _block_idx_y _block_idx_z;
    workgroup_dim: _block_dim_x _block_dim_y _block_dim_z;
    grid_dim: _grid_dim_x _grid_dim_y _grid_dim_z;
}

#[inline(always)]
pub(crate) fn launch_id() -> u64 {
    let id;
    // SAFETY: reading a special register has no precondition.
    unsafe { asm!("mov.u64 {}, %gridid;", out(reg64) id, options(pure, nomem)) };
    id
}

/// Returns whether every thread arrived. The barrier also opens without those that have exited.
#[inline(always)]
pub(crate) fn barrier() -> bool {
    let [x, y, z] = workgroup_dim();
    cta_count(0, true) == x * y * z
}

global_asm!(include_str!(concat!(env!("OUT_DIR"), "/lds.ptx")));

/// # Safety
/// `T` is at most `MAX_LDS_BYTES` long.
#[inline(always)]
pub(crate) unsafe fn lds<T, const ARENA: u8>() -> *mut T {
    let address: *mut T;
    // SAFETY: `lds.ptx` declares a variable for every size up to the limit.
    unsafe {
        asm!(
            "cvta.shared.u64 {}, wavelock_lds_{};",
            out(reg64) address,
            const lds_selector(ARENA, size_of::<T>()),
            options(pure, nomem),
        );
        known_shared(address)
    }
}

/// The LDS that the host has sized at launch.
#[inline(always)]
pub(crate) fn launch_lds() -> *mut u8 {
    let address;
    // SAFETY: `lds.ptx` declares the variable.
    unsafe {
        asm!("cvta.shared.u64 {}, wavelock_lds_at_launch;", out(reg64) address, options(pure, nomem));
        known_shared(address)
    }
}

/// From the kernel's first block, this lets LLVM use `ld.shared` and `st.shared`.
///
/// # Safety
/// `address` is in LDS.
#[inline(always)]
unsafe fn known_shared<T>(address: *mut T) -> *mut T {
    let shared = is_shared(address.cast());
    // SAFETY: the assembly is a comment, without which LLVM would drop the caller's promise.
    unsafe {
        asm!("// {}", in(reg32) u32::from(shared), options(nomem));
        core::hint::assert_unchecked(shared);
    }
    address
}

#[inline(always)]
pub(crate) fn clock_ns(_from_ticks: impl FnOnce(u64) -> u64) -> u64 {
    global_timer()
}

/// Asks that the calling kernel take no more registers than a workgroup of any size can have.
/// `wavelock-build` looks for this comment.
#[inline(always)]
pub(crate) fn limit_registers() {
    // SAFETY: it is a comment.
    unsafe { asm!("// wavelock: limit registers", options(nomem, nostack)) }
}

/// Makes any bits, padding included, a number.
#[inline(always)]
pub(crate) fn freeze(chunk: Chunk) -> u32 {
    let bits;
    // SAFETY: a register may hold anything, and comes back as some number.
    unsafe { asm!("mov.b32 {}, {};", out(reg32) bits, in(reg32) chunk, options(pure, nomem)) };
    bits
}

#[inline(always)]
pub(crate) fn end_wave() {
    // SAFETY: a thread may exit anywhere; its warp's collectives then go on without it.
    unsafe { asm!("exit;") }
}

#[inline(always)]
pub(crate) fn abort(_why: impl Display) {
    // SAFETY: ends the kernel.
    unsafe { gpu::trap() }
}
