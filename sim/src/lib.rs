//! wavelock-sim

mod isa;
