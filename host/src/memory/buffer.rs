use std::alloc::Layout;
use std::fmt;
use std::ops::{Deref, DerefMut};

use wavelock::DeviceData;

use super::{Owned, validate};
use crate::backend::Place;
use crate::{Device, Error, Remote, Result};

/// A slice in device memory. A kernel takes it as `&[T]`.
///
/// ```
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let mut numbers = device.buffer(&[1_u32, 2, 3])?;
/// numbers.write(&[4, 5, 6])?;
/// assert_eq!(numbers.read()?, [4, 5, 6]);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct Buffer<T>(Owned<[T]>);

impl Device {
    /// Copies `values` to the device.
    pub fn buffer<T: DeviceData + Copy>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeroed_buffer(values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// Moves `values` to the device. This is the way for those that are not `Copy`, such as locks.
    pub fn buffer_from<T: DeviceData>(
        &self,
        values: impl IntoIterator<Item = T>,
    ) -> Result<Buffer<T>> {
        let values: Vec<T> = values.into_iter().collect();
        let buffer = self.zeroed_buffer(values.len())?;
        buffer.0.block().upload(&values[..])?;
        Ok(buffer)
    }

    /// Allocates `len` values whose bytes are all zero, with no copy on the host.
    pub fn zeroed_buffer<T: DeviceData>(&self, len: usize) -> Result<Buffer<T>> {
        let layout = Layout::array::<T>(len).map_err(|_| {
            let size = size_of::<T>();
            Error::BadLength(format!("no memory holds {len} values of {size} bytes"))
        })?;
        Ok(Buffer(Owned::zeroed(self, layout, len, Place::Device)?))
    }
}

impl<T: DeviceData> Buffer<T> {
    /// Copies the values to the host.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut values = Vec::<T>::with_capacity(self.len());
        // SAFETY: the vector has room for the block, and its bytes are checked first.
        unsafe {
            self.0.block().download(values.as_mut_ptr().cast())?;
            validate(values.as_ptr(), self.len())?;
            values.set_len(self.len());
        }
        Ok(values)
    }

    /// Replaces the values with as many others.
    pub fn write(&mut self, values: &[T]) -> Result<()>
    where
        T: Copy,
    {
        if values.len() != self.len() {
            let (len, given) = (self.len(), values.len());
            return Err(Error::BadLength(format!(
                "cannot write {given} values to a buffer of {len}; make a new buffer"
            )));
        }
        self.0.block().upload(values)
    }
}

impl<T> Deref for Buffer<T> {
    type Target = Remote<[T]>;

    fn deref(&self) -> &Remote<[T]> {
        &self.0.remote
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut Remote<[T]> {
        &mut self.0.remote
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer of {} at {:#x}", self.len(), self.address())
    }
}
