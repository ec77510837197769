//! Loads, stores, atomics and cache control.

use super::Decoder;
use super::syntax::{Atom, Operand};
use crate::isa::alu::Type;
use crate::isa::inst::{Address, Field, Inst, MemoryOp, Origin, Scalar, VCC};
use crate::isa::{AccessKind, Atomic, CacheBits, CacheOp, Space};

pub(super) fn cache_op(mnemonic: &str) -> Option<CacheOp> {
    Some(match mnemonic {
        "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "buffer_gl0_inv" => CacheOp::InvalidateFirstLevel,
        "buffer_gl1_inv" => CacheOp::InvalidateGl1,
        "buffer_invl2" => CacheOp::InvalidateL2,
        "buffer_inv" | "global_inv" => CacheOp::Invalidate,
        "buffer_wbl2" | "global_wb" => CacheOp::WriteBack,
        "global_wbinv" => CacheOp::WriteBackInvalidate,
        "s_dcache_inv" | "s_dcache_inv_vol" => CacheOp::InvalidateScalar,
        _ => return None,
    })
}

/// What the name of a load or store says about its value.
#[derive(Clone, Copy)]
struct Width {
    size: u8,
    signed: bool,
    part: Field,
}

impl Width {
    /// From the end of a mnemonic, such as `dwordx2`, `sbyte_d16_hi` or `d16_hi_i8`.
    fn parse(name: &str) -> Option<Self> {
        let (mut part, mut found) = (Field::WORD, None);
        for word in name.split('_') {
            match word {
                "d16" => part = Field::half(false),
                "hi" => part = Field::half(true),
                _ if found.is_none() => found = Some(word),
                _ => return None,
            }
        }
        let word = found?;
        let size = match word {
            "byte" | "ubyte" | "sbyte" => 1,
            "short" | "ushort" | "sshort" => 2,
            "dword" => 4,
            _ if let Some(count) = word.strip_prefix("dwordx") => 4 * count.parse::<u8>().ok()?,
            _ => {
                (word
                    .strip_prefix(['b', 'u', 'i', 'f'])?
                    .parse::<u16>()
                    .ok()?
                    / 8) as u8
            }
        };
        Some(Self {
            size,
            signed: word.starts_with('i') || matches!(word, "sbyte" | "sshort"),
            part,
        })
    }

    fn words(self) -> usize {
        usize::from(self.size).div_ceil(4)
    }
}

/// The operation and size of an atomic, from a name such as `umax_x2`, `max_u64` or `max_rtn_u64`.
fn atomic(name: &str) -> Option<(Atomic, Width)> {
    let name = name.replace("_rtn", "").replace("_num", "");
    let (stem, ty) = match name.rsplit_once('_') {
        Some((stem, "x2")) => (stem, "b64"),
        Some(typed) => typed,
        None => (name.as_str(), "b32"),
    };
    let op = match (stem, ty.chars().next()?) {
        ("pk_add", _) if ty == "f16" => return Some((Atomic::AddHalves, Width::parse("b32")?)),
        ("add", 'f') => Atomic::AddFloat,
        ("min", 'f') | ("fmin", _) => Atomic::MinFloat,
        ("max", 'f') | ("fmax", _) => Atomic::MaxFloat,
        (_, 'f') => return None,
        ("min", 'i') | ("smin", _) => Atomic::MinSigned,
        ("max", 'i') | ("smax", _) => Atomic::MaxSigned,
        ("min" | "umin", _) => Atomic::MinUnsigned,
        ("max" | "umax", _) => Atomic::MaxUnsigned,
        ("swap" | "wrxchg" | "storexchg", _) => Atomic::Swap,
        ("cmpswap" | "cmpst" | "cmpstore", _) => Atomic::CompareSwap,
        ("add", _) => Atomic::Add,
        ("sub", _) => Atomic::Sub,
        ("rsub", _) => Atomic::SubReversed,
        ("csub" | "sub_clamp", _) => Atomic::SubClamp,
        ("cond_sub", _) => Atomic::SubIfEnough,
        ("and", _) => Atomic::And,
        ("or", _) => Atomic::Or,
        ("xor", _) => Atomic::Xor,
        ("inc", _) => Atomic::Increment,
        ("dec", _) => Atomic::Decrement,
        _ => return None,
    };
    Some((op, Width::parse(ty)?))
}

