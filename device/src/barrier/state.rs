//! The word of a barrier.

/// | bits | meaning |
/// |---|---|
/// | 56..64 | the round |
/// | 32..56 | its arrivals |
/// | 0..32 | the count, which is signed and borrows from the bits above |
///
/// A count of zero or less is relative to all the threads of the scope. A thread drops out by
/// lowering the count in place of arriving.
///
/// The last to arrive closes the round: it trades `count` arrivals for one round. Unless there is
/// a completion function, nobody waits for that second trip to memory, since `count` arrivals or
/// more already mean the next round.
#[derive(Clone, Copy, Debug)]
pub(super) struct State {
    pub(super) word: u64,
    /// The threads of the scope.
    pub(super) everyone: u32,
}

const ONE_ROUND: u32 = 1 << 24;
/// Leaves room for the arrivals of two rounds.
pub(super) const MAX_COUNT: u32 = ONE_ROUND / 2;

/// What some threads add to the word.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Arrive(u32),
    Drop(u32),
}

impl Step {
    #[inline(always)]
    pub(super) fn addend(self) -> u64 {
        match self {
            Self::Arrive(threads) => u64::from(threads) << 32,
            Self::Drop(threads) => u64::from(threads).wrapping_neg(),
        }
    }
}

impl State {
    #[inline(always)]
    pub(super) fn count(self) -> u32 {
        match self.word as i32 {
            count @ 1.. => count as u32,
            dropped => self.everyone.wrapping_add_signed(dropped),
        }
    }

    /// The round and its arrivals.
    #[inline(always)]
    fn tally(self) -> u32 {
        (self.word.wrapping_add(1 << 31) >> 32) as u32
    }

    /// The arrivals that the round still needs. Zero or less if it is waiting to be closed.
    #[inline(always)]
    pub(super) fn missing(self) -> i32 {
        self.count().wrapping_sub(self.tally() % ONE_ROUND) as i32
    }

    /// The number of rounds that have been closed, modulo 256.
    #[inline(always)]
    pub(super) fn closed_rounds(self) -> u32 {
        self.tally() / ONE_ROUND
    }

    /// The number of rounds in which all have arrived, modulo 256.
    #[inline(always)]
    pub(super) fn round(self) -> u32 {
        self.tally()
            .wrapping_add(ONE_ROUND.wrapping_sub(self.count()))
            / ONE_ROUND
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn check_room_for(self, step: Step) {
        let (Step::Arrive(threads) | Step::Drop(threads)) = step;
        assert!(
            threads as i32 <= self.missing(),
            "more arrivals than the round needs"
        );
    }

    /// If `step` is the last of its round, what closes that round.
    #[inline(always)]
    pub(super) fn closing_after(self, step: Step) -> Option<Step> {
        let (threads, dropped) = match step {
            Step::Arrive(threads) => (threads, 0),
            Step::Drop(threads) => (threads, threads),
        };
        let is_last = (self.missing() as u32).wrapping_sub(1) < threads;
        is_last.then_some(Step::Arrive(
            ONE_ROUND.wrapping_sub(self.count().wrapping_sub(dropped)),
        ))
    }

    /// If the next round filled up before `closing` was added to this state, what closes that one.
    #[inline(always)]
    pub(super) fn closing_next(self, closing: Step) -> Option<Step> {
        let word = self.word.wrapping_add(closing.addend());
        let next = Self { word, ..self };
        let is_full = next.missing() <= 0 && next.count() > 0;
        is_full.then_some(Step::Arrive(ONE_ROUND.wrapping_sub(next.count())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Barriers for `count` threads: one that names the number, and one for everyone.
    fn barriers(count: u32) -> [State; 2] {
        let state = |word, everyone| State { word, everyone };
        [state(count.into(), 99), state(0, count)]
    }

    fn after(state: State, step: Step) -> State {
        let word = state.word.wrapping_add(step.addend());
        State { word, ..state }
    }

    #[test]
    fn a_round_is_complete_before_it_is_closed() {
        for count in [1, 3, MAX_COUNT] {
            for state in barriers(count) {
                let round = |arrivals| after(state, Step::Arrive(arrivals)).round();
                assert_eq!(round(count - 1), 0);
                assert_eq!(round(count), 1);
                assert_eq!(round(2 * count - 1), 1);
                assert_eq!(round(ONE_ROUND + count - 1), 1);
            }
        }
    }

    #[test]
    fn a_round_that_fills_up_while_a_dropped_thread_closes_the_last_is_closed_too() {
        for state in barriers(5) {
            let waiting = after(state, Step::Arrive(3));
            assert!(state.closing_after(Step::Arrive(3)).is_none());
            let closing = waiting.closing_after(Step::Drop(2)).unwrap();
            let open = after(waiting, Step::Drop(2));
            assert_eq!(
                (open.round(), open.closed_rounds(), open.count()),
                (1, 0, 3)
            );
            assert!(open.closing_next(closing).is_none());

            assert!(open.closing_after(Step::Arrive(3)).is_none());
            let overtaken = after(open, Step::Arrive(3));
            let next = overtaken.closing_next(closing).unwrap();
            let done = after(after(overtaken, closing), next);
            assert_eq!(
                (done.round(), done.closed_rounds(), done.missing()),
                (2, 2, 3)
            );
        }
    }
}
