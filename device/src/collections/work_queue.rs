//! A queue that owns its worker loop.

use core::{alloc::Layout, ptr::NonNull};

use super::{
    Collection, Full, Queue,
    memory::{Parts, view},
};
use crate::{
    CachePadded,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
    },
    stop_requested,
    wait::{Group, until},
    wave,
};

/// Items of work, each of which may add more.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
/// use wavelock::{collections::WorkQueue, kernel};
///
/// /// Adds up the leaves of a tree of calls. The host has pushed its root.
/// #[kernel]
/// pub fn fibonacci(calls: WorkQueue<'_, u32>, sum: &Atomic<u32>) {
///     calls.run(|n, calls| match n {
///         0 | 1 => _ = sum.fetch_add(n, Relaxed),
///         _ => [n - 1, n - 2].into_iter().for_each(|n| calls.push(n).unwrap()),
///     });
/// }
/// ```
///
/// Its capacity bounds the items that are waiting, and not those that are being worked on.
pub struct WorkQueue<'a, T> {
    queue: Queue<'a, T>,
    /// How many items have been worked on to the end.
    finished: &'a CachePadded<Atomic<u64>>,
}

view!(WorkQueue<T>);

impl<T> WorkQueue<'_, T> {
    /// Adds an item. What the caller has written is visible to the thread that works on it.
    ///
    /// # Errors
    /// If the queue is full. Do the work yourself then, or note it for a later launch: if every worker
    /// waited for room, nobody would make any.
    #[inline(always)]
    pub fn push(&self, item: T) -> Result<(), Full<T>> {
        self.queue.push(item)
    }

    /// Calls `work` on items, oldest first, until none is waiting and none is being worked on. All
    /// that was written for them is then visible to the caller.
    ///
    /// Any lanes may call it, from any number of workgroups. A thread may push its own first items
    /// before it calls this; all are done when the launch ends, though other threads may have
    /// returned before they were pushed. It also returns, between items, if
    /// [`stop_requested`].
    ///
    /// # Progress
    /// It waits only for threads that are working on an item, so the workgroups need not all be
    /// resident. `work` must not wait for another item.
    #[inline(always)]
    pub fn run(&self, mut work: impl FnMut(T, &Self)) {
        // Each test is the same in all lanes, so that none leaves while the others need it.
        while self.await_items() && wave::ballot(stop_requested()).is_empty() {
            if let Ok(item) = self.queue.pop() {
                work(item, self);
                Group::naming(self.finished).once(
                    // Pairs with the acquire in `await_items`.
                    #[inline(always)]
                    |lanes| _ = self.finished.fetch_add(lanes.into(), Release),
                );
            }
        }
    }

    /// The number of items that are waiting. It may be out of date at once, and orders no memory.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    /// Whether [`len`](Self::len) is 0.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// The most items that can wait.
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.queue.capacity()
    }

    /// Takes an item, which counts as finished. The host reads a queue back with this.
    #[doc(hidden)]
    pub fn discard(&self) -> Option<T> {
        let item = self.queue.pop().ok()?;
        self.finished.fetch_add(1, Relaxed);
        Some(item)
    }

    /// Waits until there is an item, and returns `false` if there never will be.
    #[inline(always)]
    fn await_items(&self) -> bool {
        let poll = {
            #[inline(always)]
            || {
                let (popped, pushed) = (self.queue.popped(), self.queue.pushed());
                if popped < pushed {
                    return Some(true);
                }
                // An item's pushes come before it is finished, so they are counted after the acquire.
                let is_done = self.finished.load(Relaxed) >= pushed
                    && self.finished.load(Acquire) == self.queue.pushed();
                is_done.then_some(false)
            }
        };
        let wait = {
            #[inline(always)]
            |_| until(poll, |has_items| has_items)
        };
        Group::naming(self.finished).once(wait).0
    }
}

impl<T> Collection for WorkQueue<'_, T> {
    fn layout(capacity: usize) -> Option<Layout> {
        let finished = Layout::new::<CachePadded<Atomic<u64>>>();
        Some(Queue::<T>::layout(capacity)?.extend(finished).ok()?.0)
    }

    #[inline(always)]
    unsafe fn from_raw(block: NonNull<u8>, capacity: usize) -> Self {
        let mut parts = Parts::of(block);
        // SAFETY: the caller's promise.
        let (queue, finished) = unsafe { (Queue::from_parts(&mut parts, capacity), parts.one()) };
        Self { queue, finished }
    }

    fn is_consistent(self) -> bool {
        self.queue.is_consistent() && self.finished.load(Relaxed) == self.queue.popped()
    }
}
