//! The simulated machine, and what a runtime keeps about it.

pub(crate) mod allocation;
pub(crate) mod callback;
pub(crate) mod code;
pub(crate) mod gpu;
pub(crate) mod handles;
pub(crate) mod launch;
pub(crate) mod occupancy;
pub(crate) mod outcome;
pub(crate) mod progress;
pub(crate) mod settings;
pub(crate) mod status;
pub(crate) mod stream;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use wavelock_sim::System;

pub(crate) static SYSTEM: LazyLock<System> = LazyLock::new(System::new);

/// A panic cannot leave a C function, so no thread lives to see a poisoned lock for long.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
