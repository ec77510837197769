//! Happens-before through two scopes: waves release to their leader, which releases for them all.

use wavelock::atomic::{Atomic, Ordering::*};
use wavelock::grid::{self, StrideMut};
use wavelock::{Barrier, DeviceData, Latch, Semaphore, kernel, scope::Workgroup, workgroup};

use crate::report;

/// The ways for the leaders of a grid to meet.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Leaders {
    arrived: Atomic<u32>,
    latch: Latch,
    semaphore: Semaphore,
}

impl Leaders {
    /// How many ways there are.
    pub const WAYS: u32 = 3;

    /// For a grid of `workgroups`.
    pub fn new(workgroups: u32) -> Self {
        Self {
            arrived: Atomic::new(0),
            latch: Latch::new(workgroups),
            semaphore: Semaphore::new(0),
        }
    }

    #[inline(always)]
    fn meet(&self, way: u32) {
        let all = grid::workgroups() as u32;
        match way {
            0 => {
                let mut arrived = self.arrived.fetch_add(1, AcqRel) + 1;
                while arrived < all {
                    arrived = self.arrived.wait(arrived, Acquire);
                }
            }
            1 => self.latch.arrive_and_wait(),
            // The first gathers a permit from each of the others, and then lets them go.
            _ if workgroup::index() == 0 => {
                (1..all).for_each(|_| self.semaphore.acquire());
                self.arrived.store(1, Release);
            }
            _ => {
                self.semaphore.release(1);
                self.arrived.wait(0, Acquire);
            }
        }
    }
}

/// Every thread adds to the bin of its index, and does not wait for that. Once the leaders have
/// met, it reports a bin that another wave added to.
#[inline(always)]
fn add_meet_and_read(
    bins: &[Atomic<u32>],
    meet: impl FnOnce(),
    seen: StrideMut<'_, u32>,
    barrier: impl Fn(),
) {
    let thread = workgroup::thread_index();
    bins[thread].fetch_add(1, Relaxed);
    barrier();
    workgroup::leader(|_| meet());
    barrier();
    report(seen, bins[bins.len() - 1 - thread].load(Relaxed));
}

/// The waves meet their leader at the workgroup's barrier.
#[kernel]
pub fn through_the_barrier(
    bins: &[Atomic<u32>],
    leaders: &Leaders,
    way: u32,
    seen: StrideMut<'_, u32>,
) {
    add_meet_and_read(bins, || leaders.meet(way), seen, workgroup::barrier);
}

/// They meet it through atomics in LDS.
#[kernel]
pub fn through_lds(
    bins: &[Atomic<u32>],
    leaders: &Leaders,
    way: u32,
    seen: StrideMut<'_, u32>,
    #[lds] barrier: &Barrier<Workgroup>,
) {
    add_meet_and_read(
        bins,
        || leaders.meet(way),
        seen,
        || barrier.arrive_and_wait(),
    );
}
