//! A [`PseudoLock`] used alone, with no guard.

use core::mem;

use super::one::Hold;
use crate::{Fault, raw::PseudoLock, scope::Scope, wave::Solo};

impl<S: Scope, const K: u32, const PAUSE: u32> PseudoLock<S, K, PAUSE> {
    /// Waits for the lock. Call [`unlock`](Self::unlock) before the closure that lent `solo` ends.
    ///
    /// # Progress
    /// As for [`Mutex::lock`](crate::Mutex::lock).
    #[inline(always)]
    pub fn lock(&self, solo: &Solo) {
        mem::forget(Hold::take(self, solo));
    }

    /// Takes the lock if it is free.
    #[inline(always)]
    #[must_use]
    pub fn try_lock(&self, _: &Solo) -> bool {
        Hold::try_take(self).map(mem::forget).is_some()
    }

    /// Unlocks. If the caller is not the owner, it leaves the lock as it is and faults.
    #[inline(always)]
    pub fn unlock(&self) {
        if self.is_mine() {
            // SAFETY: the caller holds the lock, and `lock` forgot its `Hold`.
            drop(unsafe { Hold::resume(self, 0) });
        } else {
            Fault::UnlockByNonOwner.raise();
        }
    }
}
