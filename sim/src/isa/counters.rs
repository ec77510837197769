//! The counters of outstanding operations, on which a wave waits.

use std::ops::{Index, IndexMut};

use super::Wait;

/// A wave stalls before it has more operations outstanding than a counter's six bits can count.
const MAX_OUTSTANDING: u64 = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counter {
    /// `vmcnt` or `loadcnt`. On gfx9 it counts stores too.
    Load,
    /// `vscnt` or `storecnt`.
    Store,
    /// The LDS operations in `lgkmcnt`, or `dscnt`.
    Lds,
    /// The scalar loads in `lgkmcnt`, or `kmcnt`.
    Scalar,
}

/// A number of operations for each counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counters([u64; 4]);

impl Counters {
    pub(crate) const MAX: Self = Self([u64::MAX; 4]);

    /// Whether each number is at least that of `other`.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own >= other)
    }

    /// The operations that are complete after `wait`, given those that were `issued` and that
    /// these are complete already. Each counter's complete in order, except scalar loads.
    pub(crate) fn after(mut self, wait: Wait, issued: &Self) -> Self {
        let scalar = wait.scalar.filter(|&left| left == 0).map(u64::from);
        let in_order = |left: Option<u8>| Some(left.map_or(MAX_OUTSTANDING, u64::from));
        let left = [
            in_order(wait.load),
            in_order(wait.store),
            in_order(wait.lds),
            scalar,
        ];
        for ((done, issued), left) in self.0.iter_mut().zip(issued.0).zip(left) {
            *done = left
                .map_or(0, |left| issued.saturating_sub(left))
                .max(*done);
        }
        self
    }

    /// Whether so many operations are outstanding that the oldest must have completed long ago.
    pub(crate) fn is_far_behind(&self, issued: &Self, counter: Counter) -> bool {
        issued[counter] - self[counter] > 2 * MAX_OUTSTANDING
    }
}

impl Index<Counter> for Counters {
    type Output = u64;

    fn index(&self, counter: Counter) -> &u64 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Counters {
    fn index_mut(&mut self, counter: Counter) -> &mut u64 {
        &mut self.0[counter as usize]
    }
}
