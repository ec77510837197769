//! Our side of the benchmark. Every kernel, here and in `peers/`, takes the same arguments.

#![no_std]

#[macro_use]
mod run;
mod mutex;
mod toolbox;
pub mod work;
