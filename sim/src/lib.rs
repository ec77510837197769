//! Runs AMD GPU code objects on the CPU, and reports hangs and races.
//!
//! It executes a kernel's machine code under seeded, hostile but legal schedules, with caches that
//! go stale and stores that arrive late. It knows nothing of the language or the library that the
//! kernel was written with.
//!
//! ```no_run
//! use wavelock_sim::{Arg, Check, CodeObject};
//!
//! let code = CodeObject::open("counter.hsaco")?;
//! let check = Check::new(&code, "count").grid(8).block(64).args([Arg::Zeroed(16)]);
//! for run in check.seeds(0..100) {
//!     run?.assert_clean();
//! }
//! # Ok::<(), wavelock_sim::Error>(())
//! ```
//!
//! [`Check`] suits one kernel with plain arguments. [`Gpu`] gives control of memory, modules and
//! concurrent launches. [`System`] adds streams and several GPUs, for a runtime to build on.
//! The result is a [`Report`] of [findings](Finding) and counts.
//! [`CodeObject`] alone reads and checks a file for any gfx, and [`Bundle`] finds those in a program.
//!
//! Running a kernel needs the LLVM library that comes with `rustc`, for its disassembler.

mod atomics;
mod caches;
mod check;
mod code_object;
mod error;
mod event;
mod gpu;
mod hang;
mod hash;
mod isa;
mod launch;
mod machine;
mod memory;
mod problem;
mod queues;
mod race;
mod render;
mod report;
mod runtime;
mod source;
mod system;
mod target;
mod transfer;

pub use check::{Arg, Check, Run};
pub use code_object::{Bundle, CodeObject, Kernel, Param, ParamKind};
pub use error::Error;
pub use gpu::{Gpu, Module};
pub use launch::{Launch, Options};
pub use report::{Counts, Finding, FindingKind, Frame, Hang, Report, Site, Waiter};
pub use runtime::Output;
pub use system::{Job, Progress, Stream, System};
pub use target::Target;
