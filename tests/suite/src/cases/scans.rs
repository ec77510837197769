//! Shuffles, reductions and scans agree with a plain fold, from any set of lanes.

use anyhow::{Result, ensure};
use contention::scans::{self as kernels, Affine, INITIAL, Segment, then};
use wavelock_host::{Buffer, Fault};

use crate::case::Case;
use crate::trial::{Tally, Trial, require};

pub(super) const CASES: &[Case] = &[
    case!(
        scan_waves,
        "shuffle, reduce and scans keep the order of any set of lanes"
    )
    .shapes(shapes![9 x 225, 2 x 1]),
    case!(
        scan_integers,
        "the reductions that have an instruction agree with those that have none"
    )
    .shapes(shapes![5 x 225]),
    case!(
        scan_workgroups,
        "reduce and scans keep the order of a workgroup's threads"
    )
    .shapes(shapes![3 x 225, 2 x 1, 2 x 31, 2 x 64, 2 x 65, 1 x 1024]),
    case!(
        scan_padding,
        "a workgroup reduces a value with padding, and reads no LDS that it has not written"
    )
    .shapes(shapes![2 x 100]),
    case!(
        scan_panics,
        "no lane gets the result of a reduction whose function panics"
    )
    .shapes(shapes![1 x 64, 1 x 7]),
    case!(
        scan_misses_a_thread,
        "a workgroup's reduction panics if a lane has returned"
    )
    .shapes(shapes![1 x 100]),
];

/// Random maps, which are odd in the threads that take part: by turns, all of a wave, about a
/// half, and about a sixteenth.
fn some_lanes(trial: &Trial) -> Result<(Vec<Affine>, Buffer<Affine>)> {
    trial.input(|thread, rng| {
        let one_in = [1, 2, 16][trial.wave_of(thread).start / 32 % 3];
        [
            rng.u32(..) << 1 | u32::from(rng.u32(..one_in) == 0),
            rng.u32(..),
        ]
    })
}

/// What `expect` gives for each thread that takes part, from the inputs of those that do in its
/// wave and its place among them.
fn by_wave<T: Default>(
    trial: &Trial,
    input: &[Affine],
    expect: impl Fn(usize, &[Affine], usize) -> T,
) -> Vec<T> {
    let is_odd = |map: &Affine| map[0] % 2 == 1;
    let one = |thread: usize| {
        let wave = trial.wave_of(thread);
        let rank = input[wave.start..thread].iter().copied().filter(is_odd);
        let active = Vec::from_iter(input[wave].iter().copied().filter(is_odd));
        is_odd(&input[thread]).then(|| expect(thread, &active, rank.count()))
    };
    Vec::from_iter((0..input.len()).map(|thread| one(thread).unwrap_or_default()))
}

fn fold(maps: &[Affine]) -> Affine {
    maps.iter().copied().fold([1, 0], then)
}

fn sum(initial: u32, maps: &[Affine]) -> u32 {
    maps.iter()
        .fold(initial, |sum, map| sum.wrapping_add(map[1]))
}

fn scan_waves(trial: &Trial) -> Result<Tally> {
    let ((input, buffer), mut results) = (some_lanes(trial)?, trial.per_thread()?);
    trial.launch(kernels::scan_waves(&buffer, &mut results))?;
    let expected = by_wave(trial, &input, |thread, active, rank| {
        let named = input[trial.wave_of(thread)].get(input[thread][1] as usize % trial.wave_size());
        [
            fold(active),
            fold(&active[..=rank]),
            then(INITIAL, fold(&active[..rank])),
            *named
                .filter(|map| map[0] % 2 == 1)
                .unwrap_or(&input[thread]),
        ]
    });
    Ok(Tally::matching(expected, results.read()?))
}

fn scan_integers(trial: &Trial) -> Result<Tally> {
    let ((input, buffer), mut results) = (some_lanes(trial)?, trial.per_thread()?);
    trial.launch(kernels::reduce_integers(&buffer, &mut results))?;
    let expected = by_wave(trial, &input, |_, active, rank| {
        let values = || active.iter().map(|map| map[1]);
        let dense = active.iter().map(|[odd, x]| x | odd | odd << 9 | odd >> 9);
        let sparse = active.iter().map(|[odd, x]| x & odd & odd << 9 & odd >> 9);
        [
            sum(0, active),
            dense.fold(!0, |a, b| a & b),
            sparse.fold(0, |a, b| a | b),
            values().fold(0, |a, b| a ^ b),
            values().min().unwrap(),
            values().max().unwrap(),
            values().min_by_key(|&x| x as i32).unwrap(),
            values().max_by_key(|&x| x as i32).unwrap(),
            values().map(|x| x >> 3).fold(0, u32::saturating_add),
            sum(INITIAL[0], &active[..rank]),
        ]
    });
    Ok(Tally::matching(expected, results.read()?))
}

fn scan_workgroups(trial: &Trial) -> Result<Tally> {
    let (input, buffer) = trial.input(|_, rng| [rng.u32(..) | 1, rng.u32(..)])?;
    let mut results = trial.per_thread()?;
    trial.launch(kernels::scan_workgroups(&buffer, &mut results))?;
    let expected = input.chunks(trial.block()).flat_map(|group| {
        let totals = (fold(group), sum(0, group));
        let start = (fold(&[]), INITIAL[0]);
        group.iter().scan(start, move |(maps, words), &mine| {
            let (before, offset) = (then(INITIAL, *maps), *words);
            (*maps, *words) = (then(*maps, mine), sum(*words, &[mine]));
            Some([totals.0, *maps, before, [totals.1, offset]])
        })
    });
    Ok(Tally::matching(expected, results.read()?))
}

fn scan_padding(trial: &Trial) -> Result<Tally> {
    let mut results = trial.per_thread()?;
    trial.launch(kernels::reduce_padded(&mut results))?;
    let results = results.read()?;
    let through = |last| (0..=last).map(Segment::of).reduce(Segment::join).unwrap();
    let expected = (0..results.len()).map(|i| [trial.block() - 1, i % trial.block()].map(through));
    Ok(Tally::matching(expected, results))
}

fn scan_panics(trial: &Trial) -> Result<Tally> {
    require(trial.block() > 1, "it needs two lanes in a wave")?;
    let (_, input) = trial.input(|thread, _| if thread < 2 { u32::MAX } else { 0 })?;
    let mut results = trial.per_thread()?;
    trial.launch_to_fault(kernels::reduce_checked(&input, &mut results), Fault::Panic)?;
    let first_wave = results.read()?[trial.wave_of(0)].to_vec();
    Ok(Tally::matching(vec![0; first_wave.len()], first_wave))
}

fn scan_misses_a_thread(trial: &Trial) -> Result<Tally> {
    let has_sibling = trial.wave_of(trial.block() - 1).len() > 1;
    require(
        has_sibling,
        "on AMD a wave that has returned whole goes unnoticed",
    )?;
    let mut results = trial.per_thread()?;
    let place = trial.launch_to_fault(kernels::reduce_without_one(&mut results), Fault::Panic)?;
    ensure!(
        place
            .as_ref()
            .is_some_and(|place| place.contains("scans.rs:")),
        "the panic was placed at {place:?}"
    );
    let last_wave = results.read()?[trial.wave_of(trial.block() - 1)].to_vec();
    Ok(Tally::matching(vec![false; last_wave.len()], last_wave))
}
