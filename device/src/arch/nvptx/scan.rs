//! What reductions and scans are made of.
//!
//! `redux.sync` reduces 32-bit integers in one instruction, but only by a few operations. And a
//! function that cannot panic needs no check for dead lanes after each call. So this module asks
//! the optimiser what the user's function does. The answers are constants, and a wrong "no" only
//! costs time.

use core::{
    any::TypeId, arch::asm, hint::assert_unchecked, intrinsics::is_val_statically_known,
    mem::transmute_copy,
};

use crate::arch::{Chunk, Op, SCAN_LDS, map_chunks, ops::lds_selector};

intrinsics! {
    #[link_name = "llvm.nvvm.shfl.sync.bfly.i32"]
    safe fn shuffle_xor(lanes: u32, chunk: Chunk, mask: u32, clamp: u32) -> Chunk;
    #[link_name = "llvm.nvvm.vote.any.sync"]
    safe fn vote_any(lanes: u32, vote: bool) -> bool;
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    safe fn cta_sync(barrier: u32);
    #[link_name = "llvm.nvvm.barrier.cta.red.popc.aligned.all"]
    safe fn cta_count(barrier: u32, vote: bool) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.add"]
    safe fn add(value: u32, lanes: u32) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.and"]
    safe fn and(value: u32, lanes: u32) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.or"]
    safe fn or(value: u32, lanes: u32) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.xor"]
    safe fn xor(value: u32, lanes: u32) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.umax"]
    safe fn max(value: u32, lanes: u32) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.umin"]
    pub(super) safe fn min(value: u32, lanes: u32) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.max"]
    safe fn signed_max(value: u32, lanes: u32) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.min"]
    safe fn signed_min(value: u32, lanes: u32) -> u32;
}

pub(crate) const ROW: u32 = 32;

#[inline(always)]
pub(crate) fn other_half(chunk: Chunk, half: u32) -> Chunk {
    shuffle_xor(u32::MAX, chunk, half, 31)
}

/// Assembly, because Rust cannot receive the intrinsic's predicate, which saves a comparison.
#[inline(always)]
pub(crate) fn from_below(chunk: Chunk, step: u32, wanted: bool) -> (Chunk, bool) {
    let (lower, exists): (Chunk, u32);
    let lowest_source = if wanted { 0_u32 } else { 31 };
    // SAFETY: it only moves registers between lanes, which meet by their mask.
    unsafe {
        asm!(
            "{{ .reg .pred p; shfl.sync.up.b32 {}|p, {}, {}, {}, -1; selp.u32 {}, 1, 0, p; }}",
            out(reg32) lower,
            in(reg32) chunk,
            in(reg32) step,
            in(reg32) lowest_source,
            out(reg32) exists,
            options(nomem),
        );
    }
    (lower, exists != 0)
}

/// Adding to what was shuffled spares a copy of the caller's value.
pub(crate) const OWN_IF_NONE_BELOW: bool = true;

/// The lanes of a wave must reach this barrier together. In return, `ptxas` need not check that they
/// are together at the next collective.
#[inline(always)]
pub(crate) fn barrier(count: bool) -> bool {
    if !count {
        cta_sync(0);
        return false;
    }
    let [x, y, z] = super::workgroup_dim();
    cta_count(0, true) == x * y * z
}

/// The active lanes, as cheaply as can be, for one collective or none.
#[inline(always)]
pub(crate) fn active() -> u64 {
    super::active_mask().into()
}

/// Tells `ptxas` that the whole wave agrees, so that it stays together in a branch.
#[inline(always)]
pub(crate) fn uniform(condition: bool) -> bool {
    vote_any(u32::MAX, condition)
}

/// An address in the shared window. A generic one would be assembled anew for every access.
#[derive(Clone, Copy)]
pub(crate) struct Address(u32);

impl Address {
    #[inline(always)]
    pub(crate) unsafe fn of<T>(word: u32) -> Self {
        let at;
        // SAFETY: `lds.ptx` declares a variable for every size up to the limit.
        unsafe {
            asm!(
                "mov.u32 {0}, wavelock_lds_{1}; mad.lo.u32 {0}, {2}, 4, {0};",
                out(reg32) at,
                const lds_selector(SCAN_LDS, size_of::<T>()),
                in(reg32) word,
                options(pure, nomem),
            );
        }
        Self(at)
    }

