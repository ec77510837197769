//! Memory orderings, one at a time or as a set.

use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use crate::{arch::load_part, sealed::Sealed};

/// An [`Ordering`], or an [`Orderings`] from which each operation picks its own.
pub trait Order: Sealed + Copy {
    #[doc(hidden)]
    fn for_load(self) -> Ordering;
    #[doc(hidden)]
    fn for_store(self) -> Ordering;
    #[doc(hidden)]
    fn for_update(self) -> Ordering;
}

/// An ordering for each kind of access, chosen once and passed to any operation.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering, Orderings};
///
/// const STATISTICS: Orderings = Orderings::DEFAULT.with_update(Ordering::Relaxed);
///
/// let hits: Atomic<u32> = Atomic::new(0);
/// hits.fetch_add(1, STATISTICS); // relaxed
/// assert_eq!(hits.load(STATISTICS), 1); // acquire
/// ```
///
/// In a constant, an illegal ordering does not compile:
///
/// ```compile_fail,E0080
/// # use wavelock::atomic::{Ordering, Orderings};
/// const WRONG: Orderings = Orderings::DEFAULT.with_load(Ordering::Release);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orderings {
    load: Ordering,
    store: Ordering,
    update: Ordering,
}

impl Orderings {
    /// Acquire loads, release stores, and updates that do both.
    pub const DEFAULT: Self = Self {
        load: Acquire,
        store: Release,
        update: AcqRel,
    };

    /// Sets the ordering of loads, and of a compare-exchange that fails.
    ///
    /// # Panics
    /// If `order` is `Release` or `AcqRel`.
    #[must_use]
    #[track_caller]
    pub const fn with_load(self, order: Ordering) -> Self {
        let load = legal_load(order);
        Self { load, ..self }
    }

    /// Sets the ordering of stores.
    ///
    /// # Panics
    /// If `order` is `Acquire` or `AcqRel`.
    #[must_use]
    #[track_caller]
    pub const fn with_store(self, order: Ordering) -> Self {
        let store = legal_store(order);
        Self { store, ..self }
    }

    /// Sets the ordering of read-modify-writes and fences.
    #[must_use]
    pub const fn with_update(self, update: Ordering) -> Self {
        Self { update, ..self }
    }
}

impl Default for Orderings {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Sealed for Orderings {}

impl Order for Orderings {
    #[inline(always)]
    fn for_load(self) -> Ordering {
        self.load
    }

    #[inline(always)]
    fn for_store(self) -> Ordering {
        self.store
    }

    #[inline(always)]
    fn for_update(self) -> Ordering {
        self.update
    }
}

impl Sealed for Ordering {}

impl Order for Ordering {
    #[inline(always)]
    #[track_caller]
    fn for_load(self) -> Ordering {
        legal_load(self)
    }

    #[inline(always)]
    #[track_caller]
    fn for_store(self) -> Ordering {
        legal_store(self)
    }

    #[inline(always)]
    fn for_update(self) -> Ordering {
        self
    }
}

#[inline(always)]
#[track_caller]
const fn legal_load(order: Ordering) -> Ordering {
    assert!(!matches!(order, Release | AcqRel), "a load cannot release");
    order
}

#[inline(always)]
#[track_caller]
const fn legal_store(order: Ordering) -> Ordering {
    assert!(!matches!(order, Acquire | AcqRel), "a store cannot acquire");
    order
}

/// The weakest ordering that serves both outcomes of a compare-exchange: on a GPU they are one
/// instruction with one set of fences.
#[inline(always)]
pub(super) fn either_way(success: Ordering, failure: Ordering) -> Ordering {
    match (success, failure) {
        (_, SeqCst) => SeqCst,
        (_, Relaxed) => success,
        _ if load_part(success) != Relaxed => success,
        (Release, _) => AcqRel,
        _ => Acquire,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compare_exchange_is_as_strong_as_both_of_its_orderings() {
        let merged =
            |failure| [Relaxed, Acquire, Release, AcqRel, SeqCst].map(|s| either_way(s, failure));
        assert_eq!(merged(Relaxed), [Relaxed, Acquire, Release, AcqRel, SeqCst]);
        assert_eq!(merged(Acquire), [Acquire, Acquire, AcqRel, AcqRel, SeqCst]);
        assert_eq!(merged(SeqCst), [SeqCst; 5]);
    }
}
