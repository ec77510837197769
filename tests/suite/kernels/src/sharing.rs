//! Taking slots from counters, with each strategy.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::grid::{self, StrideMut};
use wavelock::share::{
    Block, Counter, Global, Grid, PeOutOfRange, Private, ShareStrategy, Strategy,
};
use wavelock::{kernel, scope::Workgroup, workgroup};

use crate::{Plain, report};

/// The strategies, by the numbers that kernels take.
pub const STRATEGIES: [ShareStrategy; 4] = [
    ShareStrategy::Private,
    ShareStrategy::Block,
    ShareStrategy::Grid,
    ShareStrategy::Global,
];
/// The processing elements, each of which has a counter.
pub const PES: usize = 3;

/// What a thread asks for in each round: [`NOTHING`], [`NO_PE`], or a slot of that PE.
pub type Requests = [u32; 3];
/// Asks for no slot.
pub const NOTHING: u32 = u32::MAX;
/// Asks for a slot of the first counter, through the call that takes no PE.
pub const NO_PE: u32 = u32::MAX - 1;

/// What a thread gets in each round: a slot, zero for [`NOTHING`], or [`refusal`].
pub type Slots = [u64; 3];

/// How a [`PeOutOfRange`] is reported.
#[inline(always)]
pub fn refusal(my_pe: usize, num_pes: usize) -> u64 {
    1 << 63 | (num_pes as u64) << 32 | my_pe as u64
}

#[inline(always)]
fn serve(
    requests: &[Requests],
    slots: StrideMut<'_, Slots>,
    plain: impl Fn() -> usize,
    of_pe: impl Fn(usize) -> Result<usize, PeOutOfRange>,
) {
    for (thread, slots) in slots {
        for (slot, request) in slots.iter_mut().zip(&requests[thread]) {
            *slot = match *request {
                NOTHING => 0,
                NO_PE => plain() as u64,
                pe => match of_pe(pe as usize) {
                    Ok(slot) => slot as u64,
                    Err(error) => refusal(error.my_pe, error.num_pes),
                },
            };
        }
    }
}

#[inline(always)]
fn serve_by_type<S: Strategy>(
    counters: &[Counter<S>; PES],
    requests: &[Requests],
    slots: StrideMut<'_, Slots>,
) {
    let of_pe = |pe| Counter::fetch_incr_pe(counters, pe);
    serve(requests, slots, || counters[0].fetch_incr(), of_pe);
}

/// Serves `requests` from counters in a local variable.
#[kernel]
pub fn take_private(requests: &[Requests], slots: StrideMut<'_, Slots>) {
    serve_by_type::<Private>(&Default::default(), requests, slots);
}

/// Serves `requests` from counters in LDS.
#[kernel]
pub fn take_block(
    requests: &[Requests],
    slots: StrideMut<'_, Slots>,
    #[lds] counters: &[Counter<Block>; PES],
) {
    serve_by_type(counters, requests, slots);
}

/// Serves `requests` at agent scope.
#[kernel]
pub fn take_grid(
    counters: &[Counter<Grid>; PES],
    requests: &[Requests],
    slots: StrideMut<'_, Slots>,
) {
    serve_by_type(counters, requests, slots);
}

/// Serves `requests` at system scope.
#[kernel]
pub fn take_global(
    counters: &[Counter<Global>; PES],
    requests: &[Requests],
    slots: StrideMut<'_, Slots>,
) {
    serve_by_type(counters, requests, slots);
}

/// Serves `requests` with a strategy chosen at run time. `counters` has a set for each group of
/// threads that shares one.
#[kernel]
pub fn take_by_enum(
    strategy: usize,
    counters: &[Plain<[usize; PES]>],
    requests: &[Requests],
    slots: StrideMut<'_, Slots>,
) {
    let strategy = STRATEGIES[strategy];
    let group = match strategy {
        ShareStrategy::Private => grid::thread_index(),
        ShareStrategy::Block => workgroup::index(),
        _ => 0,
    };
    let counters = counters[group].get().cast();
    // SAFETY: only the threads that the strategy covers use this set, and only through it.
    let (plain, of_pe) = unsafe {
        (
            || strategy.fetch_incr(counters),
            |pe| strategy.fetch_incr_pe(counters, pe, PES),
        )
    };
    serve(requests, slots, plain, of_pe);
}

/// Each thread fills its slot with its index plus 1. The workgroup that finishes last sums all the
/// slots, with nothing but `syncthreads` to make them visible.
#[kernel]
pub fn sum_after_syncthreads(
    strategy: usize,
    slots: &[Plain<u64>],
    finished: &Atomic<usize>,
    sums: StrideMut<'_, u64>,
    #[lds] place: &Atomic<usize, Workgroup>,
) {
    let (strategy, thread) = (STRATEGIES[strategy], grid::thread_index());
    // SAFETY: each slot has one writer, and is read only once every workgroup has finished.
    unsafe { *slots[thread].get() = thread as u64 + 1 };
    strategy.syncthreads();
    if strategy.uses_designated_send_thread() && workgroup::is_leader() {
        place.store(finished.fetch_add(1, Relaxed) + 1, Relaxed);
    }
    strategy.syncthreads();
    if place.load(Relaxed) == grid::workgroups() {
        // SAFETY: as above.
        let share = workgroup::stride(slots.len()).map(|i| unsafe { *slots[i].get() });
        report(sums, share.sum());
    }
}
