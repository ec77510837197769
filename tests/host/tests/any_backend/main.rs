//! What holds on every back end. `WAVELOCK_BACKEND` chooses the one to test.

mod buffers;
mod checks;
mod launching;
mod memory;
mod names;
mod panics;
mod params;
mod printing;
mod slices;
mod stack;
mod stopping;
mod types;
