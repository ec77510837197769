//! Memory that another library owns, and ours in its hands.

use std::ptr;

use wavelock::DeviceData;

use super::{Block, Buffer, Object, Owned, Region, array_layout};
use crate::{Device, Error, Result};

impl Device {
    /// A buffer of the `len` values at `pointer`, which another library owns. Dropping it frees
    /// nothing.
    ///
    /// On a GPU that is device memory. The simulator takes host memory in its place, and also what
    /// [`Buffer::as_ptr`] returns on this `Device`. Fails if the pointer is not aligned, or is null
    /// though `len` is not 0.
    ///
    /// ```
    /// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
    /// let mut theirs = [1_u32, 2, 3];
    /// // SAFETY: the device is simulated, and the array is left alone while the buffer lives.
    /// let mut ours = unsafe { device.buffer_from_raw_parts(theirs.as_mut_ptr(), 3) }?;
    /// ours.fill(7)?;
    /// drop(ours);
    /// assert_eq!(theirs, [7; 3]);
    /// # Ok::<(), wavelock_host::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// The memory is on this GPU and holds `len` valid values. From the start to the end of each
    /// launch or copy that uses the buffer, it stays allocated, and nothing else uses it in a way that
    /// a `&[T]`, or where the use is mutable a `&mut [T]`, would forbid. Work on one stream meets
    /// that by its order.
    ///
    /// Each simulated `Device` is a GPU of its own, also if another has its index, and the two may
    /// have different memory at one address.
    pub unsafe fn buffer_from_raw_parts<T: DeviceData>(
        &self,
        pointer: *mut T,
        len: usize,
    ) -> Result<Buffer<T>> {
        let layout = array_layout::<T>(len)?;
        if layout.size() > 0 && (pointer.is_null() || !pointer.is_aligned()) {
            return Err(Error::Unsupported(format!(
                "no `{}` can lie at {pointer:p}; pass a pointer that is not null, and is aligned to \
                 {} bytes",
                std::any::type_name::<T>(),
                layout.align()
            )));
        }
        // SAFETY: the caller's promise.
        unsafe {
            let address = pointer.expose_provenance() as u64;
            let block = Block::foreign(&self.runtime, address, layout)?;
            Ok(Buffer(Owned::new(Region::whole(block), len)))
        }
    }
}

impl<T> Buffer<T> {
    /// The device address of the first value, for another library. The host cannot dereference it.
    ///
    /// Dropping the buffer does not wait for that library's work, so keep it until then.
    pub fn as_ptr(&self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address() as usize)
    }

    /// The buffer's only value, which a kernel then takes as `&T`. Fails if it has more, or none.
    pub fn into_object(self) -> Result<Object<T>> {
        if self.len() != 1 {
            let len = self.len();
            return Err(Error::BadLength(format!(
                "a buffer of {len} values is no object; make one of a single value"
            )));
        }
        let region = self.0.region().part(0..size_of::<T>());
        // SAFETY: the region is one `T`.
        Ok(Object(unsafe { Owned::new(region, 1) }))
    }
}

impl<T> Object<T> {
    /// The device address of the value, as [`Buffer::as_ptr`] gives it.
    pub fn as_ptr(&self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address() as usize)
    }
}
