//! Loads and launches [`wavelock`] kernels: on an AMD GPU through HIP, on an NVIDIA GPU, or on a
//! simulator that checks them for hangs and races.
//!
//! ```
//! use wavelock::atomic::{Atomic, Ordering::Relaxed};
//! use wavelock_host::{Device, Result, Shape};
//!
//! // In the kernel crate, which the host crate also depends on.
//! #[wavelock::kernel]
//! pub fn sum(input: &[u32], total: &Atomic<u32>) {
//!     for i in wavelock::grid::stride(input.len()) {
//!         total.fetch_add(input[i], Relaxed);
//!     }
//! }
//!
//! // In the host crate, with `Device::open(wavelock_host::kernels!())`.
//! fn sum_on(device: &Device, numbers: &[u32]) -> Result<u32> {
//!     let input = device.buffer(numbers)?;
//!     let total = device.object(Atomic::new(0))?;
//!     device.launch(sum(&input, &total), Shape::new(64, 256))?;
//!     Ok(total.read()?.into_inner())
//! }
//! ```
//!
//! [`Device`] is the place to start. A [`Stream`] launches without waiting, and [`simulate`] runs a test over many schedules.
//!
//! | cargo feature | adds | needs |
//! |---|---|---|
//! | `hip` | AMD GPUs | ROCm 5.5 or later, to build and to run |
//! | `cuda` | NVIDIA GPUs | a driver for CUDA 12.4 or later, only to run on one |

mod backend;
mod call;
mod console;
mod declaration;
mod device;
mod dispatch;
mod error;
mod launch;
mod link;
mod memory;
mod module;
mod options;
mod outcome;
mod shape;
mod signature;
mod simulate;
mod stream;
mod target;
mod turns;
mod users;
mod watch;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use wavelock::Fault;
pub use wavelock::launch::{Call, Remote};
pub use wavelock_sim::{Counts, Finding, FindingKind, Hang};

pub use crate::call::RawCall;
pub use crate::device::{Device, DeviceInfo};
pub use crate::error::{Error, Result};
pub use crate::launch::{Launch, Report, Stop};
pub use crate::memory::{Buffer, Object, Pinned, Shared, Slice, SliceMut, collections};
pub use crate::module::Module;
pub use crate::options::{Backend, Options};
pub use crate::shape::{Shape, ThreadId};
pub use crate::simulate::simulate;
pub use crate::stream::Stream;

/// One kernel crate, compiled for any number of targets: each target's name, and its code.
pub type Code<'a> = &'a [(&'a str, &'a [u8])];

/// The [`Code`] that `wavelock-build` compiled in this crate's build script, as a constant.
#[macro_export]
macro_rules! kernels {
    () => {
        ::core::include!(::core::concat!(
            ::core::env!(
                "OUT_DIR",
                "add a build.rs that calls `wavelock_build::Kernels::new(\"kernels\").embed()`"
            ),
            "/wavelock_kernels.rs"
        ))
    };
}

/// Locks without regard to poison: destructors take these locks, and must not panic in their turn.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
