//! Random kernels that keep the library's rules of progress.

use fastrand::Rng;

use crate::syntax::{BARRIERS, CALLS, Condition, Jump, Kernel, Statement, THREADS, Trips};

const DEEPEST: u32 = 3;
const MOST_LOOPS: usize = 4;
/// These take the compiler and the simulator the longest.
const MOST_CALLS: u32 = 2;

pub(crate) fn kernel(seed: u64) -> Kernel {
    let mut rng = Rng::with_seed(seed);
    let mut generator = Generator {
        returns: rng.u32(..4) == 0,
        calls_left: rng.u32(..=MOST_CALLS),
        next_call: seed as usize,
        rng,
        loops: 0,
        enclosing: Vec::new(),
    };
    let place = Place {
        depth: 0,
        together: true,
        votes: true,
        jumps: true,
    };
    let mut body = vec![generator.a_loop(place)];
    body.extend(generator.block(place));
    body.push(Statement::Ballot(Condition::StateHasBit(0)));
    Kernel {
        seed,
        loops: generator.loops,
        in_memory: generator.rng.u32(..3) > 0,
        body,
    }
}

struct Generator {
    rng: Rng,
    /// Whether threads may return early.
    returns: bool,
    calls_left: u32,
    /// The calls are taken in turn, so that a short run of seeds has them all.
    next_call: usize,
    loops: usize,
    enclosing: Vec<Enclosing>,
}

struct Enclosing {
    label: usize,
    /// Whether all threads go round it together, so that it may have barriers.
    together: bool,
    /// Whether its test is behind us, so that a `continue` cannot skip that.
    can_continue: bool,
    /// Whether some threads may have gone on to the next iteration.
    has_lost_threads: bool,
}

/// What is allowed in a block.
#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    /// No branch or loop around it depends on the lane.
    together: bool,
    /// Wave operations. A branch has those or jumps: code that leads out of a loop is no part of
    /// it, so the lanes that meet there may come from any iterations.
    votes: bool,
    jumps: bool,
}

impl Generator {
    fn all_are_here(&self, place: Place) -> bool {
        place.together && !self.enclosing.iter().any(|each| each.has_lost_threads)
    }

    fn block(&mut self, place: Place) -> Vec<Statement> {
        let place = Place {
            depth: place.depth + 1,
            ..place
        };
        let len = self.rng.u32(..=4 - place.depth.min(2));
        (0..len).map(|_| self.statement(place)).collect()
    }

    fn statement(&mut self, place: Place) -> Statement {
        let nests = place.depth <= DEEPEST;
        match self.rng.u32(..16) {
            0..3 if self.all_are_here(place) => Statement::Exchange {
                barrier: match self.rng.bool() {
                    true => 0,
                    false => self
                        .rng
                        .usize(..if self.returns { 2 } else { BARRIERS.len() }),
                },
                distance: self.rng.u32(1..THREADS),
            },
            3 if place.votes => Statement::Ballot(self.by_lane()),
            4 if place.votes => Statement::Broadcast,
            5..8 if place.jumps => self.jump(place),
            8..11 if nests => self.branch(place),
            11..13 if nests && self.loops < MOST_LOOPS => self.a_loop(place),
            13..15 if self.calls_left > 0 => self.call(place),
            _ => Statement::Mix(self.rng.u32(..)),
        }
    }

    /// There are few, so that the optimiser often knows one from another.
    fn by_lane(&mut self) -> Condition {
        match self.rng.u32(..8) {
            0 => Condition::IsLeader,
            1..4 => Condition::ThreadIs(self.rng.u32(..2)),
            4 => Condition::ThreadIsBelow(40),
            5 => Condition::RemainderIs(self.rng.u32(..2)),
            _ => Condition::StateHasBit(self.rng.u32(..32)),
        }
    }

    fn uniform(&mut self) -> Condition {
        match self.enclosing.iter().rfind(|each| each.together) {
            Some(outer) if self.rng.bool() => Condition::CounterIs(outer.label, self.rng.u32(1..4)),
            _ => Condition::NIsAbove(self.rng.u32(..5)),
        }
    }

