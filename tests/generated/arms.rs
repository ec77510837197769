//! Random nests of `if`s that each yield a value. Some values take no instruction and some conditions
//! give two ways into an arm, which is what LLVM 22's `StructurizeCFG` gets wrong.

use std::fmt::{self, Display};
use std::mem;

use fastrand::Rng;

pub(crate) const PRELUDE: &str = "#![no_std]\n#![allow(unused)]\n\
    use wavelock::{atomic::{Atomic, Ordering::Relaxed}, grid, kernel};\n";

/// An expression of a thread's `word`, which may change its `state`.
pub(crate) enum Value {
    Constant(u32),
    LowHalf,
    Swap(u32),
    AfterStore(u32, Box<Self>),
    If(Condition, Box<Self>, Box<Self>),
}

/// A bit of the word's high half, alone or with the parity of a `fetch_add`.
pub(crate) enum Condition {
    Bit(u32),
    Or(u32),
    And(u32),
}

impl Value {
    pub(crate) fn random(rng: &mut Rng, ifs: u32) -> Self {
        let value = match (ifs, rng.u8(..4)) {
            (0, 0) => Self::Constant(rng.u32(..100)),
            (0, 1) => Self::Swap(rng.u32(..100)),
            (0, _) => Self::LowHalf,
            (_, kind) => {
                let (bit, first) = (rng.u32(32..64), rng.u32(..ifs));
                let condition = match kind {
                    0 => Condition::Or(bit),
                    1 => Condition::And(bit),
                    _ => Condition::Bit(bit),
                };
                let [a, b] = [first, ifs - 1 - first].map(|ifs| Self::random(rng, ifs));
                Self::If(condition, a.into(), b.into())
            }
        };
        match rng.bool() {
            true => Self::AfterStore(rng.u32(..100), value.into()),
            false => value,
        }
    }

    pub(crate) fn evaluate(&self, word: u64, state: &mut u32) -> u32 {
        match self {
            Self::Constant(n) => *n,
            Self::LowHalf => word as u32,
            Self::Swap(n) => mem::replace(state, *n),
            Self::AfterStore(n, value) => {
                *state = *n;
                value.evaluate(word, state)
            }
            Self::If(condition, a, b) => {
                let is_set = |bit: &u32| word >> bit & 1 == 1;
                let mut was_odd = || mem::replace(state, *state + 1) % 2 == 1;
                let holds = match condition {
                    Condition::Bit(bit) => is_set(bit),
                    Condition::Or(bit) => is_set(bit) || was_odd(),
                    Condition::And(bit) => is_set(bit) && was_odd(),
                };
                if holds { a } else { b }.evaluate(word, state)
            }
        }
    }

    /// The source of a kernel in which each thread stores this value.
    pub(crate) fn kernel(&self, name: &str) -> String {
        format!(
            "#[kernel]\nfn {name}(words: &[u64], states: &[Atomic<u32>], results: &[Atomic<u32>]) {{\n\
             let thread = grid::thread_index();\n\
             let (word, state) = (words[thread], &states[thread]);\n\
             results[thread].store({self}, Relaxed);\n}}\n"
        )
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(n) => write!(f, "{n}"),
            Self::LowHalf => write!(f, "word as u32"),
            Self::Swap(n) => write!(f, "state.swap({n}, Relaxed)"),
            Self::AfterStore(n, value) => write!(f, "{{ state.store({n}, Relaxed); {value} }}"),
            Self::If(condition, a, b) => write!(f, "if {condition} {{ {a} }} else {{ {b} }}"),
        }
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WAS_ODD: &str = "state.fetch_add(1, Relaxed) % 2 == 1";
        match self {
            Self::Bit(bit) => write!(f, "word >> {bit} & 1 == 1"),
            Self::Or(bit) => write!(f, "word >> {bit} & 1 == 1 || {WAS_ODD}"),
            Self::And(bit) => write!(f, "word >> {bit} & 1 == 1 && {WAS_ODD}"),
        }
    }
}
