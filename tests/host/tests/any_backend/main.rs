//! What holds on every back end. `WAVELOCK_BACKEND` chooses the one to test.

mod buffers;
mod checks;
mod collections;
mod foreign;
mod gpus;
mod launching;
mod memory;
mod modules;
mod names;
mod panics;
mod params;
mod printing;
mod slices;
mod stack;
mod stopping;
mod streams;
mod types;
