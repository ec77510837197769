//! After a hang, runs a copy of a wave whose writes go nowhere, to see what it would do next.

use std::sync::Arc;

use super::access::flat;
use super::turn::Turn;
use crate::caches::Level;
use crate::event::Origin;
use crate::hang::{Future, Poll};
use crate::isa::{Access, AccessKind, Effect, Flow, lanes_of};
use crate::memory::word;

/// How many instructions a copy may run.
const HORIZON: u32 = 20_000;
/// The most writes that are noted.
const MAX_WRITES: usize = 1024;
/// What may end a wait, given the value that it keeps seeing.
const ANSWERS: [fn(u64) -> u64; 4] = [
    |seen| seen.wrapping_add(1),
    |_| 0,
    |_| 1,
    |_| i32::MAX as u64,
];

impl Turn<'_> {
    /// Tries to get a copy of the wave out of its loop, by answering its `polls` with likely values.
    pub(super) fn rehearse(&mut self, polls: &[Poll]) -> Future {
        let mut future = Future::default();
        for answer in &ANSWERS[..if polls.is_empty() { 1 } else { ANSWERS.len() }] {
            self.run_copy(polls, *answer, &mut future);
            if future.ends {
                break;
            }
        }
        future
    }

    fn run_copy(&mut self, polls: &[Poll], answer: fn(u64) -> u64, future: &mut Future) {
        let program = Arc::clone(&self.dispatch().program);
        let wave = self.wave();
        let (mut registers, mut scratch) = (wave.registers.clone(), wave.scratch.clone());
        let (mut held, access) = wave.held.clone().unzip();
        let mut access: Box<Access> = access.flatten().unwrap_or_default();
        let (mut budget, mut flow) = (HORIZON, Flow::default());
        while budget > 0 {
            let effect = held.take();
            match effect
                .unwrap_or_else(|| registers.run(&program, &mut budget, &mut access, &mut flow))
            {
                Effect::Memory => {
                    let route = self.route(&access);
                    if route.bad != 0 {
                        return;
                    }
                    scratch.perform(&mut access, route.scratch, None);
                    let pc = registers.stopped_at();
                    let here = polls.iter().filter(|poll| poll.origin.pc == pc);
                    let polling = here.fold(0, |lanes, poll| lanes | poll.origin.lanes);
                    let lanes = access.lanes & !route.scratch;
                    if access.kind != AccessKind::Load && polling & lanes == 0 {
                        let origin = Origin {
                            pc,
                            ..self.origin(lanes)
                        };
                        note_writes(&access, origin, future);
                    }
                    self.fetch(&mut access, route, Level::Memory);
                    for lane in lanes_of(polling & lanes) {
                        let data = &mut access.data[lane];
                        *data = u128::from(answer(word(&data[..8]))).to_le_bytes();
                    }
                    registers.complete(&program, &access);
                }
                Effect::ScalarLoad { address, size, .. } => {
                    let bytes = &mut [0; 64][..size.into()];
                    self.fetch_scalar(address, Level::Memory, bytes);
                    registers.complete_scalar_load(&program, bytes);
                }
                Effect::Clock(_) => registers.complete_clock(&program, 0),
                Effect::End => return future.ends = true,
                Effect::Trap(_) | Effect::Unsupported | Effect::WildJump(_) => return,
                _ => {}
            }
        }
    }
}

fn note_writes(access: &Access, origin: Origin, future: &mut Future) {
    for lane in lanes_of(origin.lanes) {
        let address = flat(access, lane);
        let same = |write: &&mut (u64, Origin)| write.0 == address && write.1.pc == origin.pc;
        if let Some((_, write)) = future.writes.iter_mut().rev().take(64).find(same) {
            write.lanes |= 1 << lane;
        } else if future.writes.len() < MAX_WRITES {
            let lanes = 1 << lane;
            future.writes.push((address, Origin { lanes, ..origin }));
        }
    }
}
