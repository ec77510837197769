//! `with_wave`, and the small conveniences of a mutex and an atomic.

use anyhow::Result;
use contention::together::{self as kernels, row_of};
use wavelock::{atomic::Atomic, raw::TicketLock};

use crate::case::Case;
use crate::trial::{Tally, Trial, all_unlocked, unlocked};

pub(super) const CASES: &[Case] = &[
    case!(
        with_wave_shares_a_row,
        "the lanes that name a mutex work on its value at once"
    )
    .lock::<TicketLock>(),
    case!(
        fetch_update_never_overdraws,
        "threads take from a stock, and count through a mapped guard"
    )
    .lock::<TicketLock>()
    .shapes(shapes![3 x 67])
    .hardware_shapes(shapes![33 x 128]),
];

fn with_wave_shares_a_row(trial: &Trial) -> Result<Tally> {
    let tally = |len| -> Result<Tally> {
        let (rows, mut company) = (trial.array(len)?, trial.per_thread()?);
        trial.launch(kernels::add_to_rows(&rows, &mut company))?;
        let threads = || 0..trial.threads();
        let visitors = |row| threads().filter(move |&thread| row_of(thread, len) == Some(row));
        let sums = (0..len).map(|row| [visitors(row).count() as u32; 70]);
        let lanes = threads().map(|thread| {
            let row = row_of(thread, len);
            let same = trial
                .wave_of(thread)
                .map(|other| row.is_some() && row_of(other, len) == row);
            same.enumerate()
                .map(|(lane, same)| u64::from(same) << lane)
                .sum::<u64>()
        });
        Ok(Tally::matching(sums, all_unlocked(rows.read()?)?)
            .and(Tally::matching(lanes, company.read()?)))
    };
    Ok(tally(1)?.and(tally(5)?))
}

fn fetch_update_never_overdraws(trial: &Trial) -> Result<Tally> {
    let threads = u32::try_from(trial.threads())?;
    let (stock, outcomes) = (trial.object(Atomic::new(threads))?, trial.zeroed_object()?);
    trial.launch(kernels::take_two(&stock, &outcomes))?;
    let [refused, served] = unlocked(outcomes.read()?)?;
    Ok(Tally::matching(
        [threads.div_ceil(2), threads / 2, threads % 2],
        [refused, served, stock.read()?.into_inner()],
    ))
}
