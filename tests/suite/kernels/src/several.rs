//! Several locks at once: named together, nested, and chosen from a table.

use core::time::Duration;

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::{DeviceData, LockTable, Mutex, grid, kernel, wave, workgroup};

use crate::{Plain, scatter};

/// What a transfer changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceData)]
#[repr(C)]
pub struct Account {
    /// All the balances add up to zero.
    pub balance: i64,
    /// How many transfers have touched it.
    pub visits: u64,
}

impl Account {
    /// Moves `amount` to another account.
    #[inline(always)]
    pub fn pay(&mut self, to: &mut Self, amount: usize) {
        (self.balance, self.visits) = (self.balance - amount as i64, self.visits + 1);
        (to.balance, to.visits) = (to.balance + amount as i64, to.visits + 1);
    }
}

/// The `n`th item that the calling thread picks.
#[inline(always)]
fn pick<T>(items: &[T], n: u32) -> &T {
    &items[scatter(grid::thread_index(), n, items.len())]
}

for_each_lock! {
    /// Each thread pays its index from one account to another, unless it picks one twice.
    pub fn transfer(accounts: &[Mutex<Account, L>], refused: &Atomic<u64>) {
        let pay = |from: &mut Account, to: &mut Account| from.pay(to, grid::thread_index());
        if pick(accounts, 0).with_both(pick(accounts, 1), pay).is_err() {
            refused.fetch_add(1, Relaxed);
        }
    }
}

/// Like `transfer`, in timed calls that are repeated until one succeeds.
#[kernel]
pub fn transfer_timed(accounts: &[Mutex<Account>], refused: &Atomic<u64>) {
    let pay = |from: &mut Account, to: &mut Account| from.pay(to, grid::thread_index());
    let patience = Duration::from_micros(20);
    loop {
        match pick(accounts, 0).with_both_timeout(pick(accounts, 1), patience, pay) {
            Ok(Ok(())) => return,
            Ok(Err(_)) => continue,
            Err(_) => break,
        }
    }
    refused.fetch_add(1, Relaxed);
}

/// Like `transfer`, from the first of four accounts to each of the others.
#[kernel]
pub fn transfer_among_four(accounts: &[Mutex<Account>], refused: &Atomic<u64>) {
    let picked = [0, 1, 2, 3].map(|n| pick(accounts, n));
    let paid = Mutex::with_all(picked, |[from, a, b, c]| {
        from.pay(a, grid::thread_index());
        from.pay(b, grid::thread_index());
        from.pay(c, grid::thread_index());
    });
    if paid.is_err() {
        refused.fetch_add(1, Relaxed);
    }
}

/// Each thread pays the bank from an account, with one `with` inside another.
#[kernel]
pub fn nest_in_two_tiers(accounts: &[Mutex<Account>], bank: &Mutex<Account>) {
    pick(accounts, 0).with(|from| bank.with(|bank| from.pay(bank, grid::thread_index())));
}

/// Even lanes take the first lock, and odd lanes the second. Each then takes the one `step` on.
#[kernel]
pub fn nest_side_by_side(locks: &[Mutex<u64>; 3], step: u32) {
    let outer = wave::lane() as usize % 2;
    let inner = &locks[(outer + step as usize) % 3];
    locks[outer].with(|outer| inner.with(|inner| *inner += *outer + 1));
}

/// Each thread adds 1 to a cell under its address, and then to two cells under both of theirs.
#[kernel]
pub fn table_by_address(cells: &[Plain<u64>], table: &LockTable<16>) {
    let [a, b, c] = [0, 1, 2].map(|n| pick(cells, n));
    // SAFETY: each cell is changed under the lock of its address.
    unsafe {
        table.with(a, || a.add(1));
        table.with_all([b, c], || {
            b.add(1);
            c.add(1);
        });
    }
}

/// Each thread adds 1 to a cell under its index, or if `broken`, under its workgroup's.
#[kernel]
pub fn table_by_key(cells: &[Plain<u64>], table: &LockTable<16>, broken: bool) {
    let index = scatter(grid::thread_index(), 0, cells.len());
    let (cell, key) = (
        &cells[index],
        if broken { workgroup::index() } else { index },
    );
    // SAFETY: each cell is changed under the lock of its index.
    table.with(key, || unsafe { cell.add(1) });
}
