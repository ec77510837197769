//! Latches, barriers and the grid barrier.

use core::time::Duration;

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::scope::{Scope, Workgroup};
use wavelock::{Barrier, DeviceData, GridBarrier, Latch, grid, kernel, workgroup};

use crate::Plain;

/// Every thread writes 1 and counts down; if `broken`, the other way round. The first workgroup
/// waits, and adds up what all wrote.
#[kernel]
pub fn gather(latch: &Latch, slots: &[Plain<u64>], sum: &Atomic<u64>, broken: bool) {
    latch.count_down(broken.into());
    // SAFETY: each thread has its own slot, which is not read until the latch opens.
    unsafe { slots[grid::thread_index()].add(1) };
    latch.count_down((!broken).into());
    if workgroup::index() == 0 {
        latch.wait();
        // SAFETY: every write came before a count.
        let read = workgroup::stride(slots.len()).map(|i| unsafe { slots[i].read() });
        sum.fetch_add(read.sum(), Relaxed);
    }
}

/// Each thread writes 1, counts down by a number of its own, and reads its mirror image's slot.
#[kernel]
pub fn meet_at_a_latch(slots: &[Plain<u64>], sum: &Atomic<u64>, #[lds] latch: &Latch<Workgroup>) {
    let (me, len) = (workgroup::thread_index() as u32, workgroup::size() as u32);
    workgroup::leader(|_| latch.reset(len * (len + 1) / 2));
    workgroup::barrier();
    // SAFETY: each thread has its own slot, which is not read until the latch opens.
    unsafe {
        slots[grid::thread_index()].add(1);
        latch.count_down(me);
        latch.arrive_and_wait();
        sum.fetch_add(slots[mirror_in_workgroup()].read(), Relaxed);
    }
}

/// How many times each thread writes its slot and reads its partner's.
pub const ROUNDS: u64 = 3;

#[inline(always)]
fn mirror_in_workgroup() -> usize {
    (workgroup::index() + 1) * workgroup::size() - 1 - workgroup::thread_index()
}

#[inline(always)]
fn mirror_in_grid() -> usize {
    grid::size() - 1 - grid::thread_index()
}

/// Counts in `right` the rounds in which the caller finds `partner` exactly as far on as itself.
/// If `broken`, it reads between arriving and waiting.
#[inline(always)]
fn keep_in_step<S: Scope>(
    barrier: &Barrier<S>,
    slots: &[Plain<u64>],
    partner: usize,
    right: &Atomic<u64>,
    broken: bool,
) {
    let (mine, theirs) = (&slots[grid::thread_index()], &slots[partner]);
    for round in 1..=ROUNDS {
        // SAFETY: a barrier lies between each write and each read.
        unsafe { mine.add(1) };
        let arrival = barrier.arrive();
        // SAFETY: as above.
        let early = broken.then(|| unsafe { theirs.read() });
        arrival.wait();
        // SAFETY: as above.
        let seen = early.unwrap_or_else(|| unsafe { theirs.read() });
        right.fetch_add((seen == round).into(), Relaxed);
        barrier.arrive_and_wait();
    }
}

/// The threads of each workgroup keep in step, through a zeroed barrier in LDS.
#[kernel]
pub fn step_in_workgroup(
    slots: &[Plain<u64>],
    right: &Atomic<u64>,
    #[lds] barrier: &Barrier<Workgroup>,
) {
    keep_in_step(barrier, slots, mirror_in_workgroup(), right, false);
}

/// The threads of the grid keep in step. Partners share one of the barriers, and so of the lanes
/// of a wave some wait at one and some at another.
#[kernel]
pub fn step_in_teams(
    barriers: &[Barrier],
    slots: &[Plain<u64>],
    right: &Atomic<u64>,
    broken: bool,
) {
    let barrier = &barriers[team(grid::thread_index(), grid::size(), barriers.len())];
    keep_in_step(barrier, slots, mirror_in_grid(), right, broken);
}

/// Which of the `teams` a thread is in.
#[inline(always)]
pub fn team(thread: usize, threads: usize, teams: usize) -> usize {
    crate::scatter(thread.min(threads - 1 - thread), 0, teams)
}

/// The rounds that `thread` stays for.
#[inline(always)]
pub fn stay(thread: usize) -> u64 {
    crate::scatter(thread, 1, ROUNDS as usize + 1) as u64
}

