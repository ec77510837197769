//! Folds the text of each generation's instructions into [`Inst`].
//!
//! Everything here returns `None` for what it does not understand, down to a single modifier, and
//! the instruction is then refused by name if a wave reaches it.

mod control;
mod lanes;
mod memory;
mod operand;
mod scalar;
mod syntax;
mod vector;

use std::ffi::CStr;

use super::Effect;
use super::inst::Inst;
use crate::target::Spec;
use syntax::{Modifiers, Operand, Statement};

/// What the text of an instruction leaves unsaid about the processor.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) processor: &'static wavelock_gfx::Processor,
    pub(super) spec: &'static Spec,
    pub(super) lanes: usize,
}

impl Dialect {
    pub(super) fn llvm_features(self) -> &'static CStr {
        // Only with `real-true16` does LLVM print which half of a register an operand is.
        match (self.spec.true16, self.lanes) {
            (false, 32) => c"+wavefrontsize32",
            (false, _) => c"+wavefrontsize64",
            (true, 32) => c"+wavefrontsize32,+real-true16",
            (true, _) => c"+wavefrontsize64,+real-true16",
        }
    }
}

/// One instruction on its way from text to [`Inst`].
struct Decoder<'a> {
    dialect: Dialect,
    /// The low 16 bits of the encoding, where immediates lie that LLVM prints in elaborate ways.
    immediate: u16,
    next_address: u64,
    operands: Vec<Operand>,
    modifiers: Modifiers<'a>,
}

impl Decoder<'_> {
    /// The operands, if there are exactly `N`.
    fn operands<const N: usize>(&self) -> Option<[Operand; N]> {
        self.operands.as_slice().try_into().ok()
    }
}

/// Appends what the instruction at `address` becomes: one [`Inst`], or two for a double access.
pub(super) fn append(
    insts: &mut Vec<Inst>,
    text: &str,
    bytes: &[u8],
    address: u64,
    dialect: Dialect,
) {
    let next_address = address.wrapping_add(bytes.len() as u64);
    let immediate = bytes
        .first_chunk()
        .map_or(0, |&low| u16::from_le_bytes(low));
    let decode = |text| {
        let Statement {
            mnemonic,
            operands,
            modifiers,
        } = Statement::parse(text)?;
        let mut decoder = Decoder {
            dialect,
            immediate,
            next_address,
            operands,
            modifiers,
        };
        let decoded = decoder.decode(mnemonic)?;
        decoder.modifiers.all_understood().then_some(decoded)
    };
    let decoded = match text.split_once("::") {
        None => decode(text),
        Some((first, second)) => match (decode(first), decode(second)) {
            (Some((Inst::Vector(first), _)), Some((Inst::Vector(second), _))) => {
                Some((Inst::VectorPair(Box::new([*first, *second])), None))
            }
            _ => None,
        },
    };
    let (first, second) = decoded.unwrap_or((Inst::Stop(Effect::Unsupported), None));
    insts.push(first);
    insts.extend(second);
}

impl Decoder<'_> {
    fn decode(&mut self, mnemonic: &str) -> Option<(Inst, Option<Inst>)> {
        let (unit, name) = mnemonic.split_once('_')?;
        let inst = match unit {
            _ if let Some(op) = memory::cache_op(mnemonic) => {
                Inst::Stop(Effect::Cache(op, self.cache_bits()?))
            }
            "s" if let Some(width) = name.strip_prefix("load_") => self.scalar_load(width)?,
            "s" => self.control(name).or_else(|| self.scalar(name))?,
            "v" => self.vector(name)?,
            "ds" if name.contains("permute") || name.contains("swizzle") => {
                self.across_lanes(name)?
            }
            "ds" if name == "gws_barrier" && self.modifiers.flag("gds") => {
                Inst::Stop(Effect::GridBarrier)
            }
            "ds" => return self.lds(name),
            _ => self.vector_memory(unit, name)?,
        };
        Some((inst, None))
    }
}
