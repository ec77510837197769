//! Runs the HIP programs in `programs/` under `wavelock-check`. `cargo xtask test check` runs this.

mod api;
mod command;
mod findings;
mod program;
mod rocprim;
mod verdict;