/// In each round the threads that are left write, and then check what one of them counted for all.
/// If `completes`, that is the completion function. Otherwise they count for themselves.
#[kernel]
pub fn drop_out(
    barrier: &Barrier,
    slots: &[Plain<u64>],
    totals: &[Atomic<u64>; ROUNDS as usize],
    counted: &[Plain<u64>; ROUNDS as usize + 1],
    right: &Atomic<u64>,
    completes: bool,
) {
    let me = grid::thread_index();
    for round in 0..=ROUNDS as usize {
        // SAFETY: it runs when all have written, and before anybody reads or writes again.
        let step = barrier.with_completion(|| unsafe {
            counted[round].add(slots.iter().map(|slot| slot.read()).sum());
        });
        let done = round as u64 == stay(me);
        match completes {
            true => step.arrive_and_drop_if(done),
            false => barrier.arrive_and_drop_if(done),
        }
        if done {
            break;
        }
        // SAFETY: each thread has its own slot, and the barrier orders all else.
        unsafe {
            slots[me].add(1);
            totals[round].fetch_add(1, Relaxed);
            let seen = if completes {
                step.arrive_and_wait();
                counted[round].read()
            } else {
                barrier.arrive_and_wait();
                totals[..=round]
                    .iter()
                    .map(|total| total.load(Relaxed))
                    .sum()
            };
            right.fetch_add(seen, Relaxed);
        }
    }
}

/// Each thread with a share arrives for that many, twice, and checks that all have been arrived for.
#[kernel]
pub fn stand_in(
    barrier: &Barrier,
    shares: &[u32],
    arrived: &[Atomic<u64>; 2],
    right: &Atomic<u64>,
) {
    let share = shares[grid::thread_index()];
    if share > 0 {
        for arrived in arrived {
            arrived.fetch_add(share.into(), Relaxed);
            barrier.arrive_for(share).wait();
            right.fetch_add(
                (arrived.load(Relaxed) == grid::size() as u64).into(),
                Relaxed,
            );
        }
    }
}

/// Every thread stores, and adds without using the result, so nothing makes its wave wait for
/// either. After the barrier it checks both. If `broken`, it reads before the barrier.
#[kernel]
pub fn step_in_grid(
    barrier: &GridBarrier,
    slots: &[Plain<u64>],
    added: &Atomic<u64>,
    right: &Atomic<u64>,
    broken: bool,
) {
    let (mine, theirs) = (&slots[grid::thread_index()], &slots[mirror_in_grid()]);
    for round in 1..=ROUNDS {
        // SAFETY: a barrier lies between each write and each read.
        unsafe { mine.add(1) };
        added.fetch_add(1, Relaxed);
        if !broken {
            barrier.wait();
        }
        // SAFETY: as above.
        let seen = (unsafe { theirs.read() }, added.load(Relaxed));
        right.fetch_add(
            (seen == (round, round * grid::size() as u64)).into(),
            Relaxed,
        );
        barrier.wait();
    }
}

/// The first workgroup stays away until all the others have given up. Then all meet, and count
/// themselves if they find that everyone has.
#[kernel]
pub fn meet_late(barrier: &GridBarrier, gave_up: &Latch, met: &Atomic<u64>, right: &Atomic<u64>) {
    if workgroup::index() == 0 {
        gave_up.wait();
    } else if barrier.wait_timeout(Duration::from_micros(50)).is_err() {
        gave_up.count_down(1);
    }
    met.fetch_add(1, Relaxed);
    let opened = barrier.wait_timeout(Duration::MAX).is_ok();
    right.fetch_add(
        (opened && met.load(Relaxed) == grid::size() as u64).into(),
        Relaxed,
    );
}

/// Meets once for each of `met`. A quarter of the workgroups wait as long as it takes, and the rest
/// try again and again, each time for a little longer.
#[kernel]
pub fn meet_impatiently(
    barrier: &GridBarrier,
    met: &[Atomic<u64>],
    salt: u32,
    right: &Atomic<u64>,
) {
    for (phase, met) in (salt..).zip(met) {
        met.fetch_add(1, Relaxed);
        let dice = (workgroup::index() as u32 + 77 * phase).wrapping_mul(0x9e37_79b9) >> 20;
        let mut nanos = if dice < 1024 {
            u64::MAX
        } else {
            u64::from(dice % 512)
        };
        while barrier.wait_timeout(Duration::from_nanos(nanos)).is_err() {
            nanos += nanos / 4 + 50;
        }
        right.fetch_add((met.load(Relaxed) == grid::size() as u64).into(), Relaxed);
    }
}

/// Waits for `micros` at a barrier that the first `absent` workgroups skip, and counts the threads
/// that run on, by the outcome.
#[kernel]
pub fn meet_unannounced(barrier: &Hidden, absent: usize, micros: u32, outcomes: &[Atomic<u64>; 2]) {
    if workgroup::index() >= absent {
        let outcome = barrier.0.wait_timeout(Duration::from_micros(micros.into()));
        outcomes[usize::from(outcome.is_err())].fetch_add(1, Relaxed);
    }
}

/// A grid barrier that the host does not know of, as it would not of one in a `static`.
#[derive(Debug)]
#[repr(transparent)]
pub struct Hidden(GridBarrier);

// SAFETY: it is a barrier, whose only kernel does not count on the grid's being resident.
unsafe impl DeviceData for Hidden {
    const SYSTEM_SCOPE: bool = false;
}
