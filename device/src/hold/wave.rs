//! A wave holding all the locks that its lanes name.
//!
//! When lanes take pairs out of a few locks, nearly every pair overlaps another, and each pays for
//! a hand-over. It is then quicker to take each of those locks once, and have the lanes go in turn.

use core::ptr;

use super::{Hold, LockSet};
use crate::{
    arch::{self, Level},
    raw::RawLock,
    scope::Scope,
    unroll::each_index,
    wait::Cohort,
    wave::{self, Lanes},
};

/// The distinct locks of a wave, dealt out to its lanes.
pub(crate) struct WaveLocks<'a, R> {
    wave: Lanes,
    /// The lock that this lane takes for the wave, if there is one.
    mine: Option<&'a R>,
    /// How many of the others have a lower address.
    order: u32,
    /// The lanes that name one of the same locks as this one, which is among them.
    rivals: Lanes,
}

impl<'a, R: RawLock> WaveLocks<'a, R> {
    /// A collective: deals out the `locks` of all lanes, if they are fewer than the cohorts.
    #[inline(always)]
    pub(crate) fn if_few<const N: usize>(locks: LockSet<'a, R, N>, cohort: Cohort) -> Option<Self> {
        let wave = cohort.wave;
        let cohorts = wave.ballot(cohort.is_leader()).count();
        // No other lane can take a lock of thread scope, or one in scratch memory.
        let mut is_private = R::Scope::LEVEL == Level::Thread;
        each_index!(i < N => is_private |= arch::is_private(ptr::from_ref(locks.each()[i]).cast()));
        if !wave.ballot(is_private).is_empty() {
            return None;
        }
        let mut rest = locks.each().map(Some);
        let (mut mine, mut order) = (None::<&R>, 0);
        let mut rivals = Lanes::only(wave::lane());
        for dealt in 0.. {
            let mut offer = None;
            each_index!(i < N => offer = offer.or(rest[i]));
            let Some(from) = wave.ballot(offer.is_some()).first() else {
                break;
            };
            if dealt + 1 >= cohorts {
                return None;
            }
            let offered = offer.map_or(0, |lock| ptr::from_ref(lock).expose_provenance());
            let lock: *const R = ptr::with_exposed_provenance(wave.read_address(offered, from));
            let mut names_it = false;
            each_index!(i < N => names_it |= rest[i].take_if(|own| ptr::eq(*own, lock)).is_some());
            let users = wave.ballot(names_it);
            if names_it {
                rivals = rivals.with(users);
            }
            let is_lower = mine.is_some_and(|own| ptr::from_ref(own) < lock);
            let lower = wave.ballot(is_lower).count();
            if wave.rank() == dealt {
                // SAFETY: the lane that offered it borrows it until the wave has been served.
                (mine, order) = (Some(unsafe { &*lock }), lower);
            } else if !is_lower {
                order += 1;
            }
        }
        Some(Self {
            wave,
            mine,
            order,
            rivals,
        })
    }

    /// A collective: takes the locks in the order of their addresses, and runs `f` in each lane.
    /// Lanes that share a lock go in turn, lowest first.
    #[inline(always)]
    pub(crate) fn with<O>(self, f: impl FnOnce() -> O) -> O {
        let turn = self.turn();
        let order = if self.mine.is_some() { self.order } else { 0 };
        let hold = self.wave.take_turns(
            order,
            #[inline(always)]
            || self.mine.map(Hold::retake),
        );
        let result = self.wave.take_turns(turn, f);
        drop(hold);
        self.wave.rejoin();
        result
    }

    /// A collective: the first turn that is later than those of all lower rivals.
    #[inline(always)]
    fn turn(&self) -> u32 {
        let (mut turn, mut unplaced) = (0, self.wave);
        while !unplaced.is_empty() {
            let must_wait = self.rivals.side_of(unplaced, true).rank() > 0;
            turn += u32::from(must_wait);
            unplaced = self.wave.ballot(must_wait);
        }
        turn
    }
}
