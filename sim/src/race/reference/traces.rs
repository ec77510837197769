//! Seeded random traces, on which the detector must agree with the reference.

use super::{Op, Set, Trace, WAVES, WORKGROUPS};
use crate::caches::Level;
use crate::event::Ticket;
use crate::isa::Counter;
use crate::target::Middle;

const TRACES: u64 = 1500;
const STEPS: usize = 160;

fn random_op(random: &mut fastrand::Rng, wave: usize, atomic: bool) -> Op {
    // Two words are mostly flags, and the rest mostly data.
    let (start, len) = match atomic || random.u8(..8) == 0 {
        true => (4 * random.u64(..2), 4),
        false => (random.u64(8..20), random.choice([1, 2, 4, 8]).unwrap()),
    };
    let (reads, writes) =
        [(true, false), (false, true), (true, true)][random.usize(..2 + usize::from(atomic))];
    Op {
        wave,
        in_lds: random.u8(..4) == 0,
        bytes: start..start + len,
        reads,
        writes,
        atomic,
        release: None,
        observed: false,
        replaced: false,
        overwritten: false,
    }
}

/// Runs a trace that is free of races but for its last access, which may be near to one. Returns
/// how many of its conflicts were ordered, and whether the last is a race.
fn run(seed: u64) -> (usize, bool) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let middle = random
        .choice([Middle::None, Middle::Gl1, Middle::L2])
        .unwrap();
    let mut trace = Trace::new(middle, random.bool());
    let (mut ordered, mut races, mut certain) = (0, Set::new(), false);
    for step in 0..STEPS {
        let wave = random.usize(..WORKGROUPS * WAVES);
        // Each step of a fence is left out now and then.
        let mut usually = || random.u8(..8) != 0;
        let [writes_back, waits, middle, first] = [(); 4].map(|()| usually());
        match random.u8(..10) {
            0 => trace.barrier(wave / WAVES),
            1..=4 => {
                if writes_back {
                    trace.write_back(wave);
                }
                let mut done = trace.waves[wave].issued;
                let counter = random
                    .choice([Counter::Load, Counter::Store, Counter::Lds])
                    .unwrap();
                let is_pending = |it: &(Ticket, _)| it.0.counter == counter;
                let leaves_one = !waits && trace.waves[wave].pending.iter().any(is_pending);
                done[counter] -= u64::from(leaves_one);
                trace.wait(wave, done);
                for (level, chosen) in [(Level::Middle, middle), (Level::First, first)] {
                    if chosen {
                        trace.invalidate(wave, level);
                    }
                }
            }
            choice => {
                let op = random_op(random, wave, choice < 8);
                let found = trace.races(&op);
                // Of the races, those with a single access are the nearest misses.
                if found.len() > usize::from(step > STEPS / 2 && seed.is_multiple_of(2)) {
                    continue;
                }
                let conflicts = |id: &usize| {
                    let old = &trace.ops[*id];
                    old.wave != wave && (old.writes || op.writes) && !(old.atomic && op.atomic)
                };
                ordered += trace.overlapping(&op).into_iter().filter(conflicts).count();
                certain = found.iter().any(|&id| !trace.ops[id].replaced);
                races = found;
                trace.access(op);
                if !races.is_empty() {
                    break;
                }
            }
        }
    }
    let last = trace.ops.len() as u64 - 1;
    trace.detector.end_launch(0);
    let problems = trace.detector.take_races();
    for problem in &problems {
        let (a, b) = (problem.origin.pc, problem.other.unwrap().pc);
        let real = a.max(b) == last && races.contains(&(a.min(b) as usize));
        assert!(
            real,
            "seed {seed}: {a} and {b} do not race: {}",
            problem.detail
        );
    }
    assert!(
        !certain || !problems.is_empty(),
        "seed {seed}: {races:?} race with {last}"
    );
    (ordered, certain)
}

#[test]
fn the_detector_agrees_with_the_reference() {
    let runs: Vec<_> = (0..TRACES).map(run).collect();
    let ordered: usize = runs.iter().map(|run| run.0).sum();
    let racy = runs.iter().filter(|run| run.1).count();
    assert!(
        ordered > 3 * runs.len() && racy > runs.len() / 5,
        "{ordered} ordered, {racy} racy"
    );
}
