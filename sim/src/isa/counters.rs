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
    #[inline]
    pub(crate) fn after(self, wait: Wait, issued: &Self) -> Self {
        let in_order = |counter, left: Option<u8>| {
            let left = left.map_or(MAX_OUTSTANDING, u64::from);
            self[counter].max(issued[counter].saturating_sub(left))
        };
        let scalar = if wait.scalar == Some(0) {
            issued
        } else {
            &self
        };
        Self([
            in_order(Counter::Load, wait.load),
            in_order(Counter::Store, wait.store),
            in_order(Counter::Lds, wait.lds),
            scalar[Counter::Scalar],
        ])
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
