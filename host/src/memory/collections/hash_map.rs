use std::hash::Hash;
use std::ops::DerefMut;
use std::ptr;

use wavelock::DeviceData;
use wavelock::collections::{self as view, Collection, FrozenMap};

use super::stored::{HostCopy, Stored, collection};
use crate::backend::Place;
use crate::{Device, Error, Result};

/// A [`HashMap`](view::HashMap) in device memory.
///
/// A kernel takes `&map` as that, or `&mut map` as a [`CountingMap`](view::CountingMap), an
/// [`InsertOnlyMap`](view::InsertOnlyMap) or a [`FrozenMap`].
///
/// ```
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let mut prices = device.hash_map::<u64, f32>(10)?;
/// prices.extend([(7, 1.5)])?;
/// prices.grow(1000)?;
/// assert_eq!(prices.read()?, [(7, 1.5)]);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct HashMap<K: 'static, V: 'static>(Stored<view::HashMap<'static, K, V>>);

collection!(HashMap<K: Copy, V>);

impl Device {
    /// Makes an empty map with room for at least `capacity` keys. It is fastest with half as many.
    pub fn hash_map<K, V>(&self, capacity: usize) -> Result<HashMap<K, V>>
    where
        K: DeviceData + Copy,
        V: DeviceData,
    {
        Stored::new(self, capacity, Place::Device).map(HashMap)
    }
}

impl<K: DeviceData + Copy, V: DeviceData> HashMap<K, V> {
    /// Copies the entries to the host, in no particular order.
    pub fn read(&self) -> Result<Vec<(K, V)>>
    where
        V: Sync,
    {
        let copy = self.0.download()?;
        // SAFETY: it is a view of the same map, and the only one in use.
        let map = unsafe { FrozenMap::<K, V>::from_raw(copy.block, self.capacity()) };
        // SAFETY: the copy is freed without dropping its values.
        let entries = map
            .iter()
            .map(|(key, value)| (key, unsafe { ptr::read(value) }));
        Ok(entries.collect())
    }

    /// Inserts `entries`, or none of them if they do not all fit. A key that is there gets the new value.
    pub fn extend(&mut self, entries: impl IntoIterator<Item = (K, V)>) -> Result<()>
    where
        K: Eq + Hash,
        V: Copy,
    {
        (self.0).extend(entries, |map, (key, value)| map.insert(key, value).is_ok())
    }

    /// Moves the entries to a map with room for `capacity` keys, unless it has that already. If this
    /// fails, the map stays as it was.
    pub fn grow(&mut self, capacity: usize) -> Result<()> {
        if capacity <= self.capacity() {
            return Ok(());
        }
        let (new, old) = (HostCopy::empty(capacity)?, self.0.download()?);
        // SAFETY: both are ours alone.
        if !unsafe { old.view.copy_to(new.view) } {
            return Err(Error::BadLength(format!(
                "the map's keys do not fit in a capacity of {capacity}; give it more, or look for a \
                 `Hash` that gives thousands of keys one value"
            )));
        }
        self.0.replace(&new)
    }
}

impl<K, V> DerefMut for HashMap<K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0.0.remote
    }
}
