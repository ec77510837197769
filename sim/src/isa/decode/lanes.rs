//! Cross-lane instructions, and the DPP modifiers that make any instruction one.

use super::Decoder;
use crate::isa::MAX_LANES;
use crate::isa::alu::Type;
use crate::isa::inst::{Inst, LaneOp, Pick, Reach, Rest, Route, VectorOp};

/// How the LDS crossbar treats inactive lanes.
const INACTIVE_IS_ZERO: Reach = Reach {
    reads_inactive: false,
    gives_zero: true,
};
const READS_ANY_LANE: Reach = Reach {
    reads_inactive: true,
    gives_zero: true,
};

/// Maps a lane and the modifier's number to the lane that it reads. A row is 16 lanes.
type Pattern = fn(usize, usize) -> Option<usize>;

const DPP_PATTERNS: [(&str, Pattern); 13] = [
    ("row_shl", |lane, by| {
        (lane % 16 + by < 16).then_some(lane + by)
    }),
    ("row_shr", |lane, by| (lane % 16 >= by).then(|| lane - by)),
    ("row_ror", |lane, by| {
        Some(lane & !15 | lane.wrapping_sub(by) & 15)
    }),
    ("wave_shl", |lane, _| (lane < 63).then_some(lane + 1)),
    ("wave_shr", |lane, _| lane.checked_sub(1)),
    ("wave_rol", |lane, _| Some((lane + 1) % 64)),
    ("wave_ror", |lane, _| Some((lane + 63) % 64)),
    ("row_mirror", |lane, _| Some(lane ^ 15)),
    ("row_half_mirror", |lane, _| Some(lane ^ 7)),
    ("row_bcast", |lane, last| (lane & !last).checked_sub(1)),
    ("row_share", |lane, which| Some(lane & !15 | which)),
    ("row_newbcast", |lane, which| Some(lane & !15 | which)),
    ("row_xmask", |lane, mask| Some(lane ^ mask)),
];

