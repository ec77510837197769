//! Compiles a crate of GPU kernels to AMD code objects, or to PTX, from stable Rust.
//!
//! A kernel crate is an ordinary `no_std` library. This build script compiles the one in the folder
//! `kernels`, and leaves the code where `wavelock_host::kernels!()` finds it:
//!
//! ```no_run
//! wavelock_build::Kernels::new("kernels").embed();
//! ```
//!
//! Device code needs a second compiler beside the one that builds the program: see [`Toolchain`].
//! This crate finds it, and never downloads one.
//!
//! | variable | meaning |
//! |---|---|
//! | `WAVELOCK_GFX` | the [`Target`]s that [`Kernels::embed`] builds, separated by commas |
//! | `WAVELOCK_TOOLCHAIN` | the sysroot of the compiler for device code |
//! | `HIP_PATH`, `ROCM_PATH` | where ROCm is, if not in `/opt/rocm`: see [`link_rocm`] |
//! | `XDG_CACHE_HOME` | where `wavelock/`, with `core` compiled for each target, is kept |

mod cargo;
mod debug;
mod embed;
mod error;
mod files;
mod flags;
mod inputs;
mod installation;
mod kernels;
mod link;
mod passes;
mod rocm;
mod sysroot;
mod target;
mod toolchain;

pub use error::Error;
pub use kernels::Kernels;
pub use rocm::link_rocm;
pub use target::Target;
pub use toolchain::Toolchain;
