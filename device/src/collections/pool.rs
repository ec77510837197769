//! A pool of nodes.
//!
//! Nodes that have never been used come from a counter, so zeroed memory is a pool with all of them
//! free. Those that come back go through a queue of indices. Unlike a linked list, that serves a
//! whole wave with one update, and has no ABA problem.

use core::{
    alloc::Layout,
    cell::UnsafeCell,
    fmt,
    marker::PhantomData,
    mem::{ManuallyDrop, MaybeUninit},
    ops::{Deref, DerefMut},
    ptr::NonNull,
};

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
    wait::{Group, until},
};

/// A fixed number of nodes, each of which has one owner at a time.
///
/// A [`Node`] goes back when it is dropped. To keep one in a list, pass it to another thread or leave
/// it for a later launch, [`detach`](Node::detach) it and store its index.
///
/// ```
/// use wavelock::collections::{Pool, Queue};
/// use wavelock::{grid, kernel};
///
/// #[kernel]
/// pub fn send(pool: Pool<'_, [u64; 32]>, mail: Queue<'_, u32>) {
///     if let Ok(mut letter) = pool.alloc([0; 32]) {
///         letter[0] = grid::thread_index() as u64;
///         mail.push(letter.detach()).unwrap();
///     }
/// }
///
/// #[kernel]
/// pub fn receive(pool: Pool<'_, [u64; 32]>, mail: Queue<'_, u32>) {
///     while let Ok(index) = mail.pop() {
///         let letter = pool.attach(index).unwrap();
///         assert!(letter[0] < grid::size() as u64);
///     }
/// }
/// ```
///
/// # Progress
/// A call waits only for calls that have already begun.
pub struct Pool<'a, T> {
    returned: Queue<'a, u32>,
    /// The first node that has never been used. It may run past the last.
    unused: &'a CachePadded<Atomic<u64>>,
    slots: &'a [Slot<T>],
}

view!(Pool<T>);

#[repr(C)]
struct Slot<T> {
    /// 1 while the node has a value and no `Node`.
    is_detached: Atomic<u32>,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: only the one `Node` of a slot reaches its value.
unsafe impl<T: Send> Sync for Slot<T> {}

impl<'a, T> Pool<'a, T> {
    /// Moves `value` into a free node.
    ///
    /// # Errors
    /// If every node is in use.
    #[inline(always)]
    pub fn alloc(&self, value: T) -> Result<Node<'a, T>, Full<T>> {
        let index = match self.take_unused() {
            Some(index) => index,
            None => match self.returned.pop() {
                Ok(index) => index,
                Err(_) => return Err(Full(value)),
            },
        };
        let node = self.node(index);
        // SAFETY: the node is ours, and has no value.
        unsafe { node.as_ptr().write(value) };
        Ok(node)
    }

    /// Takes back the node that [`detach`](Node::detach) gave `index` for, and sees what was written
    /// before that. It is `None` if there is no such node, or if somebody else has it, even if only to
    /// read it.
    #[inline(always)]
    pub fn attach(&self, index: u32) -> Option<Node<'a, T>> {
        // Pairs with the release in `detach`.
        let was_detached = self.slots.get(index as usize)?.is_detached.swap(0, Acquire) == 1;
        was_detached.then(|| self.node(index))
    }

    /// The number of free nodes. It may be out of date at once, and orders no memory.
    #[inline(always)]
    pub fn available(&self) -> usize {
        let unused = self.unused.load(Relaxed) as usize;
        self.capacity().saturating_sub(unused) + self.returned.len()
    }

    /// The number of nodes.
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    fn node(&self, index: u32) -> Node<'a, T> {
        let (pool, value) = (*self, PhantomData);
        Node { pool, index, value }
    }

    #[inline(always)]
    fn take_unused(&self) -> Option<u32> {
        let capacity = self.capacity() as u64;
        let (first, rank) = Group::naming(self.unused).once(
            #[inline(always)]
            |lanes| match self.unused.load(Relaxed) < capacity {
                true => self.unused.fetch_add(lanes.into(), Relaxed),
                false => capacity,
            },
        );
        let index = first + u64::from(rank);
        (index < capacity).then_some(index as u32)
    }
}

impl<T> Collection for Pool<'_, T> {
    fn layout(capacity: usize) -> Option<Layout> {
        let returned = Queue::<u32>::layout(capacity)?;
        let unused = Layout::new::<CachePadded<Atomic<u64>>>();
        let slots = Layout::array::<Slot<T>>(capacity).ok()?;
        Some(returned.extend(unused).ok()?.0.extend(slots).ok()?.0)
    }

    #[inline(always)]
    unsafe fn from_raw(block: NonNull<u8>, capacity: usize) -> Self {
        let mut parts = Parts::of(block);
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                returned: Queue::from_parts(&mut parts, capacity),
                unused: parts.one(),
                slots: parts.slice(capacity),
            }
        }
    }

    fn is_consistent(self) -> bool {
        self.returned.is_consistent()
    }
}

/// A node of a [`Pool`], which owns its value as a `Box` does. See there for an example.
pub struct Node<'a, T> {
    pool: Pool<'a, T>,
    /// Below the pool's capacity.
    index: u32,
    /// A shared node lends `&T`, so it is `Sync` only if `T` is.
    value: PhantomData<T>,
}

impl<T> Node<'_, T> {
    /// Leaves the node in use, and returns the index with which any thread can
    /// [`attach`](Pool::attach) it. That is below the pool's capacity.
    #[inline(always)]
    #[must_use = "without its index, the node stays in use for good"]
    pub fn detach(self) -> u32 {
        let node = ManuallyDrop::new(self);
        // Pairs with the acquire in `attach`.
        node.slot().is_detached.store(1, Release);
        node.index
    }

    /// Frees the node, and returns its value.
    #[inline(always)]
    pub fn into_inner(self) -> T {
        let node = ManuallyDrop::new(self);
        // SAFETY: the node has a value, and is not used again.
        let value = unsafe { node.as_ptr().read() };
        node.give_back();
        value
    }

    #[inline(always)]
    fn give_back(&self) {
        // The queue has room for every node, but a push may not yet see another thread's pop.
        until(
            #[inline(always)]
            || self.pool.returned.push(self.index).ok(),
            |()| (),
        );
    }

    #[inline(always)]
    fn slot(&self) -> &Slot<T> {
        // SAFETY: the index is in bounds.
        unsafe { self.pool.slots.get_unchecked(self.index as usize) }
    }

    #[inline(always)]
    fn as_ptr(&self) -> *mut T {
        self.slot().value.get().cast()
    }
}

impl<T> Deref for Node<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the node has a value, which is ours.
        unsafe { &*self.as_ptr() }
    }
}

impl<T> DerefMut for Node<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.as_ptr() }
    }
}

impl<T> Drop for Node<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the node has a value, which is not used again.
        unsafe { self.as_ptr().drop_in_place() };
        self.give_back();
    }
}

impl<T: fmt::Debug> fmt::Debug for Node<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
