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
//! | share a plain slice | [`LockedSlice`], [`Tile`], [`SharedSlice`] |
//! | wait for other threads | [`Condvar`], [`Semaphore`], [`Latch`], [`Barrier`], [`GridBarrier`] |
//! | share a queue, a pool or a hash map | [`collections`] |
//! | build a structure of your own that waits | [`wait`] |
//! | do without a lock | [`atomic`], [`share`] |
//! | combine the values of many threads | [`wave::reduce`], [`workgroup::reduce`], and the scans beside them |
//! | call `sqrt`, `exp` or `sin` | [`math::Float`] |
//! | find your place | [`wave`], [`workgroup`], [`grid`] |
//! | end a loop of your own when the host asks | [`stop_requested`] |
//! | see what a kernel does | [`println!`] |
//! | declare a kernel and its data | [`kernel`](macro@kernel), [`DeviceData`](trait@DeviceData), [`Param`](macro@Param) |
//!
//! `wavelock-build` compiles a kernel crate, and `wavelock-host` launches it, on a GPU or on a
//! simulator that finds hangs and races. On a CPU each thread is a wave of one lane, so the same
//! types work in tests and on the host.
//!
//! | cargo feature | adds |
//! |---|---|
//! | `bytemuck` | `Pod<T>`, which makes any `bytemuck::Pod` type `DeviceData` |
//! | `macros`, on by default | `#[kernel]` and the derives |
//! | `panic-handler`, on by default | on a GPU, a `#[panic_handler]` that ends the kernel with [`Fault::Panic`]; turn it off to supply your own |

#![no_std]
#![cfg_attr(target_arch = "amdgpu", feature(stdarch_amdgpu))]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(asm_experimental_arch, link_llvm_intrinsics, stdarch_nvptx)
)]
#![cfg_attr(
    all(target_arch = "nvptx64", not(llvm_intrinsic_abi)),
    feature(abi_unadjusted)
)]
#![cfg_attr(
    any(target_arch = "amdgpu", target_arch = "nvptx64"),
    feature(allow_internal_unstable, core_float_math, core_intrinsics),
    allow(internal_features)
)]

mod arch;
pub mod atomic;
mod barrier;
mod cache_padded;
pub mod collections;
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
pub mod math;
mod mutex;
mod once;
#[cfg(feature = "bytemuck")]
mod pod;
pub mod raw;
mod rwlock;
pub mod scope;
mod semaphore;
pub mod share;
mod slice;
mod stride;
mod unroll;
pub mod wait;
pub mod wave;
pub mod workgroup;

#[cfg(loom)]
pub use arch::model;
pub use barrier::{Arrival, Barrier, CompletingBarrier};
pub use cache_padded::CachePadded;
pub use condvar::Condvar;
pub use data::DeviceData;
pub use grid_barrier::GridBarrier;
pub use latch::Latch;
pub use lock_table::{LockKey, LockTable};
pub use mailbox::{Fault, clock_ns, stop_requested};
pub use mutex::{MappedMutexGuard, Mutex, MutexGuard, SameLock};
pub use once::{Once, OnceLock};
#[cfg(feature = "bytemuck")]
pub use pod::Pod;
pub use rwlock::RwLock;
pub use semaphore::{BinarySemaphore, Semaphore};
pub use slice::{LockedSlice, SharedSlice, Tile};
pub use wait::deadline::TimedOut;
/// Derives [`DeviceData`](trait@DeviceData) for a `#[repr(C)]` struct whose fields have it, or for
/// an enum without fields. If the type is `Copy`, a kernel can also take it by value.
#[cfg(feature = "macros")]
pub use wavelock_macros::DeviceData;
/// Makes a struct of slices, references and other [parameters](launch::Param) one parameter.
///
/// For `Graph` it also declares `GraphArgs`, which the host passes. That has the same fields, each
/// of the type that the host would pass for it alone. The struct can have one lifetime.
///
/// ```
/// use wavelock::{Param, grid::StrideMut, kernel, launch::{Call, Remote}};
///
/// #[derive(Clone, Copy, Param)]
/// pub struct Graph<'a> {
///     pub starts: &'a [u32],
///     pub edges: &'a [u32],
/// }
///
/// #[kernel]
/// pub fn degrees(graph: Graph<'_>, out: StrideMut<'_, u32>) {
///     for (node, degree) in out {
///         *degree = graph.starts[node + 1] - graph.starts[node];
///     }
/// }
///
/// fn call<'a>(starts: &'a Remote<[u32]>, edges: &'a Remote<[u32]>, out: &'a mut Remote<[u32]>) -> Call<'a> {
///     degrees(GraphArgs { starts, edges }, out)
/// }
/// ```
#[cfg(feature = "macros")]
pub use wavelock_macros::Param;
/// Makes a function a kernel.
///
/// On a GPU the function becomes an entry point. On the host it becomes a function of the same
/// name and parameters that returns a [`Call`](launch::Call) to launch, so arguments that do not
/// match do not compile. [`Param`](launch::Param) lists the types that a kernel can take.
///
/// | in `#[kernel(...)]` | meaning |
/// |---|---|
/// | `name = "..."` | Another name than the function's. Any will do, but no two kernels of a crate and its dependencies can have the same. |
/// | `max_workgroup_size = 256` | The host refuses larger workgroups, and the compiler may give each thread more registers. |
/// | `instances(a<u32>, b<f32>)` | For a generic function: the kernels to make of it, each with its name and its arguments. |
///
/// ```
/// use wavelock::{DeviceData, grid::StrideMut, kernel};
///
/// #[kernel(instances(fill_words<u32>, fill_pairs<[f32; 2]>), max_workgroup_size = 256)]
/// pub fn fill<T: DeviceData + Copy>(value: T, out: StrideMut<'_, T>) {
///     out.for_each(|(_, out)| *out = value);
/// }
/// # let _ = (fill_words, fill_pairs);
/// ```
///
/// # LDS
///
/// Each workgroup gets its own of a parameter that is marked `#[lds]`, zeroed, in LDS. A slice there
/// is `&[T]`, [`Tile<T>`], [`SharedSlice<T>`] or [`LockedSlice<T, N>`].
///
/// | parameter | the host passes |
/// |---|---|
/// | `#[lds] value: &T` | nothing |
/// | `#[lds(len = 256)] slice` | nothing |
/// | `#[lds] slice` | the number of elements, as a `usize` |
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

// The very same macro, or a program with `use wavelock::*` could no longer name `std`'s.
#[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64", doc)))]
pub use arch::std::println;

mod sealed {
    pub trait Sealed {}
}
