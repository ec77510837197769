//! What a kernel should compute: its statements, run on the CPU for a set of threads at a time.

use std::collections::BTreeSet;

use crate::syntax::{Condition, Jump, Kernel, N, Statement, THREADS, Trips};

type Threads = BTreeSet<u32>;

/// The final state of each thread of `workgroup`, and what they add to the sum.
pub(crate) fn run(kernel: &Kernel, workgroup: u32, wave_size: u32) -> (Vec<u32>, u64) {
    let per_thread = |value| vec![value; THREADS as usize];
    let mut group = Workgroup {
        wave_size,
        states: Vec::from_iter(workgroup * THREADS..(workgroup + 1) * THREADS),
        slots: per_thread(0),
        counters: vec![per_thread(0); kernel.loops],
        jumped: Vec::new(),
        sum: 0,
    };
    group.block(&kernel.body, (0..THREADS).collect());
    (group.states, group.sum)
}

struct Workgroup {
    wave_size: u32,
    states: Vec<u32>,
    slots: Vec<u32>,
    counters: Vec<Vec<u32>>,
    /// The threads that have jumped, and wait for the rest to get there.
    jumped: Vec<(Jump, u32)>,
    sum: u64,
}

impl Workgroup {
    /// Returns those of `active` that reach the end.
    fn block(&mut self, block: &[Statement], active: Threads) -> Threads {
        (block.iter()).fold(active, |active, each| self.statement(each, active))
    }

    fn statement(&mut self, statement: &Statement, active: Threads) -> Threads {
        let lanes = self.wave_size;
        let wave_of = |t: u32| active.range(t / lanes * lanes..(t / lanes + 1) * lanes);
        match statement {
            Statement::Mix(salt) => self.mix(&active, |_, _| (*salt).into()),
            Statement::Ballot(vote) => self.mix(&active, |group, t| {
                let ayes = wave_of(t).filter(|&&other| group.holds(*vote, other));
                ayes.map(|other| 1 << (other % lanes)).sum()
            }),
            Statement::Broadcast => self.mix(&active, |group, t| {
                group.states[*wave_of(t).next().expect("itself") as usize].into()
            }),
            Statement::Call(_) => {
                self.sum +=
                    (active.iter().map(|&t| u64::from(self.states[t as usize]))).sum::<u64>();
            }
            Statement::Locked(body) => return self.block(body, active),
            Statement::Exchange { distance, .. } => {
                for &t in &active {
                    self.slots[t as usize] = self.states[t as usize];
                }
                self.mix(&active, |group, t| {
                    group.slots[((t + distance) % THREADS) as usize].into()
                });
            }
            Statement::If(condition, then, otherwise) => {
                let (yes, no) = active.iter().partition(|&&t| self.holds(*condition, t));
                return &self.block(then, yes) | &self.block(otherwise, no);
            }
            Statement::Match(arms) => {
                let takers = |arm| active.iter().copied().filter(|t| t % 3 == arm).collect();
                let arms = arms.iter().zip(0..);
                return arms
                    .flat_map(|(body, arm)| self.block(body, takers(arm)))
                    .collect();
            }
            Statement::JumpIf(condition, jump) => {
                let jumps =
                    |&&t: &&u32| self.holds(*condition, t) && (*jump != Jump::Return || t != 0);
                let (yes, no): (Threads, _) = active.iter().partition(jumps);
                self.jumped.extend(yes.into_iter().map(|t| (*jump, t)));
                return no;
            }
            Statement::Loop {
                label,
                trips,
                before,
                after,
            } => {
                let left = self.repeat(*label, *trips, before, after, active);
                self.reset(*label, &left);
                return left;
            }
            Statement::For(label, trips, body) => {
                self.reset(*label, &active);
                return self.repeat(*label, *trips, &[], body, active);
            }
        }
        active
    }

    /// Returns the threads that go on behind the loop.
    fn repeat(
        &mut self,
        label: usize,
        trips: Trips,
        before: &[Statement],
        after: &[Statement],
        mut active: Threads,
    ) -> Threads {
        let limit = |t: u32| match trips {
            Trips::Two => 2,
            Trips::N | Trips::NFromLeader => N,
            Trips::ByLane => t % 4,
        };
        let mut left = Threads::new();
        while !active.is_empty() {
            let mut staying = Threads::new();
            for t in self.block(before, active) {
                let counter = &mut self.counters[label][t as usize];
                if *counter < limit(t) {
                    *counter += 1;
                    staying.insert(t);
                } else {
                    left.insert(t);
                }
            }
            active = &self.block(after, staying) | &self.land(Jump::Continue(label));
        }
        &left | &self.land(Jump::Break(label))
    }

    fn land(&mut self, jump: Jump) -> Threads {
        let landing = self.jumped.extract_if(.., |(its, _)| *its == jump);
        landing.map(|(_, t)| t).collect()
    }

    fn reset(&mut self, label: usize, threads: &Threads) {
        for &t in threads {
            self.counters[label][t as usize] = 0;
        }
    }

    /// Mixes into each state a `salt` that is worked out before any of them changes.
    fn mix(&mut self, active: &Threads, salt: impl Fn(&Self, u32) -> u64) {
        for (t, salt) in Vec::from_iter(active.iter().map(|&t| (t, salt(self, t)))) {
            let x = &mut self.states[t as usize];
            *x = (*x ^ salt as u32 ^ (salt >> 31) as u32)
                .wrapping_mul(0x9e37_79b9)
                .rotate_left(13);
        }
    }

    fn holds(&self, condition: Condition, t: u32) -> bool {
        match condition {
            Condition::NIsAbove(limit) => N > limit,
            Condition::CounterIs(label, count) => self.counters[label][t as usize] == count,
            Condition::IsLeader => t == 0,
            Condition::ThreadIs(thread) => t == thread,
            Condition::ThreadIsBelow(limit) => t < limit,
            Condition::RemainderIs(remainder) => t % 3 == remainder,
            Condition::StateHasBit(bit) => self.states[t as usize] >> bit & 1 != 0,
        }
    }
}
