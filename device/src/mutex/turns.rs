//! How the members of a cohort share one acquisition.

use core::mem::MaybeUninit;

use super::Mutex;
use crate::{
    arch,
    job::Job,
    raw::RawLock,
    wait::Cohort,
    wave::{self, Lanes},
};

/// The largest value that is always relayed. It takes one trip to memory, as any part of it would.
/// Its loads then all come before its stores, which on NVIDIA can halve the cost of a section.
const SMALL_BYTES: usize = 32;
/// The largest that is ever relayed. Each four bytes cost a register, and a cross-lane move in
/// every turn; up to here that is cheaper than going through memory.
const RELAY_BYTES: usize = 64;

impl<T, R: RawLock> Mutex<T, R> {
    /// Runs each member's `f` on the value, one at a time. Different cohorts go side by side.
    ///
    /// # Safety
    /// All of `cohort.wave` calls this together, and each cohort holds its mutex.
    #[inline(always)]
    pub(crate) unsafe fn take_turns<O>(&self, cohort: Cohort, f: impl FnOnce(&mut T) -> O) -> O {
        let mut job = Job::new(f);
        // SAFETY: the caller's promise. Each member has one turn.
        unsafe {
            self.lend_in_turn(
                cohort,
                #[inline(always)]
                |value| {
                    job.run(
                        #[inline(always)]
                        |f| f(value),
                    )
                },
            );
            job.finish()
        }
    }

    /// The same, where some lanes may be no members. It calls `f` once in each member.
    ///
    /// # Safety
    /// All of `cohort.wave` calls this together, and each cohort with members holds its mutex.
    #[inline(always)]
    pub(super) unsafe fn lend_in_turn(&self, cohort: Cohort, mut f: impl FnMut(&mut T)) {
        let home = self.as_ptr().cast::<MaybeUninit<T>>();
        // A larger value is worth copying only for many turns: `f` may use little of it.
        let pays = size_of::<T>() <= SMALL_BYTES || cohort.is_whole_wave() && cohort.len() > 1;
        cohort.wave.sync();
        // SAFETY: the caller's promise, and `lend` is called in a member's turn.
        unsafe {
            let lend = {
                #[inline(always)]
                |value: *mut MaybeUninit<T>| {
                    self.raw.adopt();
                    f((*value).assume_init_mut());
                }
            };
            match size_of::<T>() <= RELAY_BYTES && wave::size() > 1 && pays {
                true => in_turn(cohort, home, true, lend),
                false => in_turn(cohort, home, false, lend),
            }
        }
    }

    /// [`lend_in_turn`](Self::lend_in_turn), compiled again for a full wave where that pays.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub(super) unsafe fn lend_in_turn_quickly(&self, cohort: Cohort, mut f: impl FnMut(&mut T)) {
        let is_full = Some(cohort.wave.bits()) == arch::CONSTANT_MASK && cohort.is_whole_wave();
        // SAFETY: the caller's promise, and the closure is called in a member's turn.
        unsafe {
            if !is_full || size_of::<T>() > RELAY_BYTES {
                return cohort.wave.specialise(
                    #[inline(always)]
                    |wave| self.lend_in_turn(cohort.among(wave), f),
                );
            }
            round_full_wave(
                self.as_ptr().cast::<MaybeUninit<T>>(),
                #[inline(always)]
                |value| {
                    self.raw.adopt();
                    f(value.assume_init_mut());
                },
            );
        }
    }
}

/// Calls `f` once in each member, lowest first: on `home`, or if `relayed` on a copy that is handed
/// from lane to lane in registers. That spares each turn a store and a load.
///
/// # Safety
/// All of `cohort.wave` calls this together, and each cohort with members has `*home` to itself.
#[inline(always)]
unsafe fn in_turn<T>(
    cohort: Cohort,
    home: *mut MaybeUninit<T>,
    relayed: bool,
    mut f: impl FnMut(*mut MaybeUninit<T>),
) {
    let lanes = cohort.wave;
    let mut copy = MaybeUninit::zeroed();
    let (is_member, mine) = (cohort.is_member(), cohort.rank());
    if relayed && is_member {
        // SAFETY: the caller's promise. A `MaybeUninit` owns nothing.
        copy = unsafe { home.read() };
    }
    let (previous, mut rest) = (cohort.previous(), lanes);
    // In lock step, reading one lane for all is far quicker than a shuffle.
    let reads_one = arch::LOCK_STEP && cohort.is_whole_wave();
    // No branch depends on a ballot of the same turn, whose latency would add to that of `f`.
    let (mut are_alive, mut waiting) = (true, lanes.ballot(is_member & (mine > 0)));
    for turn in 0_u32.. {
        if is_member & (turn == mine) & are_alive {
            f(if relayed { &raw mut copy } else { home });
            if relayed && mine + 1 == cohort.len() {
                // SAFETY: only the last copy goes home, and the stale value is not dropped.
                unsafe { home.copy_from_nonoverlapping(&copy, 1) };
            }
        }
        lanes.sync();
        are_alive = lanes.are_alive();
        let is_last = waiting.is_empty();
        waiting = lanes.ballot(is_member & (mine > turn + 1));
        // SAFETY: a member uses its copy only in its turn, when it has just got the latest. So the
        // leader's source need not be active.
        unsafe {
            if relayed && reads_one {
                let from = rest.lowest();
                rest = rest.without(Lanes::only(from));
                copy = lanes.read(&copy, from);
            } else if relayed {
                copy = lanes.shuffle(&copy, previous);
            }
        }
        if is_last {
            break;
        }
    }
    lanes.check_alive();
}

/// [`in_turn`], relayed, for a cohort that is a full wave.
///
/// # Safety
/// As for that.
#[inline(always)]
unsafe fn round_full_wave<T>(home: *mut MaybeUninit<T>, mut f: impl FnMut(&mut MaybeUninit<T>)) {
    /// The turns that LLVM may unroll, if `f` is small. They then share one test for divergence.
    const TOGETHER: u32 = 4;

    let lanes = Lanes::lowest_n(wave::size());
    lanes.sync();
    // Not a constant, or LLVM would unroll them all.
    let turns = lanes.ballot(true).count();
    // SAFETY: a lane uses its copy only in its turn, when it has just got the latest. Only the last
    // goes home, and the stale value is not dropped.
    unsafe {
        let (mut copy, mut are_alive) = (home.read(), true);
        for first in (0..turns).step_by(TOGETHER as usize) {
            for turn in (0..TOGETHER).map(|i| first + i) {
                if (turn == wave::lane()) & are_alive {
                    f(&mut copy);
                }
                lanes.sync();
                are_alive = lanes.are_alive();
                copy = lanes.read(&copy, turn);
            }
        }
        lanes.check_alive();
        if wave::lane() == 0 {
            home.write(copy);
        }
    }
    lanes.sync();
}
