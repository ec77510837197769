//! Locks and barriers that are written out by hand, each with one mistake, and their correct twins.
//!
//! The broken ones race or hang on purpose, so the `SAFETY` lines hold only for the twins.

use wavelock::atomic::Ordering::{Acquire, Relaxed, Release};
use wavelock::atomic::{Atomic, fence};
use wavelock::scope::{Agent, Scope, Wave, Workgroup};
use wavelock::{DeviceData, grid, kernel, wave, workgroup};

use crate::Plain;

/// A counter and its lock, in different cache lines.
#[derive(Debug, DeviceData)]
#[repr(C, align(256))]
pub struct Counter {
    /// The count.
    pub total: Plain<u64>,
    apart: [u64; 31],
    locked: Plain<u32>,
    /// Stays zero, which the compiler cannot know.
    zero: Atomic<usize>,
    /// What the threads that only read the total have seen, summed.
    pub seen: Atomic<u64>,
}

impl Counter {
    #[inline(always)]
    fn word<S: Scope>(&self) -> &Atomic<u32, S> {
        // SAFETY: a kernel uses one scope for the word, and it covers the threads.
        unsafe { Atomic::from_ptr(self.locked.get()) }
    }

    /// Spins until it has the lock, and orders nothing.
    #[inline(always)]
    fn take<S: Scope>(&self) {
        while self.word::<S>().swap(1, Relaxed) != 0 {
            wave::sleep(100);
        }
    }

    #[inline(always)]
    fn add(&self) {
        // SAFETY: the caller holds the lock.
        unsafe { self.total.increment() };
    }

    /// Locks at scope `S`, with an acquire fence at `A` and a release fence at `R`. One at wave
    /// scope holds the compiler back and emits nothing.
    #[inline(always)]
    fn locked<S: Scope, A: Scope, R: Scope>(&self, work: impl FnOnce()) {
        self.take::<S>();
        fence::<A>(Acquire);
        work();
        fence::<R>(Release);
        self.word::<S>().store(0, Relaxed);
    }

    /// The textbook lock, which is right for a lane that is alone in its wave.
    #[inline(always)]
    fn textbook(&self, work: impl FnOnce()) {
        self.locked::<Agent, Agent, Agent>(work);
    }

    /// The body of the textbook's remedy: adds 1 if the lock is free, and says whether it was.
    #[inline(always)]
    fn try_add(&self) -> bool {
        let won = self.word::<Agent>().swap(1, Acquire) == 0;
        if won {
            self.add();
            self.word::<Agent>().store(0, Release);
        }
        won
    }

    /// The leader locks for the workgroup, and every thread reads the total after `barrier`.
    #[inline(always)]
    fn read_after(&self, barrier: impl FnOnce()) {
        workgroup::leader(|_| {
            self.take::<Agent>();
            fence::<Agent>(Acquire);
        });
        barrier();
        // SAFETY: the workgroup holds the lock, and its leader writes only after the next barrier.
        self.seen.fetch_add(unsafe { *self.total.get() }, Relaxed);
        workgroup::barrier();
        workgroup::leader(|_| {
            self.add();
            self.word::<Agent>().store(0, Release);
        });
    }
}

macro_rules! kernels {
    ($($(#[$doc:meta])* $name:ident: |$counter:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[kernel]
        pub fn $name($counter: &Counter) {
            $body;
        }
    )*};
}

kernels! {
    /// Every thread adds 1.
    no_lock: |c| c.add();
    /// One lane of each wave adds 1, as in the next four.
    fenced_lock: |c| wave::leader(|_| c.textbook(|| c.add()));
    /// The holder may read what its cache had before.
    no_acquire: |c| wave::leader(|_| c.locked::<Agent, Wave, Agent>(|| c.add()));
    /// The unlock may overtake the holder's write.
    no_release: |c| wave::leader(|_| c.locked::<Agent, Agent, Wave>(|| c.add()));
    /// Right only in a grid of one workgroup.
    narrow_scope: |c| wave::leader(|_| c.locked::<Workgroup, Workgroup, Workgroup>(|| c.add()));
    /// The holder reads through the scalar cache, which no acquire invalidates.
    scalar_load: |c| wave::leader(|_| c.textbook(|| {
        // Depending on an atomic keeps the load, which counts as constant, inside the lock.
        let total = c.total.get().wrapping_add(wave::broadcast(c.zero.load(Relaxed)));
        // SAFETY: the offset is zero, and the caller holds the lock.
        unsafe { *total = amd::scalar_load(total) + 1 };
    }));
    /// Each workgroup adds 1, and each wave acquires at the barrier.
    every_wave_acquires: |c| c.read_after(workgroup::barrier);
    /// The leader's acquire does not reach the other L0 cache of a workgroup processor.
    only_leader_acquires: |c| c.read_after(|| {
        fence::<Workgroup>(Release);
        amd::bare_barrier();
        fence::<Wave>(Acquire);
    });
    /// Every thread adds 1, as in the next three. The winner waits for its siblings to stop spinning.
    textbook_lock: |c| c.textbook(|| c.add());
    /// The same lock, a lane at a time.
    textbook_lock_in_turn: |c| wave::solo(|_| c.textbook(|| c.add()));
    /// The optimiser moves the work behind the loop, which makes this the textbook lock.
    textbook_retry: |c| while !c.try_add() {
        wave::sleep(100);
    };
    /// The lanes leave the loop together, so the work has to stay inside.
    retry_until_all_done: |c| {
        let mut done = false;
        while !wave::ballot(!done).is_empty() {
            done = done || c.try_add();
            wave::sleep(100);
        }
    };
}

/// Each workgroup arrives and waits for the rest; then each of its threads counts itself.
#[kernel]
pub fn hand_written_grid_barrier(arrived: &Atomic<usize>, passed: &Atomic<u64>) {
    workgroup::leader(|_| {
        arrived.fetch_add(1, Relaxed);
        while arrived.load(Relaxed) < grid::workgroups() {
            wave::sleep(100);
        }
    });
    workgroup::barrier();
    passed.fetch_add(1, Relaxed);
}

#[cfg(target_arch = "amdgpu")]
mod amd {
    pub(super) use core::arch::amdgpu::s_barrier as bare_barrier;

    /// Reads `*at` with `s_load`, whatever the compiler's flags: reached from the dispatch packet,
    /// it is taken to be constant memory.
    #[inline(always)]
    pub(super) unsafe fn scalar_load(at: *const u64) -> u64 {
        let packet = core::intrinsics::gpu::amdgpu_dispatch_ptr().cast::<u64>();
        // SAFETY: the caller vouches for the address; the provenance is wrong on purpose.
        unsafe { *packet.with_addr(at.addr()) }
    }
}

/// Only the simulator runs the kernels that use these, so elsewhere they need only compile.
#[cfg(not(target_arch = "amdgpu"))]
mod amd {
    pub(super) use core::ptr::read as scalar_load;

    pub(super) use wavelock::workgroup::barrier as bare_barrier;
}
