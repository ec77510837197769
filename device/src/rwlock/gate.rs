//! The algorithm behind [`RwLock`](super::RwLock): a gate for readers, and a queue for writers.
//!
//! The writer at the front closes the gate, and waits for the readers inside to leave. When it has
//! finished it opens the gate, which admits every reader that came meanwhile, even if the next
//! writer closes it again at once. This is Brandenburg and Anderson's phase-fair ticket lock,
//! except that a writer may leave the gate closed for the next: a round of readers costs three
//! trips to memory, however few they are.

use crate::{
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    raw::{Poll, RawLock, TURN_NS, sleep_for},
    scope::Scope,
};

/// The most writers that go between two rounds of readers, whose cost they then share.
const WRITERS_IN_A_ROW: u32 = 32;
/// A waiting reader sleeps this long for each in the crowd, about twice what a poll occupies the
/// cache. So however many they are, they leave it time for the writers.
const CROWD_NS: u32 = 4;

/// Two bits that count the gate's moves, and are odd while it is closed. A reader that it has
/// admitted can tell, even if it has closed again: it cannot move further until that reader leaves.
const GATE: u32 = 0b11;
/// One, in a count that lies above the gate's bits.
const ONE: u32 = GATE + 1;
/// One more reader that has ever entered.
const ONE_ENTERED: u64 = (ONE as u64) << 32;
/// A reader entering.
const ENTER: u64 = ONE_ENTERED + ONE as u64;

#[repr(C)]
pub(super) struct GateLock<S: Scope> {
    /// | bits | meaning |
    /// |---|---|
    /// | 34..64 | the next ticket to hand out |
    /// | 2..32 | the ticket being served |
    /// | 0..2 | the gate, as the last writer left it |
    writers: Atomic<u64, S>,
    /// | bits | meaning |
    /// |---|---|
    /// | 34..64 | the readers that have ever entered |
    /// | 2..32 | those of them that are present: inside, or waiting at the gate |
    /// | 0..2 | the gate |
    readers: Atomic<u64, S>,
}

#[inline(always)]
fn high(word: u64) -> u32 {
    (word >> 32) as u32
}

#[inline(always)]
fn low(word: u64) -> u32 {
    word as u32 & !GATE
}

#[inline(always)]
fn gate(word: u64) -> u32 {
    word as u32 & GATE
}

#[inline(always)]
fn is_closed(word: u64) -> bool {
    word & 1 != 0
}

/// What to add to a word to change its low half, with no carry into the high half.
#[inline(always)]
fn step(from: u32, to: u32) -> u64 {
    u64::from(to).wrapping_sub(from.into())
}

#[derive(Clone, Copy)]
pub(super) struct Writer {
    /// Its ticket, and once that is up, the whole low half of `writers`.
    turn: u32,
    /// How many writers are known to be waiting behind it.
    behind: u32,
    /// Once it has closed the gate, how many readers had entered by then.
    draining: Option<u32>,
}

impl Writer {
    #[inline(always)]
    fn new(turn: u32) -> Self {
        Self {
            turn,
            behind: 0,
            draining: None,
        }
    }
}

impl<S: Scope> GateLock<S> {
    #[inline(always)]
    fn queue(&self, writer: &mut Writer, writers: u64) -> Poll {
        let ahead = writer.turn.wrapping_sub(low(writers)) / ONE;
        if ahead > 0 {
            return sleep_for::<S>(ahead - 1, TURN_NS);
        }
        writer.behind = high(writers).wrapping_sub(writer.turn.wrapping_add(ONE)) / ONE;
        writer.turn = writers as u32;
        if is_closed(writers) {
            return Poll::Ready(());
        }
        // Pairs with the release in `release`, so that the gate has opened before it closes.
        fence::<S>(Acquire);
        let readers = self.readers.fetch_add(1, Relaxed);
        writer.draining = Some(high(readers));
        Self::drain(high(readers), readers)
    }

    /// Whether all of the first `entered` readers have left.
    #[inline(always)]
    fn drain(entered: u32, readers: u64) -> Poll {
        let left = high(readers).wrapping_sub(low(readers));
        match entered == left {
            true => Poll::Ready(()),
            false => Poll::Sleep(0),
        }
    }

