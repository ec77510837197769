//! What holds on every back end. `WAVELOCK_BACKEND` chooses the one to test.

mod buffers;
mod checks;
mod launching;
mod memory;
mod names;
mod params;
mod slices;
mod stack;
mod stopping;
mod types;