    #[inline(always)]
    pub(crate) unsafe fn load(self, offset: u32) -> Chunk {
        let chunk;
        // SAFETY: the caller's promise.
        unsafe { asm!("ld.shared.b32 {}, [{}];", out(reg32) chunk, in(reg32) self.0 + 4 * offset) };
        chunk
    }

    #[inline(always)]
    pub(crate) unsafe fn store(self, offset: u32, chunk: Chunk) {
        // SAFETY: the caller's promise.
        unsafe { asm!("st.shared.b32 [{}], {};", in(reg32) self.0 + 4 * offset, in(reg32) chunk) }
    }
}

/// # Safety
/// `chunk` is a number, and `op` comes from [`recognise`].
#[inline(always)]
pub(crate) unsafe fn reduce(lanes: u64, op: Op, chunk: Chunk) -> Chunk {
    // SAFETY: the caller's promise.
    let (value, lanes) = (unsafe { chunk.assume_init() }, lanes as u32);
    Chunk::new(match op {
        Op::Add => add(value, lanes),
        Op::And => and(value, lanes),
        Op::Or => or(value, lanes),
        Op::Xor => xor(value, lanes),
        Op::Max => max(value, lanes),
        Op::Min => min(value, lanes),
        Op::SignedMax => signed_max(value, lanes),
        _ => signed_min(value, lanes),
    })
}

/// The operation that `f` is, if `T` is a 32-bit integer and `f` does nothing else.
#[inline(always)]
pub(crate) fn recognise<T: 'static>(f: &impl Fn(T, T) -> T) -> Option<Op> {
    if TypeId::of::<T>() != TypeId::of::<u32>() && TypeId::of::<T>() != TypeId::of::<i32>() {
        return None;
    }
    let (a, b) = (opaque_zero(), opaque_zero());
    macro_rules! try_each {
        ($($op:ident => $result:expr,)*) => {$(
            // SAFETY: `T` is a 32-bit integer.
            if is_proven(#[inline(always)] || unsafe {
                transmute_copy::<T, u32>(&f(transmute_copy(&a), transmute_copy(&b))) == $result
            }) {
                return Some(Op::$op);
            }
        )*};
    }
    try_each! {
        Add => a.wrapping_add(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Max => a.max(b),
        Min => a.min(b),
        SignedMax => (a as i32).max(b as i32) as u32,
        SignedMin => (a as i32).min(b as i32) as u32,
    }
    None
}

/// Whether `f` may fail to return for some arguments.
#[inline(always)]
pub(crate) fn can_end_a_lane<T: Copy>(sample: T, f: &impl Fn(T, T) -> T) -> bool {
    let (a, b) = (opaque(sample), opaque(sample));
    !is_proven(
        #[inline(always)]
        || {
            f(a, b);
            true
        },
    )
}

/// Whether the optimiser can tell that `claim` returns, and returns `true`. It is never called.
///
/// We promise that `claim` does not return `true` if `never` is set. Only if it is sure to do so
/// does it follow, before the call, that `never` is zero.
#[inline(always)]
fn is_proven(claim: impl FnOnce() -> bool) -> bool {
    let never = opaque_zero();
    let proven = is_val_statically_known(never & 1);
    // SAFETY: `never` is zero.
    unsafe { assert_unchecked(never == 0 || !claim()) };
    proven
}

/// Zero, as `ptxas` knows and LLVM does not. It is not `pure`, so that LLVM cannot apply what it
/// learns about one to another.
#[inline(always)]
fn opaque_zero() -> u32 {
    let zero;
    // SAFETY: it only sets a register.
    unsafe { asm!("mov.b32 {}, 0;", out(reg32) zero, options(nomem, nostack)) };
    zero
}

/// A copy of `value` about which LLVM knows nothing. It also keeps LLVM from turning the branch that
/// it is in into a `selp`, where `ptxas` would use a predicate for free.
#[inline(always)]
pub(crate) fn opaque<T: Copy>(value: T) -> T {
    // SAFETY: each chunk stays as it is.
    unsafe {
        map_chunks(
            &value,
            #[inline(always)]
            |mut chunk| {
                asm!("// {}", inout(reg32) chunk, options(nomem, nostack));
                chunk
            },
        )
    }
}