    fn branch(&mut self, place: Place) -> Statement {
        let votes = place.votes && (!place.jumps || self.rng.bool());
        let apart = Place {
            together: false,
            votes,
            jumps: place.jumps && !votes,
            ..place
        };
        match self.rng.u32(..6) {
            0 => Statement::Match([(); 3].map(|()| self.block(apart))),
            1 => {
                let (condition, together) = (self.uniform(), place.together);
                let place = Place { together, ..apart };
                Statement::If(condition, self.block(place), self.block(place))
            }
            2 => Statement::If(self.by_lane(), self.block(apart), self.block(apart)),
            _ => Statement::If(self.by_lane(), self.block(apart), Vec::new()),
        }
    }

    fn jump(&mut self, place: Place) -> Statement {
        if self.returns && self.rng.u32(..4) == 0 {
            return Statement::JumpIf(self.by_lane(), Jump::Return);
        }
        // A jump may leave any loops of its own lanes, but only the innermost of the others.
        let outermost = self.enclosing.iter().rposition(|each| each.together);
        let Some(at) = self
            .rng
            .choice(outermost.unwrap_or(0)..self.enclosing.len())
        else {
            return Statement::Mix(0);
        };
        let (by_lane, uniform) = (self.by_lane(), self.uniform());
        let all_are_here = self.all_are_here(place);
        let target = &mut self.enclosing[at];
        if target.can_continue && self.rng.bool() {
            target.has_lost_threads = true;
            Statement::JumpIf(by_lane, Jump::Continue(target.label))
        } else if !target.together {
            Statement::JumpIf(by_lane, Jump::Break(target.label))
        } else if all_are_here {
            Statement::JumpIf(uniform, Jump::Break(target.label))
        } else {
            Statement::Mix(1)
        }
    }

    fn a_loop(&mut self, place: Place) -> Statement {
        let (label, is_for) = (self.loops, self.rng.u32(..3) == 0);
        self.loops += 1;
        let all_are_here = self.all_are_here(place);
        let trips = match self.rng.u32(..6) + 2 * u32::from(label > 0) {
            0..3 if all_are_here && !is_for => Trips::NFromLeader,
            0..4 => Trips::N,
            4 => Trips::Two,
            _ => Trips::ByLane,
        };
        let together = all_are_here && trips != Trips::ByLane;
        let place = Place { together, ..place };
        self.enclosing.push(Enclosing {
            label,
            together,
            can_continue: is_for,
            has_lost_threads: false,
        });
        let mut before = self.block(place);
        let statement = if is_for {
            Statement::For(label, trips, before)
        } else {
            self.enclosing.last_mut().expect("just pushed").can_continue = true;
            let mut after = self.block(place);
            // The optimiser joins a test at the end of a loop to a like one at its start.
            if self.rng.bool() {
                let test =
                    |condition| Statement::If(condition, vec![Statement::Mix(2)], Vec::new());
                let (first, other) = (self.by_lane(), self.by_lane());
                let last = if self.rng.bool() { first } else { other };
                before.insert(0, test(first));
                if self.rng.bool() {
                    after.push(test(last));
                } else {
                    after.push(Statement::JumpIf(last, Jump::Continue(label)));
                    after.push(Statement::Mix(3));
                }
            }
            Statement::Loop {
                label,
                trips,
                before,
                after,
            }
        };
        self.enclosing.pop();
        statement
    }

    fn call(&mut self, place: Place) -> Statement {
        self.calls_left -= 1;
        // Inside the mutex there are neither, so it is never taken twice.
        if (place.votes || place.jumps) && self.rng.u32(..8) == 0 {
            return Statement::Locked(self.block(Place {
                together: false,
                votes: false,
                jumps: false,
                ..place
            }));
        }
        self.next_call += 1;
        Statement::Call(self.next_call % CALLS.len())
    }
}
