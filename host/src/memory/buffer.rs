use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::{fmt, iter, ptr};

use wavelock::DeviceData;

use super::{Owned, Region, array_layout, validate};
use crate::backend::Place;
use crate::{Device, Error, Remote, Result};

/// What [`Buffer::fill`] uploads, before the device copies that. Up to here, a transfer's time is
/// mostly its overhead.
const FILL_PIECE: usize = 16 << 10;

/// A slice in device memory. A kernel takes it as `&[T]`.
///
/// Each method works on a range too, through [`slice`](Self::slice) or
/// [`slice_mut`](Self::slice_mut).
///
/// ```
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let mut numbers = device.buffer(&[1_u32, 2, 3])?;
/// numbers.write(&[4, 5, 6])?;
/// assert_eq!(numbers.read()?, [4, 5, 6]);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct Buffer<T>(pub(super) Owned<[T]>);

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
        buffer.0.region().upload(&values[..])?;
        Ok(buffer)
    }

    /// Allocates `len` values whose bytes are all zero, with no copy on the host.
    pub fn zeroed_buffer<T: DeviceData>(&self, len: usize) -> Result<Buffer<T>> {
        let layout = array_layout::<T>(len)?;
        Ok(Buffer(Owned::zeroed(self, layout, len, Place::Device)?))
    }
}

impl<T: DeviceData> Buffer<T> {
    /// Copies the values to the host.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut values = Vec::<T>::with_capacity(self.len());
        // SAFETY: the vector has room for the region, and its bytes are checked first.
        unsafe {
            self.0.region().download(values.as_mut_ptr().cast())?;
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
        self.check_len(values.len())?;
        self.0.region().upload(values)
    }

    /// Like [`write`](Self::write), and the way for values that are not `Copy`, such as locks.
    pub fn write_from(&mut self, values: impl IntoIterator<Item = T>) -> Result<()> {
        // One too many is enough to refuse an iterator that never ends.
        let values = Vec::from_iter(values.into_iter().take(self.len().saturating_add(1)));
        if values.len() > self.len() {
            return Err(Error::BadLength(format!(
                "cannot write more than {0} values to a buffer of {0}; make a new buffer",
                self.len()
            )));
        }
        self.check_len(values.len())?;
        self.0.region().upload(&values[..])
    }

    /// Sets every element to `value`, which need not be `Copy`. So it also resets locks that a
    /// failed launch has left held:
    ///
    /// ```
    /// use wavelock::Mutex;
    ///
    /// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
    /// let mut distances = device.zeroed_buffer::<Mutex<u32>>(1000)?;
    /// distances.fill(Mutex::new(u32::MAX))?;
    /// # assert_eq!(distances.read()?.remove(999).into_inner(), u32::MAX);
    /// # Ok::<(), wavelock_host::Error>(())
    /// ```
    pub fn fill(&mut self, value: T) -> Result<()> {
        // SAFETY: a copy in a `MaybeUninit` is only bytes.
        let copy = || unsafe { ptr::read((&raw const value).cast::<MaybeUninit<T>>()) };
        let count = FILL_PIECE.div_ceil(size_of::<T>().max(1)).min(self.len());
        self.0
            .region()
            .repeat(&Vec::from_iter(iter::repeat_with(copy).take(count)))
    }

    /// Sets every byte to zero, as in a new [`zeroed_buffer`](Device::zeroed_buffer): each number
    /// is 0, and each lock is unlocked.
    pub fn zero(&mut self) -> Result<()> {
        self.0.region().zero()
    }

    /// Replaces the values with those of `source`, which has as many, without their leaving the
    /// device. Fails with [`Error::InUse`] while a kernel has `source`, since a copy takes no locks.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        self.check_len(source.len())?;
        let (to, from) = (self.0.region(), source.0.region());
        if !from.block().belongs_to(&to.block().runtime) {
            return Err(Error::Unsupported(
                "cannot copy from the memory of another `Device`; `read` it, and `write` that"
                    .into(),
            ));
        }
        to.copy_from(from)
    }

    pub(crate) fn region(&self) -> &Region {
        self.0.region()
    }

    pub(crate) fn check_len(&self, given: usize) -> Result<()> {
        let len = self.len();
        if given != len {
            return Err(Error::BadLength(format!(
                "cannot write {given} values to a buffer of {len}; write to a `slice_mut` of it, or \
                 make a new buffer"
            )));
        }
        Ok(())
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
