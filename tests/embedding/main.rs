//! Uses wavelock as other projects do: from outside the checkout, on stable Rust.

mod build_script;
mod debugging;
mod distribution;
mod lifetimes;
mod plain_cargo;
mod project;
mod rocm;
mod toolchains;
