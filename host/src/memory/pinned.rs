//! Host memory for copies that are not waited for.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::{fmt, slice};

use wavelock::DeviceData;

use super::{Access, Block, Holder, Region, array_layout, validate};
use crate::backend::Place;
use crate::{Device, Error, Result};

/// A slice in pinned host memory, which a [`Stream`](crate::Stream) copies to and from. With any
/// other memory, HIP and CUDA may make the host wait for the copy.
///
/// ```
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let (numbers, mut on_host) = (device.buffer(&[1_u32, 2, 3])?, device.zeroed_pinned(3)?);
/// let mut stream = device.stream()?;
/// stream.download(&mut on_host, &numbers)?;
/// assert!(on_host.as_slice().is_err());
/// stream.wait()?;
/// assert_eq!(on_host.as_slice()?, [1, 2, 3]);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
///
/// No slice of it can be kept from before a copy that would race with it:
///
/// ```compile_fail,E0502
/// # use wavelock_host::{Buffer, Pinned, Result, Stream};
/// fn peek(stream: &mut Stream, on_host: &mut Pinned<u32>, numbers: &Buffer<u32>) -> Result<u32> {
///     let values = on_host.as_slice()?;
///     stream.download(on_host, numbers)?;
///     Ok(values[0])
/// }
/// ```
///
/// ```compile_fail,E0502
/// # use wavelock_host::{Buffer, Pinned, Result, Stream};
/// fn poke(stream: &mut Stream, on_host: &mut Pinned<u32>, numbers: &mut Buffer<u32>) -> Result<()> {
///     let values = on_host.as_mut_slice()?;
///     stream.upload(numbers, on_host)?;
///     values[0] = 1;
///     Ok(())
/// }
/// ```
pub struct Pinned<T> {
    region: Region,
    len: usize,
    values: PhantomData<[T]>,
}

impl Device {
    /// Allocates `len` values in pinned host memory, whose bytes are all zero. That is slow, so keep
    /// it for many copies.
    pub fn zeroed_pinned<T: DeviceData>(&self, len: usize) -> Result<Pinned<T>> {
        let block = Block::new(&self.runtime, array_layout::<T>(len)?, Place::Host)?;
        Ok(Pinned {
            region: Region::whole(block),
            len,
            values: PhantomData,
        })
    }
}

impl<T: DeviceData> Pinned<T> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The values. Fails with [`Error::InUse`] until a download to them has been waited for.
    pub fn as_slice(&self) -> Result<&[T]>
    where
        T: Copy,
    {
        // SAFETY: no download is under way, and the next needs `&mut self`. Being `Copy`, the values
        // cannot change under an upload through this reference.
        Ok(unsafe { slice::from_raw_parts(self.values(Access::Inspect)?.as_ptr(), self.len) })
    }

    /// The values, to change. Fails with [`Error::InUse`] until every copy has been waited for.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        // SAFETY: no copy is under way, and the next needs a borrow of `self`.
        Ok(
            unsafe {
                slice::from_raw_parts_mut(self.values(Access::Exclusive)?.as_ptr(), self.len)
            },
        )
    }

    pub(crate) fn region(&self) -> &Region {
        &self.region
    }

    /// Checks that the values are valid, and that no stream's use conflicts with this one.
    fn values(&self, access: Access) -> Result<NonNull<T>> {
        let _claim =
            (self.region.claim(Holder::Host, access)).ok_or(Error::InUse { kernel: None })?;
        let values = self.region.block().host().cast();
        // SAFETY: each value is as the host left it, or as a copy did, which writes every byte.
        unsafe { validate(values.as_ptr(), self.len) }?;
        Ok(values)
    }
}

impl<T> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pinned of {}", self.len)
    }
}
