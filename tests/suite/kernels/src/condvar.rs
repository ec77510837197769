//! Waiting for a condition, for an atomic to change, and for a value to be written once.

use core::time::Duration;

use wavelock::atomic::Atomic;
use wavelock::atomic::Ordering::{Acquire, Relaxed, Release};
use wavelock::{Condvar, DeviceData, Mutex, OnceLock, grid, kernel, wave, workgroup};

use crate::{Plain, scatter};

/// A count of the turns that have been taken.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Turns {
    /// The count.
    pub taken: Mutex<u32>,
    changed: Condvar,
}

impl Turns {
    #[inline(always)]
    fn pass_on(&self, taken: &mut u32) {
        *taken += 1;
        self.changed.notify_one();
    }
}

/// How many threads of the workgroup are above the caller.
#[inline(always)]
fn above() -> u32 {
    (workgroup::size() - 1 - workgroup::thread_index()) as u32
}

/// The threads of each workgroup take turns at one call, highest first.
#[kernel]
pub fn take_turns_downwards(turns: &[Turns]) {
    let turns = &turns[workgroup::index()];
    let is_mine = |taken: &u32| *taken == above();
    (turns.changed).wait_then(&turns.taken, is_mine, |taken| turns.pass_on(taken));
}

/// Like `take_turns_downwards`, among every other thread. The rest wait beside them for something
/// that never happens, and give up at different times.
#[kernel]
pub fn take_turns_among_quitters(turns: &[Turns], gave_up: &Atomic<u64>) {
    let turns = &turns[workgroup::index()];
    let patience = match above() % 2 {
        0 => Duration::MAX,
        _ => Duration::from_micros(above().into()),
    };
    let is_mine = |taken: &u32| *taken * 2 == above();
    let pass_on = |taken: &mut u32| turns.pass_on(taken);
    let outcome = (turns.changed).wait_then_timeout(&turns.taken, is_mine, patience, pass_on);
    gave_up.fetch_add(outcome.is_err().into(), Relaxed);
}

/// The waves of each workgroup take turns through guards, highest first. Every other one keeps
/// timing out and trying again.
#[kernel]
pub fn take_turns_with_guards(turns: &[Turns]) {
    let turns = &turns[workgroup::index()];
    let mine = above() / wave::size();
    wave::leader(|solo| {
        let mut taken = turns.taken.lock(solo);
        while *taken != mine {
            taken = match mine % 2 {
                0 => turns.changed.wait(taken),
                _ => {
                    turns
                        .changed
                        .wait_timeout(taken, Duration::from_micros(1))
                        .0
                }
            };
        }
        turns.pass_on(&mut taken);
    });
}

/// Broken: even and odd lanes wait for each other from the two arms of a branch.
#[kernel]
pub fn wait_across_a_branch(even: &Turns, odd: &Turns) {
    if wave::lane().is_multiple_of(2) {
        odd.taken.with(|taken| odd.pass_on(taken));
        (even.changed).wait_then(&even.taken, |taken| *taken > 0, |_| ());
    } else {
        even.taken.with(|taken| even.pass_on(taken));
        (odd.changed).wait_then(&odd.taken, |taken| *taken > 0, |taken| *taken += 1);
    }
}

/// The first wave to come writes 1 and changes `ready`, and all add up what they then read. If
/// `broken`, they do not wait.
#[kernel]
pub fn wait_for_news(flags: &[Atomic<u32>; 2], news: &Plain<u64>, sum: &Atomic<u64>, broken: bool) {
    let [first, ready] = flags;
    wave::leader(|_| {
        if first.swap(1, Relaxed) == 0 {
            // SAFETY: nobody reads before `ready` changes.
            unsafe { news.add(1) };
            ready.store(1, Release);
            ready.notify_all();
        }
    });
    if !broken {
        ready.wait(0, Acquire);
    }
    // SAFETY: the write came before the change.
    sum.fetch_add(unsafe { news.read() }, Relaxed);
}

/// Every thread offers its index for one of the cells, and counts itself if it then finds the
/// winner's in every word. Odd threads offer through `set`.
#[kernel]
pub fn initialise(cells: &[OnceLock<[u64; 3]>], runs: &Atomic<u64>, right: &Atomic<u64>) {
    let me = grid::thread_index();
    let index = scatter(me, 0, cells.len());
    let (cell, offer) = (&cells[index], [me as u64; 3]);
    let value = if me.is_multiple_of(2) {
        cell.get_or_init(|| {
            runs.fetch_add(1, Relaxed);
            offer
        })
    } else {
        runs.fetch_add(cell.set(offer).is_ok().into(), Relaxed);
        cell.wait()
    };
    let from_a_rival = scatter(value[0] as usize, 0, cells.len()) == index;
    let whole = value[0] == value[1] && value[1] == value[2];
    right.fetch_add((from_a_rival && whole).into(), Relaxed);
}
