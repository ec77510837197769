use std::thread;
use std::time::Duration;

use host_tests::{
    abandoned_mutex, assert_gives_up_waiting, assert_says, assert_works, device, kernels,
};
use wavelock_host::{Error, Fault, Launch, RawCall, Result, Shape, Stop};

#[test]
fn a_panic_under_a_lock_names_its_line_and_leaves_the_device_usable() {
    let device = device();
    let input = device.buffer(&[1, 2]).unwrap();
    // Twice, since the first fault must not use the mailbox up.
    for _ in 0..2 {
        let total = device.zeroed_object().unwrap();
        let result = device.launch(kernels::add_at(&total, &input, 2), Shape::new(4, 128));
        let place = format!("lib.rs:{}", kernels::ADD_AT_LINE);
        assert_says(result, &["`add_at`", "panicked", &place]);
        assert_works(&device);
    }
}

#[test]
fn misuse_of_a_lock_is_a_named_fault() {
    let device = device();
    let lock = device.zeroed_object().unwrap();
    let result = device.launch(kernels::lock_twice(&lock), Shape::new(3, 64));
    let Err(Error::Fault {
        fault, location, ..
    }) = result
    else {
        panic!("{result:?}");
    };
    assert_eq!((fault, location), (Fault::RecursiveLock, None));
}

#[test]
fn a_kernel_that_waits_for_ever_is_stopped_at_its_deadline() {
    let device = device();
    let (total, input) = (abandoned_mutex(&device), device.buffer(&[1; 256]).unwrap());
    // Without a `Stop`, the simulator would report the hang before the deadline.
    let never = Stop::new();
    let launch = Launch::new(kernels::sum(&total, &input, 1), Shape::new(2, 128)).stop_on(&never);
    let result = device.run(launch.deadline(Duration::from_millis(50)));
    assert!(matches!(result, Err(Error::Deadline { .. })), "{result:?}");
    assert_works(&device);
}

#[test]
fn a_grid_barrier_that_cannot_complete_times_out() {
    let device = device();
    let limit = device
        .module()
        .unwrap()
        .max_resident_workgroups("gather", 1024)
        .unwrap();
    let (barrier, never) = (
        device.zeroed_object::<wavelock::GridBarrier>().unwrap(),
        Stop::new(),
    );
    // SAFETY: that is its one parameter. By name it is not cooperative, and so is not refused.
    let gather = unsafe { RawCall::new("gather") }.pointer(&barrier);
    let launch = Launch::new(gather, Shape::new(2 * limit + 1, 1024)).stop_on(&never);
    let result = device.run(launch.deadline(Duration::from_millis(50)));
    assert!(matches!(result, Err(Error::Deadline { .. })), "{result:?}");
    assert_works(&device);
}

#[test]
fn another_thread_can_stop_a_waiting_kernel() {
    let device = device();
    let (total, input) = (abandoned_mutex(&device), device.buffer(&[1]).unwrap());
    let stop = Stop::new();
    let launch = Launch::new(kernels::sum(&total, &input, 1), Shape::new(1, 64)).stop_on(&stop);
    let result = thread::scope(|scope| {
        let launched = scope.spawn(|| device.run(launch));
        thread::sleep(Duration::from_millis(20));
        stop.request();
        launched.join().unwrap()
    });
    assert!(matches!(result, Err(Error::Stopped { .. })), "{result:?}");
    assert_works(&device);
}

#[test]
fn a_launch_gives_up_waiting_for_its_module() {
    let device = device();
    assert_gives_up_waiting(&device, device.module().unwrap());
}

#[test]
fn a_stream_is_stopped_at_its_deadline_whether_it_waits_or_overflows() -> Result<()> {
    let device = device();
    let (total, input) = (abandoned_mutex(&device), device.buffer(&[1])?);
    let (never, deadline) = (Stop::new(), Duration::from_millis(50));
    let mut stream = device.stream()?.deadline(deadline).stop_on(&never);
    for count in [1, 300] {
        let launch = |_| stream.launch(kernels::sum(&total, &input, 1), Shape::new(1, 1));
        let queued = (0..count).try_for_each(launch);
        assert_eq!(queued.is_ok(), count == 1);
        let result = queued.and(stream.wait());
        assert!(matches!(result, Err(Error::Deadline { .. })), "{result:?}");
        assert_works(&device);
    }
    Ok(())
}

#[test]
fn another_thread_can_stop_a_stream_which_then_takes_no_more() -> Result<()> {
    let device = device();
    let (total, input) = (abandoned_mutex(&device), device.buffer(&[1])?);
    let stop = Stop::new();
    let mut stream = device.stream()?.stop_on(&stop);
    stream.launch(kernels::sum(&total, &input, 1), Shape::new(1, 64))?;
    let result = thread::scope(|scope| {
        let waiting = scope.spawn(|| stream.wait());
        thread::sleep(Duration::from_millis(20));
        stop.request();
        waiting.join().unwrap()
    });
    assert!(matches!(result, Err(Error::Stopped { .. })), "{result:?}");
    let late = stream.launch(kernels::sum(&total, &input, 1), Shape::new(1, 1));
    assert_says(late, &["`sum`", "before it started"]);
    assert_works(&device);
    Ok(())
}

#[test]
fn a_stream_that_is_ended_by_the_deadline_of_another_does_not_blame_a_stop() -> Result<()> {
    let device = device();
    let (total, input) = (abandoned_mutex(&device), device.buffer(&[1])?);
    let never = Stop::new();
    let mut bystander = device.stream()?.stop_on(&never);
    let mut late = device.stream()?.deadline(Duration::from_millis(50));
    for stream in [&mut late, &mut bystander] {
        stream.launch(kernels::sum(&total, &input, 1), Shape::new(1, 1))?;
    }
    let results = [late.wait(), bystander.wait()];
    assert!(
        matches!(
            results,
            [Err(Error::Deadline { .. }), Err(Error::Interrupted { .. })]
        ),
        "{results:?}"
    );
    assert_works(&device);
    Ok(())
}