impl Decoder<'_> {
    pub(super) fn across_lanes(&mut self, name: &str) -> Option<Inst> {
        let operands = self.operands.clone();
        let vgpr = |index: usize| operands.get(index)?.vgpr();
        let scalar = |index: usize| operands.get(index)?.scalar(Type::Int32);
        let read = |lane| {
            Some(LaneOp::Read {
                to: operands.first()?.scalar_dest(Type::Int32)?,
                from: vgpr(1)?,
                lane,
            })
        };
        let crosses = name.starts_with("permlanex");
        let op = match name {
            "readfirstlane_b32" => read(None)?,
            "readlane_b32" => read(Some(scalar(2)?))?,
            "writelane_b32" => LaneOp::Write {
                to: vgpr(0)?,
                value: scalar(1)?,
                lane: scalar(2)?,
            },
            "permlane16_b32" | "permlanex16_b32" => self.permlane(Pick::Nibbles {
                selectors: [scalar(2)?, scalar(3)?],
                crosses,
            })?,
            "permlane16_var_b32" | "permlanex16_var_b32" => self.permlane(Pick::InRow {
                vgpr: vgpr(2)?,
                crosses,
            })?,
            "permlane16_swap_b32" | "permlane32_swap_b32" => {
                let group = if name.contains("16") { 16 } else { 32 };
                LaneOp::SwapGroups {
                    vgprs: [vgpr(0)?, vgpr(1)?],
                    group,
                }
            }
            "permlane64_b32" if self.dialect.lanes == 32 => return Some(Inst::Nop),
            "permlane64_b32" => {
                return self.routed_move(Route::new(|lane| Some(lane ^ 32), READS_ANY_LANE));
            }
            "swizzle_b32" => {
                self.modifiers.take("offset");
                return self.routed_move(swizzle(self.immediate.into())?);
            }
            "bpermute_b32" | "bpermute_fi_b32" => {
                let reach = if name.contains("_fi") {
                    READS_ANY_LANE
                } else {
                    INACTIVE_IS_ZERO
                };
                LaneOp::Gather {
                    to: vgpr(0)?,
                    from: vgpr(2)?,
                    pick: self.lane_address()?,
                    reach,
                }
            }
            "permute_b32" => LaneOp::Scatter {
                to: vgpr(0)?,
                from: vgpr(2)?,
                pick: self.lane_address()?,
            },
            _ => return None,
        };
        Some(Inst::Lanes(op))
    }

    /// The route that the instruction's DPP modifiers describe, if it has any.
    pub(super) fn dpp(&mut self) -> Option<Route> {
        let modifiers = &mut self.modifiers;
        let reads_inactive = modifiers.flag("fi");
        let reach = Reach {
            reads_inactive,
            gives_zero: modifiers.flag("bound_ctrl"),
        };
        let in_groups = |picks: Vec<u8>, reach| {
            let size = picks.len();
            Route::new(
                |lane| Some(lane / size * size + usize::from(picks[lane % size])),
                reach,
            )
        };
        if let Some(picks) = modifiers.list("dpp8") {
            return Some(in_groups(
                picks,
                Reach {
                    gives_zero: true,
                    ..reach
                },
            ));
        }
        let (rows, banks) = (
            modifiers.number("row_mask")?,
            modifiers.number("bank_mask")?,
        );
        let route = match modifiers.list("quad_perm") {
            Some(picks) => in_groups(picks, reach),
            None => DPP_PATTERNS.iter().find_map(|(name, pattern)| {
                let number = modifiers.take(name)?.parse().unwrap_or(0);
                Some(Route::new(|lane| pattern(lane, number), reach))
            })?,
        };
        let enabled =
            (0..MAX_LANES).filter(|lane| rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1);
        Some(Route {
            enabled: enabled.map(|lane| 1 << lane).sum(),
            ..route
        })
    }

    fn permlane(&mut self, pick: Pick) -> Option<LaneOp> {
        let [reads_inactive, gives_zero, ..] = self.modifiers.bits("op_sel", false);
        let (to, from) = (
            self.operands.first()?.vgpr()?,
            self.operands.get(1)?.vgpr()?,
        );
        Some(LaneOp::Gather {
            to,
            from,
            pick,
            reach: Reach {
                reads_inactive,
                gives_zero,
            },
        })
    }

    fn lane_address(&mut self) -> Option<Pick> {
        let span = self.dialect.lanes.min(self.dialect.spec.permute_span);
        let offset = self.modifiers.number("offset").unwrap_or(0) as u32;
        Some(Pick::Address {
            vgpr: self.operands.get(1)?.vgpr()?,
            offset,
            span,
        })
    }

    fn routed_move(&mut self, route: Route) -> Option<Inst> {
        let mov = self.plain("mov_b32", Rest::Kept)?;
        Some(Inst::Vector(Box::new(VectorOp {
            route: Some(Box::new(route)),
            ..mov
        })))
    }
}

/// The route that the 16 bits of `ds_swizzle_b32` describe. It stays within 32 lanes.
fn swizzle(bits: usize) -> Option<Route> {
    let [low, middle, high] = [0, 5, 10].map(|at| bits >> at & 31);
    let route = |pick: &dyn Fn(usize) -> usize| {
        Route::new(|lane| Some(lane & 32 | pick(lane) & 31), INACTIVE_IS_ZERO)
    };
    Some(match bits >> 12 {
        0x0..0x8 => route(&|lane| (lane & low | middle) ^ high),
        0x8..0xc => route(&|lane| lane & !3 | bits >> (lane % 4 * 2) & 3),
        0xc..0xe => {
            let by = if high & 1 == 0 { middle } else { 32 - middle };
            route(&|lane| lane & low | (lane + by) & !low)
        }
        _ => return None,
    })
}

impl Route {
    fn new(pick: impl Fn(usize) -> Option<usize>, reach: Reach) -> Self {
        let from = std::array::from_fn(|lane| pick(lane).map(|from| (from % MAX_LANES) as u8));
        Self {
            from,
            enabled: u64::MAX,
            reach,
        }
    }
}
