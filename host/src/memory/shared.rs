use std::alloc::Layout;
use std::ops::Deref;
use std::{fmt, slice};

use wavelock::DeviceData;

use super::{Owned, freeze};
use crate::backend::Place;
use crate::{Device, Error, Remote, Result};

/// One value in fine-grained host memory, which host threads use while a kernel does.
///
/// It dereferences to the value. A kernel takes [`remote`](Self::remote) as `&T`, also on another
/// GPU of the same back end.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
/// use wavelock::scope::System;
///
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let progress = device.shared(Atomic::<u32, System>::new(0))?;
/// progress.fetch_add(1, Relaxed);
/// assert_eq!(progress.load(Relaxed), 1);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
///
/// A narrower scope does not reach the host, and does not compile:
///
/// ```compile_fail,E0080
/// use wavelock::{atomic::Atomic, scope::Agent};
///
/// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let progress = device.shared(Atomic::<u32, Agent>::new(0))?;
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct Shared<T>(Owned<T>);

impl Device {
    /// Moves `value` to memory that the host and running kernels share.
    ///
    /// Fails unless the platform [carries atomics](crate::DeviceInfo::shares_memory) between them.
    pub fn shared<T: DeviceData + Sync>(&self, value: T) -> Result<Shared<T>> {
        const {
            assert!(
                T::SYSTEM_SCOPE,
                "the host can share only locks and atomics of `System` scope with a kernel"
            );
        }
        self.check_shares_memory()?;
        let owned = Owned::zeroed(self, Layout::new::<T>(), 1, Place::Host)?;
        let host = owned.region().block().host();
        // SAFETY: the block is new, and has the layout of a `T`.
        unsafe {
            host.cast().write(value);
            freeze(slice::from_raw_parts_mut(
                host.as_ptr().cast(),
                size_of::<T>(),
            ));
        }
        Ok(Shared(owned))
    }

    pub(super) fn check_shares_memory(&self) -> Result<()> {
        if !self.info().shares_memory {
            return Err(Error::Unsupported(format!(
                "{} cannot do atomics on host memory here, so it would race with host threads; use \
                 an `object` between launches, or a platform with PCIe atomics and, on AMD, ROCm 6 \
                 or later",
                self.info().name
            )));
        }
        Ok(())
    }
}

impl<T> Shared<T> {
    /// The value as a kernel's argument.
    pub fn remote(&self) -> &Remote<T> {
        &self.0.remote
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the block holds a `T` that is `Sync`, and kernels change it only as another
        // thread could: through `&T`, at system scope.
        unsafe { self.0.region().block().host().cast().as_ref() }
    }
}

impl<T: fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
