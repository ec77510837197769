//! Sleeping in a queue that may move faster than expected.

use crate::wave::MAX_SLEEP_NS;

/// Shortens a waiter's sleeps, by halving them up to `HALVINGS` times.
///
/// In a FIFO queue one late waiter stalls all the rest. So it starts with the shortest, and then
/// aims to wake after between an eighth and a half of the way.
#[derive(Clone, Copy)]
pub(crate) struct Pace<const HALVINGS: u32> {
    /// The last estimate.
    before: u32,
    halvings: u32,
}

impl<const HALVINGS: u32> Pace<HALVINGS> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self {
            before: 0,
            halvings: HALVINGS,
        }
    }

    /// The next sleep, given an `estimate` that is in proportion to the waiter's place in the queue.
    #[inline(always)]
    pub(crate) fn next(&mut self, estimate: u32) -> u32 {
        let moved = self.before.wrapping_sub(estimate);
        if moved > self.before / 2 {
            self.halvings = HALVINGS.min(self.halvings + 1);
        } else if moved < self.before / 8 && estimate >> self.halvings < MAX_SLEEP_NS {
            self.halvings = self.halvings.saturating_sub(1);
        }
        self.before = estimate;
        estimate >> self.halvings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The polls of a waiter at `place`, who expects 256 ns for each, and how late it then is.
    fn wait(place: u32, actual_ns: u32) -> (u32, u32) {
        let (mut pace, mut now, mut polls) = (Pace::<5>::new(), 0, 0);
        while now < place * actual_ns {
            now += 256 + pace.next((place - now / actual_ns) * 256).min(MAX_SLEEP_NS);
            polls += 1;
        }
        (polls, now - place * actual_ns)
    }

    #[test]
    fn a_waiter_is_punctual_and_polls_seldom_at_any_speed() {
        for place in [100, 5_000, 250_000] {
            for actual_ns in [10, 14, 60, 256, 800] {
                let (polls, late_ns) = wait(place, actual_ns);
                // The longest sleeps that fit, and then an eighth of the way at a time.
                let eighths = f64::from(place * actual_ns / 256).log(8.0 / 7.0);
                let most = place * actual_ns / MAX_SLEEP_NS + eighths as u32;
                assert!(late_ns <= 512, "{place} at {actual_ns}: {late_ns} ns late");
                assert!(polls <= most, "{place} at {actual_ns}: {polls} polls");
            }
        }
    }
}
