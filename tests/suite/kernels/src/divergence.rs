//! Lanes of one wave that disagree on whether, where and how often to lock.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::{Mutex, grid, grid::StrideMut, kernel, wave};

use crate::report;

for_each_lock! {
    /// Each thread adds 1 to the counter that it chooses, if there is such a counter.
    pub fn add_to_chosen(counters: &[Mutex<u64, L>], choices: &[u32]) {
        if let Some(counter) = counters.get(choices[grid::thread_index()] as usize) {
            counter.with(|count| *count += 1);
        }
    }

    /// Even threads count up in one word, and odd threads step the other through 3ⁿ.
    pub fn lock_in_both_arms(words: &Mutex<[u32; 2], L>) {
        if grid::thread_index().is_multiple_of(2) {
            words.with(|[even, _]| *even += 1);
        } else {
            words.with(|[_, odd]| *odd = odd.wrapping_mul(3));
        }
    }

    /// The same with guards, whose unlocks are the last thing in each arm.
    pub fn guard_in_both_arms(words: &Mutex<[u32; 2], L>) {
        if grid::thread_index().is_multiple_of(2) {
            wave::solo(|solo| words.lock(solo)[0] += 1);
        } else {
            wave::solo(|solo| {
                let odd = &mut words.lock(solo)[1];
                *odd = odd.wrapping_mul(3);
            });
        }
    }

    /// Each thread adds 1 as many times as it is told.
    pub fn add_in_a_loop(total: &Mutex<u64, L>, rounds: &[u32]) {
        for _ in 0..rounds[grid::thread_index()] {
            total.with(|total| *total += 1);
        }
    }

    /// Each thread adds 1 to its bucket and, while it holds that, to the total.
    pub fn add_in_two_tiers(buckets: &[Mutex<u64, L>], total: &Mutex<u64, L>, choices: &[u32]) {
        buckets[choices[grid::thread_index()] as usize].with(|count| {
            total.with(|total| *total += 1);
            *count += 1;
        });
    }
}

/// Each thread locks one of its own four mutexes, which have the same addresses in every lane.
#[kernel]
pub fn lock_a_local(choices: &[u32], results: StrideMut<'_, [u32; 4]>) {
    let thread = grid::thread_index();
    let mutexes: [Mutex<u32>; 4] = Default::default();
    mutexes[choices[thread] as usize % 4].with(|value| *value += thread as u32 + 1);
    report(results, mutexes.map(Mutex::into_inner));
}

/// One of three arms, as the high half of `word` says. There are two ways into the second, whose
/// result takes no instruction. LLVM 22 hoists that, and leaves it undefined on one of the ways.
#[inline(always)]
pub fn three_arms(word: u64, steps: &Atomic<u32>) -> u32 {
    let flag = |n: u32| (word >> (32 + n)) as u32 & 1;
    if flag(0) != 0 {
        2
    } else if flag(1) != 0 || steps.fetch_add(1, Relaxed) & 1 == flag(2) {
        steps.store(9, Relaxed);
        word as u32
    } else {
        steps.fetch_xor(5, Relaxed)
    }
}

/// Each thread reports the result of [`three_arms`].
#[kernel]
pub fn take_one_of_three_arms(words: &[u64], steps: &[Atomic<u32>], results: StrideMut<'_, u32>) {
    let thread = grid::thread_index();
    report(results, three_arms(words[thread], &steps[thread]));
}