    #[inline(always)]
    pub(super) fn reader(&self) -> Reader<'_, S> {
        Reader {
            readers: &self.readers,
            found: 0,
        }
    }

    #[inline(always)]
    pub(super) fn try_read(&self) -> Option<Pass<'_, S>> {
        if is_closed(self.readers.load(Relaxed)) {
            return None;
        }
        let mut reader = self.reader();
        let Poll::Ready(pass) = reader.poll() else {
            reader.withdraw();
            return None;
        };
        Some(pass)
    }
}

// SAFETY: each ticket is handed out once and served once. Its holder wins when the gate is closed
// and the readers have left, by a read of `readers` that follows their releases.
unsafe impl<S: Scope> RawLock for GateLock<S> {
    type Scope = S;
    type Claim = Writer;
    const UNLOCKED: Self = Self {
        writers: Atomic::new(0),
        readers: Atomic::new(0),
    };

    #[inline(always)]
    fn join(&self) -> (Writer, Poll) {
        let ticket = u64::from(ONE) << 32;
        let writers = self.writers.fetch_add(ticket, Relaxed);
        let mut writer = Writer::new(high(writers));
        let answer = self.queue(&mut writer, writers.wrapping_add(ticket));
        (writer, answer)
    }

    #[inline(always)]
    fn poll(&self, writer: &mut Writer) -> Poll {
        match writer.draining {
            None => self.queue(writer, self.writers.load(Relaxed)),
            Some(entered) => Self::drain(entered, self.readers.load(Relaxed)),
        }
    }

    #[inline(always)]
    fn try_join(&self) -> Option<Writer> {
        let (writers, readers) = (self.writers.load(Relaxed), self.readers.load(Relaxed));
        if high(writers) != low(writers) || low(readers) != 0 || gate(readers) != gate(writers) {
            return None;
        }
        let taken = writers.wrapping_add(u64::from(ONE) << 32);
        // Pairs with the release in `release`, so that the gate has opened before it closes.
        (self
            .writers
            .compare_exchange(writers, taken, Acquire, Relaxed))
        .ok()?;
        let turn = writers as u32;
        if (self
            .readers
            .compare_exchange(readers, readers + 1, Relaxed, Relaxed))
        .is_ok()
        {
            return Some(Writer::new(turn));
        }
        self.writers
            .fetch_add(step(turn, turn.wrapping_add(ONE)), Relaxed);
        None
    }

    #[inline(always)]
    unsafe fn release(&self, writer: Writer) {
        let next = (writer.turn & !GATE).wrapping_add(ONE);
        let mut gate = writer.turn & GATE | 1;
        if writer.behind == 0 || next.is_multiple_of(WRITERS_IN_A_ROW * ONE) {
            let open = (gate + 1) & GATE;
            self.readers.fetch_add(step(gate, open), Relaxed);
            // Pairs with the acquire of the next writer to close the gate.
            fence::<S>(Release);
            gate = open;
        }
        self.writers
            .fetch_add(step(writer.turn, next | gate), Relaxed);
    }
}

/// A reader on its way in.
pub(super) struct Reader<'a, S: Scope> {
    readers: &'a Atomic<u64, S>,
    /// The closed gate at which it is waiting, or zero before it has entered.
    found: u32,
}

impl<'a, S: Scope> Reader<'a, S> {
    /// Once called, it must be called until it is ready, or be followed by `withdraw`.
    #[inline(always)]
    pub(super) fn poll(&mut self) -> Poll<Pass<'a, S>> {
        let readers;
        if self.found == 0 {
            readers = self.readers.fetch_add(ENTER, Relaxed);
            self.found = gate(readers) | 1;
        } else {
            readers = self.readers.load(Relaxed);
        }
        if gate(readers) == self.found {
            return Poll::Sleep((low(readers) / ONE).wrapping_mul(CROWD_NS));
        }
        // Pairs with the release in the last writer's `Hold`.
        fence::<S>(Acquire);
        Poll::Ready(Pass(self.readers))
    }

    /// Stops waiting, as if it had never entered.
    #[inline(always)]
    pub(super) fn withdraw(&self) {
        let readers = self.readers.fetch_add(ENTER.wrapping_neg(), Relaxed);
        if is_closed(readers) && gate(readers) != self.found {
            // It was admitted meanwhile, and the next writer is waiting to count it out.
            self.readers.fetch_add(ONE_ENTERED, Relaxed);
        }
    }
}

/// A reader that is inside, until this is dropped.
pub(super) struct Pass<'a, S: Scope>(&'a Atomic<u64, S>);

