//! The lanes of a wave working on a value at once.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::grid::{self, StrideMut};
use wavelock::{Mutex, MutexGuard, kernel, wave};

use crate::{report, scatter};

/// More elements than a wave has lanes.
pub type Row = [u32; 70];

/// Which of the `rows` a thread adds to, if any.
#[inline(always)]
pub fn row_of(thread: usize, rows: usize) -> Option<usize> {
    (thread % 5 != 4).then(|| scatter(thread, 0, rows))
}

/// The lanes that name a row add their number to each of its elements. They report who they are.
#[kernel]
pub fn add_to_rows(rows: &[Mutex<Row>], company: StrideMut<'_, u64>) {
    if let Some(row) = row_of(grid::thread_index(), rows.len()) {
        let lanes = rows[row].with_wave(|row, lanes| {
            let mut i = lanes.rank() as usize;
            while i < size_of::<Row>() / 4 {
                // SAFETY: each lane has elements of its own.
                unsafe { (*row)[i] += lanes.count() };
                i += lanes.count() as usize;
            }
            lanes
        });
        report(company, lanes.bits());
    }
}

/// Each thread takes two from `stock` if they are there, and counts the outcome through a mapped
/// guard, if the mutex says that it is locked.
#[kernel]
pub fn take_two(stock: &Atomic<u32>, outcomes: &Mutex<[u32; 2]>) {
    let took = stock.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(2));
    wave::solo(|solo| {
        let mut count = MutexGuard::map(outcomes.lock(solo), |all| {
            &mut all[usize::from(took.is_ok())]
        });
        *count += u32::from(outcomes.is_locked());
    });
}
