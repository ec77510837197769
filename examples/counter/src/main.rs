//! Thousands of GPU threads add to one number, under one mutex.

use anyhow::{Result, ensure};
use wavelock::Mutex;
use wavelock_host::{Device, Shape};

fn count(device: &Device, shape: Shape) -> Result<u64> {
    let total = device.object(Mutex::new(0))?;
    device.launch(counter_kernels::count(&total, 1), shape)?;
    Ok(total.read()?.into_inner())
}

fn main() -> Result<()> {
    let device = Device::open(wavelock_host::kernels!())?;
    let shape = Shape::new(64, 256);
    let total = count(&device, shape)?;
    println!("{} counted to {total}", device.info().name);
    ensure!(total == shape.threads(), "expected {}", shape.threads());
    Ok(())
}

#[test]
fn no_schedule_loses_a_count() {
    wavelock_host::simulate(wavelock_host::kernels!(), 0..100, |device| {
        assert_eq!(count(device, Shape::new(4, 96))?, 4 * 96);
        Ok(())
    });
}
