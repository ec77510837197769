//! The instruction set: decodes machine code, and runs a wave up to its next effect on the machine.
//!
//! Code passes through the modules in this order: `disassembler` turns bytes into text, `decode`
//! folds the text into the few forms of `inst`, with meanings from `alu`, and `execute` applies
//! them to a [`Wave`]. Memory, time and other waves are the machine's, reached through [`Effect`].
//! Beside `execute`, `flow` follows loaded values through the registers that `operands` lists.

mod alu;
mod atomic;
mod counters;
mod decode;
mod disassembler;
mod effect;
mod execute;
mod flow;
mod idioms;
mod inst;
mod operands;
mod program;
mod wave;

pub(crate) use atomic::Atomic;
pub(crate) use counters::{Counter, Counters};
pub(crate) use effect::*;
pub(crate) use flow::{Flow, Loaded, Misuse, MisuseKind, Stored, Unwritten, UnwrittenBytes, Usage};
pub(crate) use program::Program;
pub(crate) use wave::Wave;

pub(crate) const MAX_LANES: usize = 64;

/// The numbers of the lanes in `mask`, lowest first.
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % MAX_LANES)?;
        mask &= mask - 1;
        Some(lane)
    })
}

#[cfg(test)]
mod tests;
