//! What wavelock's crates know about GPUs: the table of AMD [`Processor`]s, the [`Name`]s of
//! targets, and which GPUs are [`present`] in this machine.
//!
//! This crate is internal, and any release may change it. Programs use `wavelock_build::Target` and
//! `wavelock_sim::Target`.

mod bundle;
mod limits;
mod machine;
mod name;
mod processor;

pub use self::bundle::{bundle, follows_simulator_copy, is_cut_bundle, unbundle};
pub use limits::Limits;
pub use machine::{VARIABLES, present, rocm_root};
pub use name::{BadName, Name, normalize, processor_name, runs_on};
pub use processor::{Architecture, Processor};