impl Decoder<'_> {
    pub(super) fn cache_bits(&mut self) -> Option<CacheBits> {
        let modifiers = &mut self.modifiers;
        let scope = match modifiers.take("scope") {
            None | Some("SCOPE_CU") => 0,
            Some("SCOPE_SE") => 1,
            Some("SCOPE_DEV") => 2,
            Some("SCOPE_SYS") => 3,
            Some(_) => return None,
        };
        // gfx12's temporal hints change how long a line stays, and not who sees it.
        modifiers.take("th");
        modifiers.take("nv");
        let [glc, slc, dlc, sc0, sc1, nt] =
            ["glc", "slc", "dlc", "sc0", "sc1", "nt"].map(|bit| modifiers.flag(bit));
        Some(CacheBits {
            glc,
            slc,
            dlc,
            sc0,
            sc1,
            nt,
            scope,
        })
    }

    pub(super) fn scalar_load(&mut self, width: &str) -> Option<Inst> {
        let Width { size, signed, .. } = Width::parse(width)?;
        let [to, base, last] = self.operands()?;
        let (index, offset) = match last.atom {
            Atom::Integer(offset) => (Scalar::ZERO, offset),
            Atom::Literal(offset) => (Scalar::ZERO, offset as i64),
            _ => (last.scalar(Type::Int32)?, self.offset("offset")),
        };
        let (to, base) = (
            to.scalar_dest(Type::Int32)?.sgpr,
            base.scalar(Type::Unsigned64)?,
        );
        Some(Inst::ScalarLoad {
            to,
            address: [base, index],
            offset,
            size,
            signed,
            bits: self.cache_bits()?,
        })
    }

    /// The `global`, `flat`, `scratch` and `buffer` instructions.
    pub(super) fn vector_memory(&mut self, unit: &str, name: &str) -> Option<Inst> {
        let hint_returns = self
            .modifiers
            .take("th")
            .is_some_and(|hint| hint.contains("RETURN"));
        let mut bits = self.cache_bits()?;
        let (kind, width) = match name.split_once('_')? {
            ("load", width) => (AccessKind::Load, Width::parse(width)?),
            ("store", width) => (AccessKind::Store, Width::parse(width)?),
            ("atomic", name) => {
                let (op, width) = atomic(name)?;
                let returns =
                    hint_returns | std::mem::take(&mut bits.glc) | std::mem::take(&mut bits.sc0);
                (AccessKind::Atomic { op, returns }, width)
            }
            _ => return None,
        };
        let (has_data, has_dest) = (kind != AccessKind::Load, kind.returns());
        let offset = self.offset("offset");

        let (space, address, data, dest) = if unit == "buffer" {
            let [data, per_lane, descriptor, base] = self.operands()?;
            self.modifiers.take("offen");
            let buffer = Some(descriptor.sgpr().filter(|&sgpr| sgpr < VCC)?);
            let address = Address {
                buffer,
                ..Address::narrow(base, per_lane, offset)?
            };
            (Space::Global, address, data, data)
        } else {
            let nothing = Operand::from(Atom::Nothing);
            let mut operands = self.operands.iter().copied();
            let mut next_if = |present: bool| {
                present
                    .then(|| operands.next())
                    .flatten()
                    .unwrap_or(nothing)
            };
            let [dest, per_lane, data, base] = [has_dest, true, has_data, true].map(&mut next_if);
            let (space, address) = match unit {
                "global" => (Space::Global, Address::wide(base, per_lane, offset)?),
                "flat" => (Space::Flat, Address::wide(base, per_lane, offset)?),
                "scratch" => (Space::Scratch, Address::narrow(base, per_lane, offset)?),
                _ => return None,
            };
            (space, address, data, dest)
        };
        let mut op = MemoryOp {
            bits,
            ..MemoryOp::new(kind, space, width, address)
        };
        if has_data {
            op.data = Some(data.vgpr()?);
        }
        if has_dest {
            op.dest = Some(dest.vgpr()?);
        }
        if let AccessKind::Atomic {
            op: Atomic::CompareSwap,
            ..
        } = kind
        {
            op.expected = Some(data.vgpr()? + width.words());
        }
        Some(Inst::Memory(Box::new(op)))
    }

    pub(super) fn lds(&mut self, name: &str) -> Option<(Inst, Option<Inst>)> {
        let name = name.replace("_2addr", "2").replace("_stride64", "st64");
        let (verb, rest) = name.split_once('_')?;
        let (verb, form) = verb.split_at(verb.find('2').unwrap_or(verb.len()));
        let (kind, width) = match verb {
            "read" | "load" => (AccessKind::Load, Width::parse(rest)?),
            "write" | "store" => (AccessKind::Store, Width::parse(rest)?),
            _ => {
                let (op, width) = atomic(&name)?;
                (
                    AccessKind::Atomic {
                        op,
                        returns: name.contains("_rtn"),
                    },
                    width,
                )
            }
        };
        let mut vgprs = self.operands.iter().map(|operand| operand.vgpr());
        let dest = if kind.returns() {
            Some(vgprs.next()??)
        } else {
            None
        };
        let base = vgprs.next()??;
        let mut data = [vgprs.next().flatten(), vgprs.next().flatten()];
        let access = |offset, data, dest| {
            let address = Address {
                base: Scalar::ZERO,
                per_lane: Origin::Vgpr(base),
                offset,
                buffer: None,
            };
            Box::new(MemoryOp {
                data,
                dest,
                ..MemoryOp::new(kind, Space::Lds, width, address)
            })
        };

        if form.is_empty() {
            // gfx11 renamed `cmpst` to `cmpstore` because it changed the order of the operands.
            if verb == "cmpst" {
                data.reverse();
            }
            let mut op = access(self.offset("offset"), data[0], dest);
            op.expected = data[1];
            return Some((Inst::Memory(op), None));
        }
        let stride = i64::from(width.size) * if form == "2st64" { 64 } else { 1 };
        let first = access(self.offset("offset0") * stride, data[0], dest);
        let second = access(
            self.offset("offset1") * stride,
            data[1],
            dest.map(|dest| dest + width.words()),
        );
        // Whichever load overwrites the address must go last.
        let clobbers = dest.is_some_and(|dest| (dest..dest + width.words()).contains(&base));
        let (first, second) = if clobbers {
            (second, first)
        } else {
            (first, second)
        };
        Some((Inst::Memory(first), Some(Inst::Memory(second))))
    }

    fn offset(&mut self, name: &str) -> i64 {
        self.modifiers.number(name).unwrap_or(0)
    }
}

