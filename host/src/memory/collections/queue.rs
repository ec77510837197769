use std::{fmt, iter};

use wavelock::DeviceData;
use wavelock::collections::{self as view, Collection, Empty, Full};
use wavelock::scope::System;

use super::stored::{Stored, collection};
use crate::backend::Place;
use crate::{Device, Remote, Result};

/// A [`Queue`](view::Queue) in device memory.
///
/// ```
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let mut orders = device.queue::<u32>(100)?;
/// orders.extend([7, 8])?;
/// assert_eq!(orders.read()?, [7, 8]);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct Queue<T: 'static>(Stored<view::Queue<'static, T>>);

/// A [`WorkQueue`](view::WorkQueue) in device memory.
///
/// ```
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let mut frontier = device.work_queue::<u32>(1000)?;
/// frontier.extend([0])?;
/// assert_eq!(frontier.read()?, [0]);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct WorkQueue<T: 'static>(Stored<view::WorkQueue<'static, T>>);

collection!(Queue<T>);
collection!(WorkQueue<T>);

/// A [`Queue`](view::Queue) in fine-grained host memory, which host threads use while kernels do.
///
/// A kernel takes [`remote`](Self::remote) as `Queue<T, System>`.
///
/// ```
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let requests = device.shared_queue::<u32>(64)?;
/// requests.push(7).unwrap();
/// assert_eq!(requests.pop(), Ok(7));
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct SharedQueue<T: 'static>(Stored<view::Queue<'static, T, System>>);

impl Device {
    /// Makes an empty queue with room for `capacity` items.
    pub fn queue<T: DeviceData>(&self, capacity: usize) -> Result<Queue<T>> {
        Stored::new(self, capacity, Place::Device).map(Queue)
    }

    /// Makes an empty work queue in which `capacity` items can wait.
    pub fn work_queue<T: DeviceData>(&self, capacity: usize) -> Result<WorkQueue<T>> {
        Stored::new(self, capacity, Place::Device).map(WorkQueue)
    }

    /// Makes an empty queue that the host and running kernels share.
    ///
    /// Fails unless the platform [carries atomics](crate::DeviceInfo::shares_memory) between them.
    pub fn shared_queue<T: DeviceData>(&self, capacity: usize) -> Result<SharedQueue<T>> {
        self.check_shares_memory()?;
        Stored::new(self, capacity, Place::Host).map(SharedQueue)
    }
}

impl<T: DeviceData> Queue<T> {
    /// Copies the items to the host, oldest first. They stay in the queue.
    pub fn read(&self) -> Result<Vec<T>> {
        let copy = self.0.download()?;
        Ok(iter::from_fn(|| copy.view.pop().ok()).collect())
    }

    /// Adds `items` at the back, or none of them if they do not all fit.
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()> {
        self.0.extend(items, |queue, item| queue.push(item).is_ok())
    }
}

impl<T: DeviceData> WorkQueue<T> {
    /// Copies the items that are waiting to the host, oldest first. They stay in the queue.
    pub fn read(&self) -> Result<Vec<T>> {
        let copy = self.0.download()?;
        Ok(iter::from_fn(|| copy.view.discard()).collect())
    }

    /// Adds `items` at the back, or none of them if they do not all fit.
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()> {
        self.0.extend(items, |queue, item| queue.push(item).is_ok())
    }
}

impl<T: DeviceData> SharedQueue<T> {
    /// Adds `item` at the back, unless the queue is full.
    ///
    /// It may wait for a kernel's call that has begun, and so for ever if that kernel has failed.
    pub fn push(&self, item: T) -> Result<(), Full<T>> {
        self.view().push(item)
    }

    /// Takes the item at the front, unless the queue is empty. It may wait as `push` does.
    pub fn pop(&self) -> Result<T, Empty> {
        self.view().pop()
    }

    /// How many items it has room for.
    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    /// The queue as a kernel's argument.
    pub fn remote(&self) -> &Remote<view::Queue<'static, T, System>> {
        &self.0.0.remote
    }

    fn view(&self) -> view::Queue<'_, T, System> {
        // SAFETY: the block is this queue's, and its scope covers the host.
        unsafe { view::Queue::from_raw(self.0.0.region().block().host(), self.capacity()) }
    }
}

impl<T: DeviceData> fmt::Debug for SharedQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (capacity, address) = (self.capacity(), self.remote().address());
        write!(f, "SharedQueue for {capacity} at {address:#x}")
    }
}
