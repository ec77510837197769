//! A lock that a launch can give up waiting for.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::watch::Watch;
use crate::{Result, lock};

/// A [`Stop`](crate::Stop) wakes nobody, so a waiting launch looks at it this often.
pub(crate) const WATCH_INTERVAL: Duration = Duration::from_millis(5);

/// Something that serves one launch at a time.
#[derive(Default)]
pub(crate) struct Turns {
    taken: Mutex<bool>,
    freed: Condvar,
}

/// Ends the turn when it is dropped.
pub(crate) struct Turn<'a>(&'a Turns);

impl Turns {
    /// Waits until no other launch has a turn, or fails once this one is due to stop.
    pub(crate) fn take(&self, watch: &Watch) -> Result<Turn<'_>> {
        let mut taken = lock(&self.taken);
        while *taken {
            watch.check_unstarted()?;
            let woken = self.freed.wait_timeout(taken, WATCH_INTERVAL);
            (taken, _) = woken.unwrap_or_else(PoisonError::into_inner);
        }
        *taken = true;
        Ok(Turn(self))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *lock(&self.0.taken) = false;
        self.0.freed.notify_one();
    }
}
