//! Locks that a workgroup holds or keeps in LDS, and data that a cache could serve stale.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::grid::{self, StrideMut};
use wavelock::{Mutex, kernel, raw::TicketLock, scope::Workgroup, wave, workgroup};

use crate::{InWorkgroup, Plain, report};

/// The size of `fill_bins_together`'s histogram.
pub const BINS: usize = 200;
/// How often a kernel here repeats itself, so that it meets lines that it has cached.
pub const ROUNDS: usize = 2;

for_each_lock! {
    /// Each workgroup adds 1 to every bin. A bin falls to different waves in different workgroups.
    pub fn fill_bins_together(bins: &Mutex<[u32; BINS], L>) {
        let shift = workgroup::index() as u32 % 8 * 25;
        // SAFETY: every thread makes the call, and the rotation gives each bin to one of them.
        unsafe {
            bins.with_workgroup(|bins| {
                workgroup::stride(BINS).for_each(|i| (*bins)[(i + shift as usize) % BINS] += 1);
            });
        }
    }

    /// Every thread adds 1 to a counter in LDS, which each then reports.
    pub fn count_in_lds(seen: StrideMut<'_, u64>; #[lds] here: &Mutex<u64, InWorkgroup<L>>) {
        here.with(|count| *count += 1);
        workgroup::barrier();
        report(seen, here.with(|count| *count));
    }
}

/// Under its workgroup's hold, every thread reads the total, then adds 1 and ignores the result.
#[kernel]
pub fn read_under_one_hold(total: &Mutex<u64>, seen: StrideMut<'_, [u64; ROUNDS]>) {
    // SAFETY: every thread makes the call, and a barrier parts the reads from the atomic adds.
    let round = || unsafe {
        total.with_workgroup(|total| {
            let before = *total;
            workgroup::barrier();
            Atomic::<u64>::from_ptr(total).fetch_add(1, Relaxed);
            before
        })
    };
    report(seen, [round(), round()]);
}

/// Each thread fills its slot and, after a barrier, reports that of its mirror image.
#[kernel]
pub fn swap_across_barrier(slots: &[Plain<u64>], seen: StrideMut<'_, [u64; ROUNDS]>) {
    let thread = grid::thread_index();
    let mirror = thread + workgroup::size() - 1 - 2 * workgroup::thread_index();
    let (mine, theirs) = (slots[thread].get(), slots[mirror].get());
    // SAFETY: each slot has one writer, and a barrier stands between each write and each read.
    let round = |round: usize| unsafe {
        *mine = (thread * ROUNDS + round) as u64;
        workgroup::barrier();
        let seen = *theirs;
        workgroup::barrier();
        seen
    };
    report(seen, [round(0), round(1)]);
}

// In the next three, a wave's leader loads from an address that is the same in all lanes, which
// invites the compiler to use the scalar cache. It reports the count, and the others `u64::MAX`.

/// The lock and its counter are one static.
#[kernel]
pub fn count_beside_lock(seen: StrideMut<'_, u64>) {
    static TOTAL: Mutex<Plain<u64>> = Mutex::new(Plain::new(0));
    // SAFETY: the mutex owns the counter.
    let before = wave::leader(|solo| unsafe { TOTAL.lock(solo).increment() });
    report(seen, before.unwrap_or(u64::MAX));
}

/// The lock and its counter are two statics.
#[kernel]
pub fn count_in_another_static(seen: StrideMut<'_, u64>) {
    static LOCK: Mutex<()> = Mutex::new(());
    static TOTAL: Plain<u64> = Plain::new(0);
    let before = wave::leader(|solo| {
        let _guard = LOCK.lock(solo);
        // SAFETY: the lock guards the total.
        unsafe { TOTAL.increment() }
    });
    report(seen, before.unwrap_or(u64::MAX));
}

/// The lock is in LDS, and the workgroup's counter in global memory.
#[kernel]
pub fn count_under_lds_lock(
    totals: &[Plain<u64>],
    seen: StrideMut<'_, u64>,
    #[lds] lock: &Mutex<(), TicketLock<Workgroup>>,
) {
    let total = &totals[workgroup::index()];
    let before = wave::leader(|solo| {
        let _guard = lock.lock(solo);
        // SAFETY: only this workgroup uses this total, and the lock guards it there.
        unsafe { total.increment() }
    });
    report(seen, before.unwrap_or(u64::MAX));
}
