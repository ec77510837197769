//! Kernels of two modules, together.

use std::time::Duration;

use host_tests::{assert_says, assert_works, device, kernels, own_code};
use wavelock_host::{Launch, Result, Shape};

const SHAPE: Shape = Shape::new(2, 40);

#[test]
fn kernels_of_two_modules_overlap_and_share_a_lock() -> Result<()> {
    let device = device();
    let other = device.load(own_code(&device))?;
    let (roll, total) = (device.zeroed_object()?, device.zeroed_object()?);
    let input = device.buffer(&[1; 100])?;
    // Neither kernel ends before the other has started.
    let meet = || kernels::roll_call(&roll, 4);
    device.run(Launch::new(meet(), SHAPE).alongside_from(&other, meet(), SHAPE))?;
    let add = |scale| kernels::sum(&total, &input, scale);
    device.run(Launch::new(add(1), SHAPE).alongside_from(&other, add(10), SHAPE))?;
    assert_eq!(total.read()?.into_inner(), 1100);
    Ok(())
}

#[test]
fn one_stream_runs_kernels_of_two_modules_with_their_own_statics() -> Result<()> {
    let device = device();
    let (own, other) = (device.module()?, device.load(own_code(&device))?);
    let outs = [(); 3].map(|()| device.zeroed_object().unwrap());
    let mut stream = device.stream()?;
    for (module, out) in [own, &other, own].into_iter().zip(&outs) {
        stream.launch_from(module, kernels::count_launches(out), Shape::new(1, 1))?;
    }
    drop(other);
    stream.wait()?;
    assert_eq!(outs.map(|out| out.read().unwrap().into_inner()), [1, 1, 2]);
    Ok(())
}

#[test]
fn a_panic_under_a_lock_ends_the_waiters_of_the_other_module() -> Result<()> {
    let device = device();
    let other = device.load(own_code(&device))?;
    // A deadline would end the waiters too.
    let mut stream = device.stream()?.deadline(Duration::MAX);
    let input = device.buffer(&[1; 100])?;
    let place = format!("lib.rs:{}", kernels::ADD_AT_LINE);

    let total = device.zeroed_object()?;
    let both = Launch::new(kernels::sum(&total, &input, 1), SHAPE);
    let both = both.alongside_from(&other, kernels::add_at(&total, &input, 100), SHAPE);
    let result = device.run(both.deadline(Duration::MAX));
    assert_says(result, &["`add_at`", "panicked", &place]);

    let total = device.zeroed_object()?;
    stream.launch_from(&other, kernels::add_at(&total, &input, 100), SHAPE)?;
    let queued = stream.launch(kernels::sum(&total, &input, 1), SHAPE);
    assert_says(queued.and(stream.wait()), &["`add_at`", "panicked", &place]);
    assert_works(&device);
    Ok(())
}

#[test]
fn a_module_of_another_device_is_refused() -> Result<()> {
    let (device, other) = (device(), device());
    let out = device.zeroed_object()?;
    let call = || kernels::count_launches(&out);
    let both = Launch::new(call(), SHAPE).alongside_from(other.module()?, call(), SHAPE);
    assert_says(device.run(both), &["module is on another `Device`"]);
    Ok(())
}
