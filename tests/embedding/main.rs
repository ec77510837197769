//! Uses wavelock as other projects do: from outside the checkout, on stable Rust.

mod build_script;
#[path = "../checker/harness/clang.rs"]
#[allow(dead_code)] // The checker's own sources are not needed here.
mod clang;
mod cpp_mutex;
mod debugging;
mod distribution;
mod gpu_kernel;
mod lifetimes;
mod other_hosts;
mod page;
mod plain_cargo;
mod project;
mod rocm;
mod toolchains;
