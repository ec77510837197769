//! Thousands of transfers at once, each under the locks of two accounts. No money is made or lost.

use anyhow::{Result, ensure};
use bank_kernels::{Transfer, settle};
use wavelock::Mutex;
use wavelock_host::{Device, Shape};

const OPENING_BALANCE: i64 = 1000;

fn main() -> Result<()> {
    let device = Device::open(wavelock_host::kernels!())?;
    let (accounts, transfers) = (256, 8192);
    let made = run_bank(&device, accounts, transfers)?;
    println!(
        "{} made {made} of {transfers} transfers; the {accounts} accounts still hold {} in all",
        device.info().name,
        OPENING_BALANCE * accounts as i64
    );
    Ok(())
}

/// Settles random transfers, audits the result, and returns how many were made.
fn run_bank(device: &Device, accounts: usize, transfers: usize) -> Result<usize> {
    let mut random = fastrand::Rng::with_seed(1);
    let transfers = Vec::from_iter((0..transfers).map(|_| Transfer {
        from: random.usize(..accounts),
        to: random.usize(..accounts),
        amount: random.i64(1..=500),
    }));

    let balances = device.buffer_from((0..accounts).map(|_| Mutex::new(OPENING_BALANCE)))?;
    let orders = device.buffer(&transfers)?;
    let mut moved = device.zeroed_buffer(transfers.len())?;
    let shape = Shape::new(transfers.len().div_ceil(256) as u32, 256);
    device.launch(settle(&balances, &orders, &mut moved), shape)?;

    let balances = Vec::from_iter(balances.read()?.into_iter().map(Mutex::into_inner));
    let moved = moved.read()?;
    audit(&balances, &transfers, &moved)?;
    Ok(moved.iter().filter(|&&amount| amount > 0).count())
}

/// Which transfers bounce depends on the order, so the CPU replays those that the GPU made.
fn audit(balances: &[i64], transfers: &[Transfer], moved: &[i64]) -> Result<()> {
    let mut expected = vec![OPENING_BALANCE; balances.len()];
    let total: i64 = expected.iter().sum();
    for (transfer, &amount) in transfers.iter().zip(moved) {
        ensure!(
            amount == 0 || amount == transfer.amount,
            "a transfer was made in part"
        );
        expected[transfer.from] -= amount;
        expected[transfer.to] += amount;
    }
    ensure!(
        balances.iter().sum::<i64>() == total,
        "the total has changed"
    );
    ensure!(
        balances.iter().all(|&balance| balance >= 0),
        "an account is overdrawn"
    );
    ensure!(balances == expected, "the CPU's balances differ");
    Ok(())
}

#[test]
fn no_schedule_deadlocks_or_loses_money() {
    // With so few accounts, every wave has lanes that want the same pair crosswise.
    wavelock_host::simulate(wavelock_host::kernels!(), 0..20, |device| {
        assert!(run_bank(device, 5, 300)? > 0);
        Ok(())
    });
}
