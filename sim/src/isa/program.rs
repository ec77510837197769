//! A whole text section, decoded.

use std::fmt;

use super::Effect;
use super::decode::{self, Dialect};
use super::disassembler::{Listing, NoDisassembler};
use super::inst::Inst;
use super::operands::Operands;
use crate::Target;

/// Decoded machine code.
pub(crate) struct Program {
    pub(super) lanes: usize,
    pub(super) insts: Vec<Inst>,
    /// Where each of `insts` came from. An instruction that became two appears twice.
    pub(super) addresses: Vec<u64>,
    pub(super) operands: Vec<Operands>,
    /// How many of `insts` lie in the text, in order of address.
    in_text: usize,
    start: u64,
    listing: Listing,
}

impl Program {
    /// Decodes `text`, which is loaded at `address`, for waves of `lanes` lanes.
    /// Whatever cannot be decoded matters only to a wave that reaches it.
    pub(crate) fn decode(
        text: &[u8],
        address: u64,
        target: Target,
        lanes: usize,
    ) -> Result<Self, NoDisassembler> {
        let dialect = Dialect {
            processor: target.processor(),
            spec: target.spec(),
            lanes,
        };
        let listing = Listing::of(text, target.name(), dialect.llvm_features())?;
        let (mut insts, mut addresses, mut operands) = (Vec::new(), Vec::new(), Vec::new());
        for line in listing.lines() {
            let here = address.wrapping_add(line.bytes.start as u64);
            decode::append(&mut insts, line.text, &text[line.bytes], here, dialect);
            let new = insts[addresses.len()..].iter();
            operands.extend(new.map(|inst| Operands::of(inst, line.text, lanes)));
            addresses.resize(insts.len(), here);
        }
        let in_text = insts.len();
        let mut program = Self {
            lanes,
            insts,
            addresses,
            operands,
            in_text,
            start: address,
            listing,
        };
        let last = program.addresses.last().copied().unwrap_or(address);
        program.add_wild_jump(last, address.wrapping_add(text.len() as u64));
        program.link();
        Ok(program)
    }

    /// The disassembly of the instruction at `address`; empty if there is none.
    pub(crate) fn text(&self, address: u64) -> &str {
        self.listing.text_at(address.wrapping_sub(self.start))
    }

    /// Why the instruction at `address` gave [`Effect::Unsupported`]: a sentence that names it.
    pub(crate) fn refusal(&self, address: u64) -> String {
        let text = self.text(address);
        let is_any = |kinds: &[&str]| kinds.iter().any(|kind| text.starts_with(kind));
        if text.is_empty() {
            "these bytes are not an instruction of this target; the code object may be damaged"
                .into()
        } else if is_any(&["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"]) {
            format!("`{text}` is a matrix instruction, and those are out of the simulator's scope")
        } else if is_any(&["image_"]) {
            format!("`{text}` is an image instruction, and those are out of the simulator's scope")
        } else {
            format!("the simulator does not implement `{text}`")
        }
    }

    /// Whether the instruction with this index is one of the `ds_` family.
    pub(super) fn uses_lds_unit(&self, index: usize) -> bool {
        self.operands[index].uses_lds_unit
    }

    /// The instructions around the one with this index, as far as the nearest branches.
    pub(super) fn straight_line(&self, index: usize) -> impl Iterator<Item = &Inst> {
        let goes_on = |inst: &&Inst| {
            !matches!(
                inst,
                Inst::Branch { .. } | Inst::Jump { .. } | Inst::Stop(Effect::End)
            )
        };
        let (before, after) = self.insts.split_at(index);
        let before = before.iter().rev().take_while(goes_on);
        before.chain(after.iter().take_while(goes_on))
    }

    pub(super) fn index_of(&self, address: u64) -> Option<usize> {
        let in_text = &self.addresses[..self.in_text];
        let index = in_text.partition_point(|&earlier| earlier < address);
        (in_text.get(index) == Some(&address)).then_some(index)
    }

    /// Turns the target of each branch from an address into an index.
    fn link(&mut self) {
        for index in 0..self.in_text {
            if let Inst::Branch { condition, target } = self.insts[index] {
                let found = self.index_of(target);
                let target =
                    found.unwrap_or_else(|| self.add_wild_jump(self.addresses[index], target));
                self.insts[index] = Inst::Branch {
                    condition,
                    target: target as u64,
                };
            }
        }
    }

    /// Appends an instruction that reports a jump to nowhere, and returns its index.
    fn add_wild_jump(&mut self, from: u64, to: u64) -> usize {
        self.insts.push(Inst::Stop(Effect::WildJump(to)));
        self.addresses.push(from);
        self.operands.push(Operands::default());
        self.insts.len() - 1
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({} instructions)", self.in_text)
    }
}
