#![no_std]

use wavelock::{Mutex, kernel};

/// Every thread adds `step` to a plain integer, under one lock.
#[kernel]
pub fn count(total: &Mutex<u64>, step: u64) {
    total.with(|total| *total += step);
}
