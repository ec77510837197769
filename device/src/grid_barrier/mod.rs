//! A barrier for the whole grid.

mod tree;

use core::time::Duration;

use self::tree::{Arrival, Member, Tree};
use crate::{
    DeviceData, TimedOut,
    arch::{self, LIBRARY_LDS},
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed},
        fence,
    },
    grid,
    scope::{Agent, Workgroup},
    wait::{watch, watch_timeout},
    workgroup,
};

/// A reusable barrier for every thread of the grid.
///
/// What a thread wrote before the barrier is visible to every thread after it. All-zero bytes are
/// a barrier, for a grid of any size; one kernel uses it at a time.
///
/// On AMD the workgroups meet in a tree of counters, each in a cache line of its own, so a barrier
/// takes about 4 KiB.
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
    tree: Tree,
}

// SAFETY: it is atomics and padding.
unsafe impl DeviceData for GridBarrier {
    const SYSTEM_SCOPE: bool = false;
    const NEEDS_RESIDENT_GRID: bool = true;
    crate::data::fingerprint!("GridBarrier");
}

impl GridBarrier {
    /// Creates a barrier.
    pub const fn new() -> Self {
        Self { tree: Tree::new() }
    }

    /// Blocks until every thread of the grid has made this call.
    #[inline(always)]
    pub fn wait(&self) {
        self.meet(|arrival| watch(|| arrival.poll()));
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
        self.meet(|arrival| {
            let late = watch_timeout(timeout, || arrival.poll()).is_err();
            gave_up.store((late && arrival.withdraw()).into(), Relaxed);
        });
        match gave_up.load(Relaxed) {
            0 => Ok(()),
            _ => Err(TimedOut),
        }
    }

    /// Has the first thread arrive for the workgroup, and `wait`.
    #[inline(always)]
    fn meet(&self, wait: impl FnOnce(Arrival<'_>)) {
        let member = Member {
            index: workgroup::index() as u32,
            of: grid::workgroups() as u32,
        };
        workgroup::barrier();
        if workgroup::is_leader() {
            wait(match Tree::leaves_for(member.of) {
                Some(leaves) if arch::SLOW_LINE_UPDATES => self.tree.arrive_at_leaf(member, leaves),
                _ => self.tree.arrive_at_root(member),
            });
            // Pairs with each workgroup's release as it arrives. The barrier passes it on.
            fence::<Agent>(Acquire);
        }
        workgroup::barrier();
    }
}
