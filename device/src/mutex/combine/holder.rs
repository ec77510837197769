//! A holder serving the requests that are posted behind it.
//!
//! It takes those that are posted in a row, has them brought into the nearest cache, and applies
//! them. A holder that is the only one in its wave has all the lanes help with the first two steps.
//! Several work side by side, each by itself.

use super::{
    executor::execute,
    slots::{Ring, SCAN, Slot},
};
use crate::{
    Mutex,
    atomic::{Ordering::Acquire, fence},
    raw::RawLock,
    scope::Agent,
    unroll::{UNROLL, unroll},
    wave::{self, Lanes},
};

/// A holder stops taking requests when it has this many, and applies them. More would be in the
/// cache for longer, and any wave that acquires on the same compute unit empties that.
const CHUNK: u32 = 512;

impl<T, R: RawLock> Mutex<T, R> {
    /// A collective of `wave`: for each lane that passes a `first` ticket, serves the posted requests
    /// from that one on, and returns how many.
    ///
    /// # Safety
    /// Such a lane holds this mutex, has served every ticket before `first`, and has synchronised
    /// with the wave since. `ring` is that of this mutex and `apply`.
    #[inline(always)]
    pub(super) unsafe fn serve_others<Q: Copy, A: Copy>(
        &self,
        wave: Lanes,
        ring: Ring,
        mut first: Option<u32>,
        apply: impl Fn(&mut T, Q) -> A + Copy,
    ) -> u32 {
        // As many requests as fit in eight registers.
        let batch = const { UNROLL / size_of::<Q>().div_ceil(4).next_power_of_two() };
        let mut served = 0;
        loop {
            let holders = wave.ballot(first.is_some());
            if holders.is_empty() {
                return served;
            }
            let start = ring.slot(first.unwrap_or(0));
            let team = Team::new(wave, holders, start);
            // SAFETY: each holder has served the tickets before its start, and serves these next.
            unsafe {
                let found = team.take_requests();
                // Pairs with the release in `Slot::post`.
                fence::<Agent>(Acquire);
                wave.sync();
                team.prefetch::<Q>(found);
                wave.sync();
                if let Some(ticket) = first.take()
                    && found > 0
                {
                    execute(
                        self.as_ptr(),
                        (found, batch),
                        #[inline(always)]
                        |i| start.after(i).request(),
                        apply,
                        #[inline(always)]
                        |i, reply| start.after(i).reply(reply),
                    );
                    served += found;
                    first = (found >= CHUNK).then(|| ticket.wrapping_add(found));
                }
            }
            wave.rejoin();
        }
    }
}

/// The lanes that fetch the requests of one holder: its whole wave, or else itself.
struct Team {
    wave: Lanes,
    is_whole_wave: bool,
    /// Whether the caller works for a holder at all.
    is_working: bool,
    rank: u32,
    len: u32,
    start: Slot,
}

impl Team {
    /// A collective of `wave`, in which each of the `holders` passes the slot at which to `start`.
    #[inline(always)]
    fn new(wave: Lanes, holders: Lanes, start: Slot) -> Self {
        let is_whole_wave = holders.count() == 1 && wave.count() > 1;
        let (rank, len, start) = match is_whole_wave {
            // SAFETY: the holder is in `wave`, and a slot is plain data.
            true => (wave.rank(), wave.count(), unsafe {
                wave.read(&start, holders.lowest())
            }),
            false => (0, 1, start),
        };
        let is_working = is_whole_wave || holders.contains(wave::lane());
        Self {
            wave,
            is_whole_wave,
            is_working,
            rank,
            len,
            start,
        }
    }

    /// A collective of the wave: takes requests until a slot has none, or it has a [`CHUNK`], and
    /// returns their number.
    ///
    /// # Safety
    /// The team's holder has served every ticket before the start, and will serve these.
    #[inline(always)]
    unsafe fn take_requests(&self) -> u32 {
        let (mut found, mut goes_on) = (0, self.is_working);
        loop {
            // SAFETY: each lane looks at one `SCAN` beyond what has been taken. It takes only slots
            // that are posted, as are all before them.
            let step = unsafe {
                let mine = self.start.after((found + self.rank * SCAN) as usize);
                let mut posted = if goes_on { mine.count_posted() } else { 0 };
                let mut step = posted;
                if self.is_whole_wave {
                    // The row ends with the first lane that has found a gap.
                    let gaps = self.wave.ballot(posted < SCAN);
                    let last = gaps.first().unwrap_or(self.wave.highest());
                    step = self.wave.read(&(self.rank * SCAN + posted), last);
                    if wave::lane() > last {
                        posted = 0;
                    }
                }
                mine.take(posted);
                step
            };
            found += step;
            goes_on = step == self.len * SCAN && found < CHUNK;
            if self.wave.ballot(goes_on).is_empty() {
                return found;
            }
        }
    }

    /// Brings the first `count` requests into the nearest cache. The holder fetches only a few
    /// ahead, which hides a hit there, but not a trip to L2.
    ///
    /// # Safety
    /// The team has taken them, and the caller has acquired since.
    #[inline(always)]
    unsafe fn prefetch<Q>(&self, count: u32) {
        let mut next = self.rank * Slot::IN_SECTOR;
        while next < count {
            let mut loaded = [0; UNROLL];
            unroll!(i => {
                // SAFETY: the caller's promise.
                loaded[i] = unsafe { self.start.after(next.min(count - 1) as usize).touch::<Q>() };
                next += self.len * Slot::IN_SECTOR;
            });
            // NVIDIA's prefetch instruction stops at L2, and ptxas drops a load that nothing uses.
            if loaded.into_iter().fold(0, |all, bits| all ^ bits) == u32::MAX {
                wave::sleep(1);
            }
        }
    }
}
