use std::alloc::Layout;
use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

use wavelock::DeviceData;

use super::{Owned, validate};
use crate::backend::Place;
use crate::{Device, Remote, Result};

/// One value in device memory. A kernel takes it as `&T`.
///
/// ```
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let mut total = device.zeroed_object::<u64>()?;
/// assert_eq!(total.read()?, 0);
/// total.write(7)?;
/// assert_eq!(total.read()?, 7);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct Object<T>(pub(super) Owned<T>);

impl Device {
    /// Moves `value` to the device.
    pub fn object<T: DeviceData>(&self, value: T) -> Result<Object<T>> {
        let mut object = self.zeroed_object()?;
        object.write(value)?;
        Ok(object)
    }

    /// Allocates a value whose bytes are all zero, with no copy on the host.
    pub fn zeroed_object<T: DeviceData>(&self) -> Result<Object<T>> {
        Ok(Object(Owned::zeroed(
            self,
            Layout::new::<T>(),
            1,
            Place::Device,
        )?))
    }
}

impl<T: DeviceData> Object<T> {
    /// Copies the value to the host.
    pub fn read(&self) -> Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: `value` is of the region's size, and its bytes are checked first.
        unsafe {
            self.0.region().download(value.as_mut_ptr().cast())?;
            validate(value.as_ptr(), 1)?;
            Ok(value.assume_init())
        }
    }

    /// Replaces the value.
    pub fn write(&mut self, value: T) -> Result<()> {
        self.0.region().upload(&value)
    }
}

impl<T> Deref for Object<T> {
    type Target = Remote<T>;

    fn deref(&self) -> &Remote<T> {
        &self.0.remote
    }
}

impl<T> DerefMut for Object<T> {
    fn deref_mut(&mut self) -> &mut Remote<T> {
        &mut self.0.remote
    }
}

impl<T> fmt::Debug for Object<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object at {:#x}", self.address())
    }
}
