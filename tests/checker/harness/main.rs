//! The simulator finds the bugs that real kernels have had, and nothing in correct ones.

mod cases;
mod clang;
mod mutants;
mod reports;
mod runtime;
mod rustc;
