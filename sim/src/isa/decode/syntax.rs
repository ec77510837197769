//! Splits a line of disassembly into its mnemonic, operands and modifiers.

use crate::isa::inst::{AGPR, EXEC, FLAT_SCRATCH, M0, Sgpr, TTMP, VCC, Vgpr, XNACK_MASK};
use crate::isa::{LDS_APERTURE, SCRATCH_APERTURE};

pub(super) struct Statement<'a> {
    pub(super) mnemonic: &'a str,
    pub(super) operands: Vec<Operand>,
    pub(super) modifiers: Modifiers<'a>,
}

impl<'a> Statement<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let mut depth = 0;
        let is_separator = |c| {
            match c {
                '(' | '[' => depth += 1,
                ')' | ']' => depth -= 1,
                _ => {}
            }
            depth == 0 && matches!(c, ' ' | ',')
        };
        let mut words = text.split(is_separator).filter(|word| !word.is_empty());
        let mnemonic = words.next()?;
        let (mut operands, mut modifiers) = (Vec::new(), Vec::new());
        for word in words {
            match Operand::parse(word) {
                Some(operand) => operands.push(operand),
                None => modifiers.push(match word.split_once([':', '(']) {
                    Some((name, value)) => (name, value.strip_suffix(')').unwrap_or(value)),
                    None => (word, ""),
                }),
            }
        }
        Some(Self {
            mnemonic,
            operands,
            modifiers: Modifiers(modifiers),
        })
    }
}

/// Words such as `glc`, `offset:8` and `vmcnt(0)`. Asking for one removes it, so that an
/// instruction is refused if it has one that nothing understood.
pub(super) struct Modifiers<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Modifiers<'a> {
    pub(super) fn take(&mut self, name: &str) -> Option<&'a str> {
        let index = self.0.iter().position(|modifier| modifier.0 == name)?;
        Some(self.0.swap_remove(index).1)
    }

    pub(super) fn flag(&mut self, name: &str) -> bool {
        self.take(name).is_some()
    }

    pub(super) fn number(&mut self, name: &str) -> Option<i64> {
        self.take(name).and_then(integer)
    }

    pub(super) fn list(&mut self, name: &str) -> Option<Vec<u8>> {
        let items = self.take(name)?.strip_prefix('[')?.strip_suffix(']')?;
        items.split(',').map(|item| item.parse().ok()).collect()
    }

    /// A list with a bit for each operand; those that it leaves out are `default`.
    pub(super) fn bits(&mut self, name: &str, default: bool) -> [bool; 4] {
        let list = self.list(name).unwrap_or_default();
        std::array::from_fn(|operand| list.get(operand).map_or(default, |&bit| bit != 0))
    }

    pub(super) fn ignore_all(&mut self) {
        self.0.clear();
    }

    pub(super) fn all_understood(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Atom {
    /// The first register of a range, and likewise for `Vgpr`.
    Sgpr(Sgpr),
    Vgpr(Vgpr),
    /// An inline constant, which is printed in decimal.
    Integer(i64),
    /// Bits that follow the instruction, which are printed in hexadecimal.
    Literal(u64),
    Float(f64),
    Scc,
    /// `null` or `off`.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Operand {
    pub(super) atom: Atom,
    pub(super) negated: bool,
    pub(super) absolute: bool,
    pub(super) sign_extended: bool,
    /// The upper half of a register, as in `v1.h`.
    pub(super) high: bool,
}

impl From<Atom> for Operand {
    fn from(atom: Atom) -> Self {
        Self {
            atom,
            negated: false,
            absolute: false,
            sign_extended: false,
            high: false,
        }
    }
}

impl Operand {
    fn parse(word: &str) -> Option<Self> {
        let between =
            |open: &str, close: &str| Self::parse(word.strip_prefix(open)?.strip_suffix(close)?);
        Atom::parse(word)
            .map(Self::from)
            .or_else(|| {
                Some(Self {
                    negated: true,
                    ..between("-", "").or_else(|| between("neg(", ")"))?
                })
            })
            .or_else(|| {
                Some(Self {
                    absolute: true,
                    ..between("|", "|")?
                })
            })
            .or_else(|| {
                Some(Self {
                    sign_extended: true,
                    ..between("sext(", ")")?
                })
            })
            .or_else(|| {
                Some(Self {
                    high: true,
                    ..between("", ".h")?
                })
            })
            .or_else(|| between("", ".l"))
            .or_else(|| between("lit(", ")"))
    }
}

impl Atom {
    fn parse(word: &str) -> Option<Self> {
        let aperture_end = i64::from(u32::MAX);
        Some(match word {
            "vcc" | "vcc_lo" => Self::Sgpr(VCC),
            "vcc_hi" => Self::Sgpr(VCC + 1),
            "exec" | "exec_lo" => Self::Sgpr(EXEC),
            "exec_hi" => Self::Sgpr(EXEC + 1),
            "flat_scratch" | "flat_scratch_lo" => Self::Sgpr(FLAT_SCRATCH),
            "flat_scratch_hi" => Self::Sgpr(FLAT_SCRATCH + 1),
            "xnack_mask" | "xnack_mask_lo" => Self::Sgpr(XNACK_MASK),
            "xnack_mask_hi" => Self::Sgpr(XNACK_MASK + 1),
            "m0" => Self::Sgpr(M0),
            "src_scc" => Self::Scc,
            "null" | "off" => Self::Nothing,
            "src_shared_base" => Self::Integer(LDS_APERTURE as i64),
            "src_shared_limit" => Self::Integer(LDS_APERTURE as i64 + aperture_end),
            "src_private_base" => Self::Integer(SCRATCH_APERTURE as i64),
            "src_private_limit" => Self::Integer(SCRATCH_APERTURE as i64 + aperture_end),
            _ if word.starts_with(char::is_alphabetic) => return Self::register(word),
            _ if word.starts_with("0x") => Self::Literal(integer(word)? as u64),
            _ if word.contains('.') => Self::Float(word.parse().ok()?),
            _ => Self::Integer(integer(word)?),
        })
    }

    fn register(word: &str) -> Option<Self> {
        let (file, numbers) = word.split_at(word.find(|c: char| !c.is_alphabetic())?);
        let first = match numbers.strip_prefix('[') {
            Some(range) => range.strip_suffix(']')?.split_once(':')?.0,
            None => numbers,
        };
        let first: u8 = first.parse().ok()?;
        match file {
            "s" if first < VCC => Some(Self::Sgpr(first)),
            "ttmp" if first < M0 - TTMP => Some(Self::Sgpr(TTMP + first)),
            "v" => Some(Self::Vgpr(first.into())),
            "a" => Some(Self::Vgpr(AGPR + Vgpr::from(first))),
            _ => None,
        }
    }
}

pub(super) fn integer(word: &str) -> Option<i64> {
    if let Some(magnitude) = word.strip_prefix('-') {
        return integer(magnitude).map(i64::wrapping_neg);
    }
    let (digits, radix) = word
        .strip_prefix("0x")
        .map_or((word, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix)
        .ok()
        .map(|bits| bits as i64)
}
