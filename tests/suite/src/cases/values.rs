//! Multi-word invariants: each thread must find one whole value of a sequence, and no two the same.

use std::iter;

use anyhow::Result;
use contention::Lock;
use contention::values::{self as kernels, Sequence};
use wavelock::{Mutex, raw::TicketLock};
use wavelock_host::{Call, Remote};

use crate::case::Case;
use crate::trial::{Tally, Trial, all_unlocked};

pub(super) const CASES: &[Case] = &[
    case!(
        multi_word_in_registers<_>,
        "a 16-byte value passes whole from lane to lane"
    )
    .hardware_shapes(shapes![264 x 256]),
    case!(
        multi_word_in_memory<_>,
        "a 64-byte value passes whole from lane to lane"
    )
    .shapes(shapes![3 x 67])
    .hardware_shapes(shapes![132 x 256]),
    case!(
        multi_word_odd_sizes,
        "values of 1, 3, 13 and 17 bytes, and values with padding"
    )
    .lock::<TicketLock>()
    .shapes(shapes![3 x 67])
    .hardware_shapes(shapes![132 x 256]),
];

/// Runs `kernel` with one mutex for all threads, and with three that share each wave.
fn advance<T: Sequence, L: Lock>(
    trial: &Trial,
    kernel: impl for<'a> Fn(&'a Remote<[Mutex<T, L>]>, &'a mut Remote<[T]>) -> Call<'a>,
) -> Result<Tally> {
    let mut tallies = Vec::new();
    for locks in [1, 3] {
        let (values, mut seen) = (trial.array(locks)?, trial.per_thread()?);
        trial.launch(kernel(&values, &mut seen))?;
        let seen = seen.read()?;
        for (lock, last) in all_unlocked(values.read()?)?.into_iter().enumerate() {
            let mut seen: Vec<_> = seen.iter().copied().skip(lock).step_by(locks).collect();
            let mut sequence = iter::successors(Some(T::ZERO), |value| Some(value.next()));
            let mut expected: Vec<_> = sequence.by_ref().take(seen.len()).collect();
            expected.sort_unstable();
            seen.sort_unstable();
            expected.extend(sequence.next());
            seen.push(last);
            let part = format!("{} bytes, mutex {lock} of {locks}", size_of::<T>());
            tallies.push(Tally::matching(expected, seen).of(part));
        }
    }
    Ok(tallies.into_iter().sum())
}

fn multi_word_in_registers<L: Lock>(trial: &Trial) -> Result<Tally> {
    advance(trial, |values, seen| {
        kernels::advance_16_bytes::<L>(values, seen)
    })
}

fn multi_word_in_memory<L: Lock>(trial: &Trial) -> Result<Tally> {
    advance(trial, |values, seen| {
        kernels::advance_64_bytes::<L>(values, seen)
    })
}

fn multi_word_odd_sizes(trial: &Trial) -> Result<Tally> {
    let tallies = [
        advance(trial, |v, seen| kernels::advance_1_byte(v, seen))?,
        advance(trial, |v, seen| kernels::advance_3_bytes(v, seen))?,
        advance(trial, |v, seen| kernels::advance_13_bytes(v, seen))?,
        advance(trial, |v, seen| kernels::advance_17_bytes(v, seen))?,
        advance(trial, |v, seen| kernels::advance_4_padded_bytes(v, seen))?,
        advance(trial, |v, seen| kernels::advance_16_padded_bytes(v, seen))?,
    ];
    Ok(tallies.into_iter().sum())
}
