//! Locks, scoped atomics and work sharing for GPU kernels, AMD first.
//!
//! The textbook spin lock hangs as soon as two lanes of an AMD wave want it. These may be called
//! from any lanes, in any branch, and a wave pays for one acquisition between them.
//!
//! ```
//! use wavelock::{Mutex, grid, kernel};
//!
//! #[kernel]
//! pub fn histogram(input: &[u8], bins: &[Mutex<u64>]) {
//!     for i in grid::stride(input.len()) {
//!         bins[usize::from(input[i])].with(|bin| *bin += 1);
//!     }
//! }
//! ```
//!
//! | to | use |
//! |---|---|
//! | protect data | [`Mutex`], [`RwLock`], [`LockTable`], [`OnceLock`] |
//! | wait for other threads | [`Condvar`], [`Semaphore`], [`Latch`], [`Barrier`], [`GridBarrier`] |
//! | do without a lock | [`atomic`], [`share`] |
//! | find your place | [`wave`], [`workgroup`], [`grid`] |
//! | end a loop of your own when the host asks | [`stop_requested`] |
//! | declare a kernel and its data | [`kernel`](macro@kernel), [`DeviceData`](trait@DeviceData) |
//!
//! `wavelock-build` compiles a kernel crate, and `wavelock-host` launches it, on a GPU or on a
//! simulator that finds hangs and races. On a CPU each thread is a wave of one lane, so the same
//! types work in tests and on the host.
//!
//! | cargo feature, on by default | adds |
//! |---|---|
//! | `macros` | `#[kernel]` and `#[derive(DeviceData)]` |
//! | `panic-handler` | on a GPU, a `#[panic_handler]` that ends the kernel with [`Fault::Panic`]; turn it off to supply your own |

#![no_std]
#![cfg_attr(target_arch = "amdgpu", feature(stdarch_amdgpu))]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        asm_experimental_arch,
        core_intrinsics,
        link_llvm_intrinsics,
        stdarch_nvptx
    )
)]
#![cfg_attr(
    all(target_arch = "nvptx64", not(llvm_intrinsic_abi)),
    feature(abi_unadjusted)
)]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(allow_internal_unstable),
    allow(internal_features)
)]

mod arch;
pub mod atomic;
mod barrier;
mod condvar;
mod data;
pub mod grid;
mod grid_barrier;
mod hold;
mod job;
mod latch;
pub mod launch;
mod lock_table;
mod mailbox;
mod mutex;
mod once;
pub mod raw;
mod rwlock;
pub mod scope;
mod semaphore;
pub mod share;
mod stride;
mod unroll;
mod wait;
pub mod wave;
pub mod workgroup;

#[cfg(loom)]
pub use arch::model;
pub use barrier::{Arrival, Barrier};
pub use condvar::Condvar;
pub use data::DeviceData;
pub use grid_barrier::GridBarrier;
pub use latch::Latch;
pub use lock_table::{LockKey, LockTable};
pub use mailbox::{Fault, clock_ns, stop_requested};
pub use mutex::{Mutex, MutexGuard, SameLock};
pub use once::{Once, OnceLock};
pub use rwlock::RwLock;
pub use semaphore::{BinarySemaphore, Semaphore};
pub use wait::TimedOut;
/// Derives [`DeviceData`](trait@DeviceData) for a `#[repr(C)]` struct whose fields have it.
#[cfg(feature = "macros")]
pub use wavelock_macros::DeviceData;
/// Makes a function a kernel.
///
/// On a GPU the function becomes an entry point. On the host it becomes a function of the same
/// name and parameters that returns a [`Call`](launch::Call) to launch, so arguments that do not
/// match do not compile. [`Param`](launch::Param) lists the types that a kernel can take.
///
/// A parameter marked `#[lds]` is not passed by the host: each workgroup gets its own, zeroed,
/// in LDS. `#[kernel(name = "...")]` gives the kernel another name than the function's. Any name
/// will do, but no two kernels of a crate and its dependencies can have the same.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
/// use wavelock::{Mutex, grid, kernel, scope::Workgroup, workgroup};
///
/// #[kernel]
/// pub fn count_odd(input: &[u32], total: &Mutex<u32>, #[lds] here: &Atomic<u32, Workgroup>) {
///     for i in grid::stride(input.len()) {
///         here.fetch_add(input[i] % 2, Relaxed);
///     }
///     workgroup::barrier();
///     workgroup::leader(|solo| *total.lock(solo) += here.load(Relaxed));
/// }
/// ```
///
/// ```compile_fail,E0308
/// #[wavelock::kernel]
/// pub fn idle(rounds: u32) {}
///
/// idle(1.5);
/// ```
#[cfg(feature = "macros")]
pub use wavelock_macros::kernel;

mod sealed {
    pub trait Sealed {}
}
