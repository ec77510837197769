use wavelock::DeviceData;
use wavelock::collections as view;

use super::stored::{Stored, collection};
use crate::backend::Place;
use crate::{Device, Result};

/// A [`Pool`](view::Pool) in device memory.
///
/// ```
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let nodes = device.pool::<[f32; 4]>(500)?;
/// assert_eq!(nodes.available()?, 500);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct Pool<T: 'static>(Stored<view::Pool<'static, T>>);

collection!(Pool<T>);

impl Device {
    /// Makes a pool of `capacity` free nodes.
    pub fn pool<T: DeviceData>(&self, capacity: usize) -> Result<Pool<T>> {
        Stored::new(self, capacity, Place::Device).map(Pool)
    }
}

impl<T: DeviceData> Pool<T> {
    /// Copies the [detached](view::Node::detach) nodes to the host, each with its index, in the order
    /// of those.
    pub fn read(&self) -> Result<Vec<(u32, T)>> {
        let copy = self.0.download()?;
        let node = |index| Some((index, copy.view.attach(index)?.into_inner()));
        Ok((0..self.capacity() as u32).filter_map(node).collect())
    }

    /// The number of free nodes.
    pub fn available(&self) -> Result<usize> {
        Ok(self.0.download()?.view.available())
    }
}
