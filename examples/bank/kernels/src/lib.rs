//! Transfers between accounts that each have a lock.

#![no_std]

use wavelock::grid::StrideMut;
use wavelock::{DeviceData, Mutex, kernel};

#[derive(Clone, Copy, DeviceData)]
#[repr(C)]
pub struct Transfer {
    pub from: usize,
    pub to: usize,
    pub amount: i64,
}

/// Makes each transfer that its payer can afford, and notes how much it moved.
#[kernel]
pub fn settle(balances: &[Mutex<i64>], transfers: &[Transfer], moved: StrideMut<'_, i64>) {
    for (i, moved) in moved {
        let Transfer { from, to, amount } = transfers[i];
        // Another thread, even of this wave, may want the same two the other way round.
        let paid = balances[from].with_both(&balances[to], |from, to| {
            let amount = if *from >= amount { amount } else { 0 };
            *from -= amount;
            *to += amount;
            amount
        });
        // The only error is one account given twice, which moves nothing.
        *moved = paid.unwrap_or(0);
    }
}
