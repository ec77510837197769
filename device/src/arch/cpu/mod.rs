//! CPUs: each thread is a grid of one workgroup of one wave of one lane.
//!
//! This serves doctests, loom, and host threads that share a lock with a kernel.

pub(crate) extern crate std;

use core::{
    cell::UnsafeCell,
    fmt::Display,
    mem::MaybeUninit,
    sync::atomic::Ordering::{self, Relaxed},
};
use std::{boxed::Box, sync::LazyLock, time::Instant};

use super::{Chunk, Level, MAX_LDS_BYTES, Op, Word, load_part};

#[cfg_attr(loom, path = "loom.rs")]
#[cfg_attr(not(loom), path = "native.rs")]
pub(super) mod memory;

pub(crate) type Mask = u64;

pub(crate) const IS_GPU: bool = false;
pub(crate) const LOCK_STEP: bool = false;
pub(crate) const LANES_END_ALONE: bool = false;
pub(crate) const SLOW_LINE_UPDATES: bool = false;
pub(crate) const CONSTANT_MASK: Option<u64> = None;

/// A float has `std`'s methods.
pub(crate) type Math<T> = T;

macro_rules! word {
    ($word:ty, $signed:ty, $float:ty, $atomic:path) => {
        #[allow(unsafe_op_in_unsafe_fn)] // Each method only passes its contract on.
        impl Word for $word {
            unsafe fn load(at: *mut Self, _: Level, order: Ordering) -> Self {
                $atomic(at).load(order)
            }

            unsafe fn store(at: *mut Self, new: Self, _: Level, order: Ordering) {
                $atomic(at).store(new, order)
            }

            unsafe fn update(at: *mut Self, op: Op, new: Self, _: Level, order: Ordering) -> Self {
                let atomic = $atomic(at);
                let retry = |f: fn(Self, Self) -> Self| {
                    let mut old = atomic.load(Relaxed);
                    while let Err(seen) = atomic.compare_exchange(old, f(old, new), order, Relaxed)
                    {
                        old = seen;
                    }
                    old
                };
                match op {
                    Op::Swap => atomic.swap(new, order),
                    Op::Add => atomic.fetch_add(new, order),
                    Op::Sub => atomic.fetch_sub(new, order),
                    Op::And => atomic.fetch_and(new, order),
                    Op::Or => atomic.fetch_or(new, order),
                    Op::Xor => atomic.fetch_xor(new, order),
                    Op::Max => atomic.fetch_max(new, order),
                    Op::Min => atomic.fetch_min(new, order),
                    Op::SignedMax => retry(|a, b| (a as $signed).max(b as $signed) as Self),
                    Op::SignedMin => retry(|a, b| (a as $signed).min(b as $signed) as Self),
                    Op::FloatAdd => {
                        retry(|a, b| (<$float>::from_bits(a) + <$float>::from_bits(b)).to_bits())
                    }
                }
            }

            unsafe fn exchange(
                at: *mut Self,
                expected: Self,
                new: Self,
                _: Level,
                order: Ordering,
            ) -> Self {
                let (Ok(old) | Err(old)) =
                    $atomic(at).compare_exchange(expected, new, order, load_part(order));
                old
            }
        }
    };
}

word!(u32, i32, f32, memory::atomic32);
word!(u64, i64, f64, memory::atomic64);

pub(crate) fn fence(_: Level, order: Ordering) {
    if order != Relaxed {
        memory::fence(order);
    }
}

pub(crate) fn wave_size() -> u32 {
    1
}

pub(crate) fn lane() -> u32 {
    0
}

pub(crate) fn rank(_mask: u64) -> u32 {
    0
}

pub(crate) fn active() -> u64 {
    1
}

pub(crate) fn ballot(_lanes: u64, vote: bool) -> u64 {
    vote.into()
}

pub(crate) fn sync(_lanes: u64) {}

pub(crate) fn shuffle(_lanes: u64, chunk: Chunk, _from: u32) -> Chunk {
    chunk
}

pub(crate) use shuffle as read_lane;

pub(crate) fn read_number(lanes: u64, number: u32, from: u32) -> u32 {
    // SAFETY: every lane passes a number.
    unsafe { read_lane(lanes, Chunk::new(number), from).assume_init() }
}

pub(crate) const ROW: u32 = 1;

pub(crate) fn other_half(chunk: Chunk, _half: u32) -> Chunk {
    chunk
}

pub(crate) fn from_below(chunk: Chunk, _step: u32) -> (Chunk, bool) {
    (chunk, false)
}

pub(crate) fn is_private(_address: *const u8) -> bool {
    false
}

pub(crate) fn is_global(_address: *const u8) -> bool {
    true
}

pub(crate) use core::ptr::write as write_lds;

/// The operating system cannot sleep for as little as a GPU does, so this yields instead.
pub(crate) fn sleep(_lanes: u64, nanos: u32) -> u32 {
    memory::yield_now();
    nanos
}

pub(crate) fn thread_id() -> [u32; 3] {
    [0; 3]
}

pub(crate) use thread_id as workgroup_id;

pub(crate) fn workgroup_dim() -> [u32; 3] {
    [1; 3]
}

pub(crate) use workgroup_dim as grid_dim;

pub(crate) fn launch_id() -> u64 {
    memory::thread_local! {
        #[allow(clippy::missing_const_for_thread_local)] // Loom's macro has no such form.
        static MARKER: u8 = 0
    }
    MARKER.with(|marker| core::ptr::from_ref(marker).addr() as u64)
}

pub(crate) fn barrier() -> bool {
    true
}

pub(crate) unsafe fn lds<T, const ARENA: u8>() -> *mut T {
    #[repr(align(256))]
    struct Block(UnsafeCell<[u8; MAX_LDS_BYTES]>);
    std::thread_local!(static ARENAS: Box<[MaybeUninit<Block>]> = Box::new_uninit_slice(4));
    ARENAS.with(|arenas| {
        let block = arenas[usize::from(ARENA)].as_ptr();
        // SAFETY: the pointer is to a live block, and nothing is read.
        UnsafeCell::raw_get(unsafe { &raw const (*block).0 }).cast()
    })
}

pub(crate) fn launch_lds() -> *mut u8 {
    unreachable!("only an entry point asks, and a CPU has none");
}

pub(crate) fn clock_ns(_from_ticks: impl FnOnce(u64) -> u64) -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

pub(crate) fn limit_registers() {}

/// Makes any bits, padding included, a number.
pub(crate) fn freeze(mut chunk: Chunk) -> u32 {
    // SAFETY: the assembly does nothing. It stands for a write, to each uninitialised byte, of what
    // the machine's memory holds there.
    unsafe {
        core::arch::asm!("/* {} */", in(reg) chunk.as_mut_ptr(), options(nostack, preserves_flags));
        chunk.assume_init()
    }
}

pub(crate) fn end_wave() {
    unreachable!("only a thread with a mailbox, or with siblings, is told to end");
}

pub(crate) fn abort(why: impl Display) {
    panic!("{why}");
}
