//! Runs AMD GPU code objects on the CPU, and reports hangs and races.

mod caches;
mod check;
mod code_object;
mod error;
mod gpu;
mod hash;
mod isa;
mod launch;
mod machine;
mod memory;
mod race;
mod report;
mod target;

pub use check::{Arg, Check, Run};
pub use code_object::{CodeObject, Kernel, Param, ParamKind};
pub use error::Error;
pub use gpu::{Gpu, Module};
pub use launch::{Launch, Options};
pub use report::{Counts, Finding, FindingKind, Hang, Report, Site};
pub use target::Target;
