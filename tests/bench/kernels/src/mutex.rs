//! The mutex, the floor beneath it, and the share counter.

use wavelock::{
    Mutex,
    grid::StrideMut,
    kernel,
    raw::{ArrayQueueLock, PseudoLock, TicketLock},
    share::Counter,
};

use crate::work::{pick, section};

/// Declares the contenders for a value of `$words` words.
macro_rules! sections {
    ($words:literal: $with:ident, $queue:ident, $pseudo:ident, $combine:ident, $workgroup:ident, $floor:ident) => {
        sections!(@with $with, $words, TicketLock);
        sections!(@with $queue, $words, ArrayQueueLock);
        sections!(@with $pseudo, $words, PseudoLock);

        contender!($combine, Mutex<[u64; $words]>, |cells, id| {
            cells[pick(id, cells.len())].combine(id, section)
        });

        contender!($workgroup, Mutex<[u64; $words]>, |cells, id| {
            // SAFETY: this contender runs only in workloads in which every thread takes part.
            unsafe { cells[0].combine_workgroup(id, section) }
        });

        /// One thread does every operation, with no lock and the value in registers.
        #[kernel]
        #[allow(dead_code)]
        fn $floor(
            cells: StrideMut<'_, [u64; $words]>,
            replies: StrideMut<'_, [u64; 8]>,
            _waits: &[u64],
            _every: u32,
            _rounds: u32,
            _crowd: u32,
        ) {
            let mut value = [0; $words];
            for (batch, replies) in replies {
                for (id, reply) in (batch as u32 * 8..).zip(replies) {
                    *reply = section(&mut value, id);
                }
            }
            cells.for_each(|(_, cell)| *cell = value);
        }
    };
    (@with $name:ident, $words:literal, $lock:ty) => {
        contender!($name, Mutex<[u64; $words], $lock>, |cells, id| {
            cells[pick(id, cells.len())].with(|value| section(value, id))
        });
    };
}

sections!(1: with_1, queue_1, pseudo_1, combine_1, workgroup_1, floor_1);
sections!(8: with_8, queue_8, pseudo_8, combine_8, workgroup_8, floor_8);

contender!(fetch_incr, Counter, |cells, _| cells[0].fetch_incr() as u64);
