//! The kernels of the contention suite. Each module has a namesake in `tests/src/cases` that
//! launches its kernels and checks what they did, and depends on no other module but `lock`.

#![no_std]

#[macro_use]
mod lock;
pub use lock::{InWorkgroup, Lock};

pub mod counting;