impl<S: Scope> Drop for Pass<'_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        // Pairs with the acquire in the next writer's `Hold`.
        self.0.fetch_add(step(ONE, 0), Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scope::Agent;

    /// Every counter is two steps short of wrapping.
    fn worn() -> GateLock<Agent> {
        let count = u64::from((2 * ONE).wrapping_neg());
        GateLock {
            writers: Atomic::new(count << 32 | count),
            readers: Atomic::new(count << 32),
        }
    }

    fn pass<'a>(reader: &mut Reader<'a, Agent>) -> Option<Pass<'a, Agent>> {
        match reader.poll() {
            Poll::Ready(pass) => Some(pass),
            Poll::Sleep(_) => None,
        }
    }

    #[test]
    fn a_writer_waits_only_for_the_readers_ahead_of_it_across_the_wrap() {
        let lock = worn();
        for _ in 0..5 {
            let early = lock.try_read().unwrap();
            let (mut writer, answer) = lock.join();
            let mut late = lock.reader();
            assert!(answer != Poll::Ready(()) && pass(&mut late).is_none());
            drop(early);
            assert_eq!(lock.poll(&mut writer), Poll::Ready(()));
            assert!(pass(&mut late).is_none());
            // SAFETY: the writer has won.
            unsafe { lock.release(writer) };
            let _late = pass(&mut late).unwrap();
            assert!(lock.try_join().is_none());
        }
    }

    #[test]
    fn a_reader_gets_in_while_writers_keep_coming() {
        let lock = GateLock::<Agent>::UNLOCKED;
        let mut writers = [(); 40].map(|()| lock.join().0);
        // SAFETY: the first writer won as it joined.
        unsafe { lock.release(writers[0]) };
        assert_eq!(lock.poll(&mut writers[1]), Poll::Ready(()));
        let mut reader = lock.reader();
        for turn in 1..WRITERS_IN_A_ROW as usize {
            assert!(pass(&mut reader).is_none());
            // SAFETY: this writer has won.
            unsafe { lock.release(writers[turn]) };
            let won = lock.poll(&mut writers[turn + 1]) == Poll::Ready(());
            assert_eq!(won, turn + 1 < WRITERS_IN_A_ROW as usize);
        }
        assert!(pass(&mut reader).is_some());
    }

    #[test]
    fn a_reader_that_withdraws_holds_up_no_writer() {
        // Whether it leaves before the gate opens, after, or after it has closed again.
        for moves in 0..3 {
            let lock = worn();
            let (first, mut reader) = (lock.try_join().unwrap(), lock.reader());
            assert!(pass(&mut reader).is_none());
            let withdraw_after = |done| (done == moves).then(|| reader.withdraw());
            withdraw_after(0);
            // SAFETY: the writer has won.
            unsafe { lock.release(first) };
            withdraw_after(1);
            let (mut second, _) = lock.join();
            withdraw_after(2);
            assert_eq!(lock.poll(&mut second), Poll::Ready(()));
        }
    }
}

/// The gate must open before it closes again, or it would be open while a writer is inside. Loom
/// keeps updates of different words in order, so it cannot show that. It can show the cause: a
/// write before the opening does not happen before a read after the closing.
#[cfg(all(test, loom))]
mod models {
    use loom::{cell::UnsafeCell, sync::Arc, thread};

    use super::*;
    use crate::{scope::Agent, wait::watch};

    /// The steps run bare, without the fences that a `Hold` would add.
    fn opens_before_it_closes(take: fn(&GateLock<Agent>) -> bool) {
        crate::model(3, move || {
            let shared = Arc::new((GateLock::<Agent>::UNLOCKED, UnsafeCell::new(())));
            let (first, theirs) = (shared.0.try_join().unwrap(), shared.clone());
            let second = thread::spawn(move || take(&theirs.0).then(|| theirs.1.with(|_| ())));
            shared.1.with_mut(|_| ());
            // SAFETY: that writer has won.
            unsafe { shared.0.release(first) };
            second.join().unwrap();
        });
    }

    #[test]
    fn for_a_writer_that_queues() {
        opens_before_it_closes(|lock| {
            let (mut writer, answer) = lock.join();
            if answer != Poll::Ready(()) {
                watch(|| lock.poll(&mut writer));
            }
            true
        });
    }

    #[test]
    fn for_a_writer_that_only_tries() {
        opens_before_it_closes(|lock| lock.try_join().is_some());
    }
}
