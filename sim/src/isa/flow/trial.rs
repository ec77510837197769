//! Which bytes of a result depend on bytes that were never written, found by trying other values.
//!
//! Compilers load a structure whole, padding and all, and then shift, mask and add to its fields.

use super::Flow;
use crate::isa::inst::{Origin, VectorDest, VectorOp};
use crate::isa::operands::Rule;
use crate::isa::{MAX_LANES, Wave, lanes_of};

/// What is tried in the place of each byte that was never written.
const FILLS: [u8; 4] = [0x00, 0xff, 0x01, 0x7e];

/// What the bytes that were never written do to one vector operation.
#[derive(Default)]
pub(super) struct Trial {
    /// The lanes that were tried. In any other, such bytes spoil the whole result.
    lanes: u64,
    /// For each byte of the result, and for its flag, the lanes in which it changed.
    bytes: [u64; 8],
    flag: u64,
    /// The bits of the result that no lane's garbage can change.
    defined_bits: u64,
}

impl Trial {
    /// `lanes` are those in which a source has such bytes.
    #[cold]
    pub(super) fn of(
        flow: &Flow,
        wave: &Wave,
        op: &VectorOp,
        rule: Rule,
        lanes: u64,
    ) -> Option<Box<Self>> {
        let mut columns = [[0; MAX_LANES]; 4];
        // For each source and each of its bytes, the lanes in which it was never written.
        let mut unwritten = [[0; 8]; 4];
        let mut defined_bits = [0_u64; 4];
        for (index, source) in op.sources.iter().enumerate() {
            let is_vector = matches!(source.origin, Origin::Vgpr(_) | Origin::VgprPair(_));
            for (word, register) in source.origin.registers(wave.lanes > 32).enumerate() {
                let bytes = flow.get(register).map_or([0; 4], |it| it.unwritten);
                if bytes != [0; 4] && (!is_vector || op.route.is_some())
                    || wave.index(op, index) != 0
                {
                    return None;
                }
                unwritten[index][4 * word..][..4].copy_from_slice(&bytes);
                let defined = flow.get(register).map_or(0, |it| it.defined_bits);
                defined_bits[index] |= u64::from(defined) << (32 * word);
            }
            wave.gather(source.origin, 0, 0..wave.lanes, &mut columns[index]);
        }
        // Arithmetic on a whole word of garbage counts, even if this run multiplies it by zero.
        let whole = |bytes: &[u64; 8]| bytes[..4].iter().fold(u64::MAX, |all, it| all & it);
        let spoilt = unwritten.iter().fold(0, |any, bytes| any | whole(bytes));
        let mut trial = Box::new(Self {
            lanes: if rule == Rule::Arithmetic {
                lanes & !spoilt
            } else {
                lanes
            },
            // A few trials show where each bit of a shift or a mask goes, but not where a carry does.
            defined_bits: if rule == Rule::Arithmetic {
                0
            } else {
                u64::MAX
            },
            ..Self::default()
        });
        for lane in lanes_of(trial.lanes) {
            let [zeros, ones, others @ ..] = FILLS.map(|fill| -> [u64; 4] {
                std::array::from_fn(|index| {
                    let mut bytes = columns[index][lane].to_le_bytes();
                    for (byte, lanes) in bytes.iter_mut().zip(unwritten[index]) {
                        *byte = if lanes >> lane & 1 == 0 { *byte } else { fill };
                    }
                    let kept = defined_bits[index];
                    let value = u64::from_le_bytes(bytes) & !kept | columns[index][lane] & kept;
                    let modifier = op.sources.get(index).and_then(|it| it.modifier);
                    modifier.map_or(value, |modifier| modifier.apply(value))
                })
            });
            // A test for equality changes only if the garbage happens to match the other source.
            let matching = |own: usize| zeros[own] | (zeros[own] ^ ones[own]) & zeros[1 - own];
            let equal = [matching(0), matching(1), zeros[2], zeros[3]];
            let eval = |[a, b, c, d]: [u64; 4]| (op.eval)(a, b, c, d);
            let (first, first_flag) = eval(zeros);
            for (result, flag) in [ones, equal].into_iter().chain(others).map(eval) {
                let changed = match op.dest {
                    Some(VectorDest::Part(_, field, _)) => {
                        (result ^ first) << field.at & field.mask()
                    }
                    _ => result ^ first,
                };
                for (lanes, byte) in trial.bytes.iter_mut().zip(changed.to_le_bytes()) {
                    *lanes |= u64::from(byte != 0) << lane;
                }
                trial.defined_bits &= !changed;
                trial.flag |= u64::from(flag != first_flag) << lane;
            }
        }
        Some(trial)
    }

    /// What is left of `unwritten` in this word of the result.
    pub(super) fn in_word(&self, word: usize, unwritten: [u64; 4]) -> [u64; 4] {
        std::array::from_fn(|byte| unwritten[byte] & (!self.lanes | self.bytes[4 * word + byte]))
    }

    pub(super) fn defined_bits(&self, word: usize) -> u32 {
        (self.defined_bits >> (32 * word)) as u32
    }

    /// What is left of `unwritten` in the flag.
    pub(super) fn in_flag(&self, unwritten: [u64; 4]) -> [u64; 4] {
        unwritten.map(|lanes| lanes & (!self.lanes | self.flag))
    }
}