impl AccessKind {
    fn returns(self) -> bool {
        matches!(self, Self::Load | Self::Atomic { returns: true, .. })
    }
}

impl Address {
    /// An offset into scratch or a buffer.
    fn narrow(base: Operand, per_lane: Operand, offset: i64) -> Option<Self> {
        Some(Self {
            base: base.scalar(Type::Int32)?,
            per_lane: per_lane.origin(Type::Int32)?,
            offset,
            buffer: None,
        })
    }

    /// A pointer in each lane, or one pointer and an unsigned offset in each lane.
    fn wide(base: Operand, per_lane: Operand, offset: i64) -> Option<Self> {
        let ty = if base.atom == Atom::Nothing {
            Type::Unsigned64
        } else {
            Type::Int32
        };
        Some(Self {
            base: base.scalar(Type::Unsigned64)?,
            per_lane: per_lane.origin(ty)?,
            offset,
            buffer: None,
        })
    }
}

impl MemoryOp {
    fn new(
        kind: AccessKind,
        space: Space,
        Width { size, signed, part }: Width,
        address: Address,
    ) -> Self {
        let bits = CacheBits::default();
        Self {
            kind,
            space,
            bits,
            size,
            address,
            data: None,
            expected: None,
            dest: None,
            part,
            signed,
        }
    }
}
