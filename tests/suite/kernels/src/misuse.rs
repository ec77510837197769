//! Kernels in which one thread, the culprit, does something that must end in a named error.

use wavelock::atomic::{Atomic, Ordering};
use wavelock::{Mutex, grid, kernel, wave, workgroup};

/// How often each thread of `panic_under_lock` takes the lock.
pub const ROUNDS: usize = 3;

for_each_lock! {
    only ["pseudo": PseudoLock, "spin": SpinLock]

    /// Every thread adds 1, and the culprit meanwhile locks again.
    pub fn lock_twice(total: &Mutex<u64, L>, culprit: usize) {
        total.with(|count| {
            if grid::thread_index() == culprit {
                total.with(|count| *count += 1);
            }
            *count += 1;
        });
    }

    /// The culprit takes two guards.
    pub fn guard_twice(total: &Mutex<u64, L>, culprit: usize) {
        if grid::thread_index() == culprit {
            wave::leader(|solo| {
                let mut outer = total.lock(solo);
                *outer += *total.lock(solo);
            });
        }
    }

    /// The thread `owner` locks, if there is one. After a barrier, the culprit unlocks.
    pub fn lock_then_unlock(lock: &L, owner: usize, culprit: usize) {
        if grid::thread_index() == owner {
            wave::leader(|solo| lock.lock(solo));
        }
        workgroup::barrier();
        if grid::thread_index() == culprit {
            lock.unlock();
        }
    }
}

for_each_lock! {
    /// Every thread adds 1 in each round, and the culprit panics in its second.
    pub fn panic_under_lock(total: &Mutex<u64, L>, culprit: usize, rounds: usize) {
        for round in 0..rounds {
            total.with(|total| {
                assert!(grid::thread_index() != culprit || round != 1);
                *total += 1;
            });
        }
    }
}

/// The culprit reads past the end of `words`.
#[kernel]
pub fn index_out_of_bounds(words: &[Atomic<u32>], culprit: usize) {
    let index = usize::from(grid::thread_index() == culprit) * words.len();
    words[index].fetch_add(1, Ordering::Relaxed);
}

/// The culprit loads with an ordering that only a store can have.
#[kernel]
pub fn load_with_release(word: &Atomic<u32>, culprit: usize) {
    word.load(match grid::thread_index() == culprit {
        true => Ordering::Release,
        false => Ordering::Acquire,
    });
}
