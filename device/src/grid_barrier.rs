//! A barrier for the whole grid.

use core::time::Duration;

use crate::{
    DeviceData, TimedOut,
    arch::LIBRARY_LDS,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    grid,
    scope::{Agent, Workgroup},
    wait::{Poll, watch, watch_timeout},
    workgroup,
};

/// A reusable barrier for every thread of the grid.
///
/// What a thread wrote before the barrier is visible to every thread after it. All-zero bytes are
/// a barrier, for a grid of any size; one kernel uses it at a time.
///
/// Pass it to the kernel as an argument, alone or in a struct. The host then refuses a grid whose
/// workgroups do not all fit on the GPU at once. It cannot know of one in a `static`.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
/// use wavelock::{GridBarrier, grid, kernel};
///
/// #[kernel]
/// pub fn normalise(values: &[Atomic<f32>], sum: &Atomic<f32>, barrier: &GridBarrier) {
///     for i in grid::stride(values.len()) {
///         sum.fetch_add(values[i].load(Relaxed), Relaxed);
///     }
///     barrier.wait();
///     for i in grid::stride(values.len()) {
///         values[i].store(values[i].load(Relaxed) / sum.load(Relaxed), Relaxed);
///     }
/// }
/// # GridBarrier::new().wait();
/// ```
///
/// # Progress
/// Every thread of the grid makes the same calls: not from inside a branch that only some threads
/// of a workgroup take, nor from a lock's closure, and none returns early.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct GridBarrier {
    /// The shares of the workgroups that have arrived. Those of a whole grid add up to `SENSE`,
    /// so the last flips that bit and leaves the rest zero, and nobody has to reset anything.
    state: Atomic<u32>,
}

// SAFETY: it is one atomic.
unsafe impl DeviceData for GridBarrier {
    const SYSTEM_SCOPE: bool = false;
    const NEEDS_RESIDENT_GRID: bool = true;
    crate::data::fingerprint!("GridBarrier");
}

const SENSE: u32 = 1 << 31;

impl GridBarrier {
    /// Creates a barrier.
    pub const fn new() -> Self {
        Self {
            state: Atomic::new(0),
        }
    }

    /// Blocks until every thread of the grid has made this call.
    #[inline(always)]
    pub fn wait(&self) {
        self.meet(|before| watch(|| self.poll(before)));
    }

    /// Like [`wait`](Self::wait), but after its first thread's `timeout` a workgroup gives up, as
    /// one, and no longer counts as having arrived.
    #[inline(always)]
    pub fn wait_timeout(&self, timeout: Duration) -> Result<(), TimedOut> {
        // SAFETY: collectives borrow this word between two barriers, and here it is used only
        // atomically, so a caller that breaks the rules of progress still causes no data race.
        let gave_up = unsafe {
            Atomic::<u32, Workgroup>::from_ptr(workgroup::uninit_lds::<u32, LIBRARY_LDS>())
        };
        self.meet(|before| {
            let late = watch_timeout(timeout, || self.poll(before)).is_err();
            gave_up.store((late && self.withdraw(before)).into(), Relaxed);
        });
        match gave_up.load(Relaxed) {
            0 => Ok(()),
            _ => Err(TimedOut),
        }
    }

    /// Has the first thread arrive for the workgroup, and `wait` from the state that it found.
    #[inline(always)]
    fn meet(&self, wait: impl FnOnce(u32)) {
        workgroup::barrier();
        if workgroup::is_leader() {
            wait(self.state.fetch_add(share(), Release));
            // Pairs with the release above, in every workgroup. The barrier passes it on.
            fence::<Agent>(Acquire);
        }
        workgroup::barrier();
    }

    /// One thread in a workgroup polls, which is few enough to need no sleep.
    #[inline(always)]
    fn poll(&self, before: u32) -> Poll {
        let has_opened = |state: u32| (state ^ before) & SENSE != 0;
        // The last to arrive need not look, and the others should not until their add is done:
        // a load right behind it would double the queue at the busiest moment.
        match has_opened(before.wrapping_add(share())) || has_opened(self.state.load(Relaxed)) {
            true => Poll::Ready(()),
            false => Poll::Sleep(0),
        }
    }

    /// Takes this workgroup's share back, unless the barrier opens first.
    #[inline(always)]
    fn withdraw(&self, before: u32) -> bool {
        let mut state = self.state.load(Relaxed);
        while (state ^ before) & SENSE == 0 {
            let without = state.wrapping_sub(share());
            match self
                .state
                .compare_exchange(state, without, Relaxed, Relaxed)
            {
                Ok(_) => return true,
                Err(seen) => state = seen,
            }
        }
        false
    }
}

/// What the calling workgroup adds when it arrives.
#[inline(always)]
fn share() -> u32 {
    match workgroup::id() {
        [0, 0, 0] => SENSE.wrapping_sub(grid::workgroups() as u32 - 1),
        _ => 1,
    }
}
