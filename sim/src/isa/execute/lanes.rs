//! Moves values between lanes.

use super::vector::reroute;
use crate::isa::inst::{LaneOp, Origin, Pick, Route};
use crate::isa::{MAX_LANES, Wave, lanes_of};

impl Wave {
    pub(super) fn across_lanes(&mut self, op: &LaneOp) {
        let exec = self.exec();
        match *op {
            LaneOp::Read { to, from, lane } => {
                // With no lane active, the count of 64 wraps to lane 0, as on the hardware.
                let lane = lane.map_or(exec.trailing_zeros().into(), |lane| self.read(lane));
                self.write(to, self.row(from)[lane as usize % self.lanes].into());
            }
            LaneOp::Write { to, value, lane } => {
                self.set_vgpr(
                    to,
                    self.read(lane) as usize % self.lanes,
                    self.read(value) as u32,
                );
            }
            LaneOp::Gather {
                to,
                from,
                pick,
                reach,
            } => {
                let mut route = Route {
                    from: [None; MAX_LANES],
                    enabled: exec,
                    reach,
                };
                for lane in lanes_of(exec) {
                    route.from[lane] = Some(self.picked_by(lane, pick) as u8);
                }
                let mut values = [0; MAX_LANES];
                self.gather(Origin::Vgpr(from), 0, 0..self.lanes, &mut values);
                let lanes = reroute(&route, exec, &mut values);
                self.update(to, lanes, |lane, _| values[lane] as u32);
            }
            LaneOp::Scatter { to, from, pick } => {
                let mut values = [0; MAX_LANES];
                for lane in lanes_of(exec) {
                    values[self.picked_by(lane, pick)] = self.row(from)[lane];
                }
                self.update(to, exec, |lane, _| values[lane]);
            }
            LaneOp::SwapGroups {
                vgprs: [first, second],
                group,
            } => {
                for odd in (0..self.lanes).filter(|lane| lane & group != 0) {
                    let even = odd - group;
                    let (of_first, of_second) = (self.row(first)[odd], self.row(second)[even]);
                    self.update(first, exec & 1 << odd, |_, _| of_second);
                    self.update(second, exec & 1 << even, |_, _| of_first);
                }
            }
        }
    }

    pub(in crate::isa) fn picked_by(&self, lane: usize, pick: Pick) -> usize {
        let in_row = |selector: usize, crosses: bool| {
            (lane & !15 ^ usize::from(crosses) << 4) | selector & 15
        };
        match pick {
            Pick::Address { vgpr, offset, span } => {
                let word = self.row(vgpr)[lane].wrapping_add(offset) / 4;
                lane / span * span + word as usize % span
            }
            Pick::Nibbles { selectors, crosses } => {
                let nibbles = self.read(selectors[lane / 8 % 2]);
                in_row((nibbles >> (lane % 8 * 4)) as usize, crosses)
            }
            Pick::InRow { vgpr, crosses } => in_row(self.row(vgpr)[lane] as usize, crosses),
        }
    }
}
