//! The instruction set: decodes machine code, and runs a wave up to its next effect on the machine.

#![allow(dead_code, unused_imports, unused_variables)]

mod atomic;
mod effect;

pub(crate) use atomic::Atomic;
pub(crate) use effect::*;

pub(crate) const MAX_LANES: usize = 64;

/// The numbers of the lanes in `mask`, lowest first.
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % MAX_LANES)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// LLVM's disassembler could not be loaded. The message names the cause and the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NoDisassembler(String);

/// Decoded machine code. `Send + Sync`.
#[derive(Debug)]
pub(crate) struct Program;

impl Program {
    /// Decodes `text`, which is loaded at `address`, for a processor such as `gfx942` with waves of
    /// `lanes` lanes. Whatever cannot be decoded matters only to a wave that reaches it.
    pub(crate) fn decode(
        text: &[u8],
        address: u64,
        gfx: &str,
        lanes: usize,
    ) -> Result<Self, NoDisassembler> {
        Ok(Self)
    }

    /// The disassembly of the instruction at `address`; empty if there is none.
    pub(crate) fn text(&self, address: u64) -> &str {
        ""
    }

    /// Why the instruction at `address` gave [`Effect::Unsupported`]: a sentence that names it.
    pub(crate) fn refusal(&self, address: u64) -> String {
        String::new()
    }

    /// The address of every instruction that would be refused.
    pub(crate) fn unsupported(&self) -> impl Iterator<Item = u64> {
        std::iter::empty()
    }
}

/// The registers of one wave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Wave;

impl Wave {
    /// A wave about to run the instruction at `entry`, with every register zero. `vgprs` is the
    /// kernel's count, AGPRs included; it is only a hint, as the register file grows on demand.
    pub(crate) fn new(program: &Program, entry: u64, vgprs: usize, exec: u64) -> Self {
        Self
    }

    pub(crate) fn set_sgpr(&mut self, index: usize, value: u32) {}
    pub(crate) fn set_ttmp(&mut self, index: usize, value: u32) {}
    pub(crate) fn set_vgpr(&mut self, index: usize, lane: usize, value: u32) {}

    pub(crate) fn exec(&self) -> u64 {
        0
    }

    /// The address of the instruction that caused the last effect; after [`Effect::Preempted`],
    /// of the next one to run.
    pub(crate) fn stopped_at(&self) -> u64 {
        0
    }

    /// A hash of every register and the program counter.
    pub(crate) fn fingerprint(&self) -> u64 {
        0
    }

    /// Runs until the machine must act, taking one from `budget` for each instruction. An effect
    /// that has a `complete` method needs it called before the next run.
    pub(crate) fn run(
        &mut self,
        program: &Program,
        budget: &mut u32,
        access: &mut Access,
    ) -> Effect {
        Effect::End
    }

    /// Takes the results of [`Effect::Memory`] from `access`, if it has any.
    pub(crate) fn complete(&mut self, program: &Program, access: &Access) {}
    pub(crate) fn complete_scalar_load(&mut self, program: &Program, bytes: &[u8]) {}
    pub(crate) fn complete_clock(&mut self, program: &Program, time: u64) {}
}
