//! Chosen threads add 1 to a plain counter under a lock.

use wavelock::{Mutex, kernel, raw::PseudoLock, scope::Agent, wave, workgroup};

for_each_lock! {
    /// Every thread adds 1.
    pub fn all_threads_once(total: &Mutex<u64, L>) {
        total.with(|total| *total += 1);
    }

    /// The first thread of each workgroup adds 1, through a guard.
    pub fn block_leader_once(total: &Mutex<u64, L>) {
        workgroup::leader(|solo| *total.lock(solo) += 1);
    }

    /// The first lane of each wave adds 1.
    pub fn warp_leader_once(total: &Mutex<u64, L>) {
        if wave::is_leader() {
            total.with(|total| *total += 1);
        }
    }
}

/// Every thread adds 1, and takes the long sleep after every second failure.
#[kernel]
pub fn impatient_threads_once(total: &Mutex<u64, PseudoLock<Agent, 2>>) {
    total.with(|total| *total += 1);
}
