//! Launches and copies that are queued, and the memory that they hold meanwhile.

use std::collections::HashSet;
use std::{mem, thread};

use host_tests::{assert_says, assert_works, device, kernels};
use wavelock::atomic::Ordering::Acquire;
use wavelock::{Mutex, wave};
use wavelock_host::{Backend, Error, RawCall, Result, Shape};

const WAVE: Shape = Shape::new(1, 32);

fn is_in_use<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::InUse { .. }))
}

#[test]
fn launches_run_in_order_also_when_the_queue_overflows() -> Result<()> {
    let device = device();
    let (mut from, mut to) = (device.buffer(&[1, 2])?, device.zeroed_buffer(2)?);
    let (mut stream, mut expected) = (device.stream()?, [1_u32, 2]);
    for count in [1, 64, 65, 400] {
        for salt in 0..count {
            stream.launch(kernels::step(&from, &mut to, salt), WAVE)?;
            mem::swap(&mut from, &mut to);
            expected = expected.map(|value| value.wrapping_mul(3).wrapping_add(salt));
        }
        stream.wait()?;
        assert_eq!(from.read()?, expected);
    }
    Ok(())
}

#[test]
fn copies_take_their_place_among_the_launches() -> Result<()> {
    let device = device();
    let (mut first, mut second) = (device.zeroed_buffer(4)?, device.zeroed_buffer(4)?);
    let (mut input, mut output) = (device.zeroed_pinned(4)?, device.zeroed_pinned(4)?);
    input.as_mut_slice()?.copy_from_slice(&[1, 2, 3, 4]);

    let mut stream = device.stream()?;
    stream.upload(&mut first, &input)?;
    stream.launch(kernels::step(&first, &mut second, 1), WAVE)?;
    stream.zero(&mut first.slice_mut(..1))?;
    stream.copy(&mut first.slice_mut(2..), &second.slice(..2))?;
    stream.download(&mut output, &first)?;
    assert_eq!(input.as_slice()?, [1, 2, 3, 4]);
    assert!(is_in_use(input.as_mut_slice()) && is_in_use(output.as_slice()));
    stream.wait()?;
    assert_eq!(output.as_slice()?, [0, 2, 4, 7]);
    Ok(())
}

#[test]
fn an_object_is_reset_and_fetched_without_a_wait() -> Result<()> {
    let device = device();
    let (mut total, input) = (device.object(Mutex::new(99))?, device.buffer(&[1, 2, 3])?);
    let (mut stream, mut on_host) = (device.stream()?, device.zeroed_pinned(1)?);
    stream.zero(&mut total.slice_mut())?;
    stream.launch(kernels::sum(&total, &input, 2), WAVE)?;
    stream.download(&mut on_host, &total.slice())?;
    stream.wait()?;
    assert_eq!(*on_host.as_mut_slice()?[0].get_mut(), 12);
    Ok(())
}

#[test]
fn a_wrong_call_fails_at_once_and_leaves_the_queue_alone() -> Result<()> {
    let (device, other) = (device(), device());
    let (from, mut to) = (device.buffer(&[5])?, device.zeroed_buffer(1)?);
    let mut stream = device.stream()?;
    stream.launch(kernels::step(&from, &mut to, 0), WAVE)?;

    let too_large = stream.launch(kernels::step(&from, &mut to, 1), Shape::new(1, 2000));
    assert!(matches!(too_large, Err(Error::BadShape { .. })));
    let elsewhere = other.buffer(&[7])?;
    let foreign_memory = stream.launch(kernels::step(&elsewhere, &mut to, 1), WAVE);
    assert_says(foreign_memory, &["another `Device`"]);
    assert_says(stream.copy(&mut to, &elsewhere), &["another `Device`"]);
    let foreign_module =
        stream.launch_from(other.module()?, kernels::step(&from, &mut to, 1), WAVE);
    assert_says(foreign_module, &["module is on another `Device`"]);
    let mut long = device.zeroed_pinned(2)?;
    assert_says(stream.upload(&mut to, &long), &["2 values", "buffer of 1"]);
    assert_says(stream.download(&mut long, &to), &["1 values", "room for 2"]);

    stream.wait()?;
    assert_eq!(to.read()?, [15]);
    Ok(())
}

#[test]
fn only_immutable_memory_is_shared_with_other_streams_and_launches() -> Result<()> {
    let device = device();
    let mut from = device.buffer(&[1])?;
    let (mut to, mut spare) = (device.zeroed_buffer(1)?, device.zeroed_buffer(1)?);
    let (mut first, mut second) = (device.stream()?, device.stream()?);
    first.launch(kernels::step(&from, &mut to, 0), WAVE)?;

    assert!(is_in_use(to.read()) && is_in_use(from.write(&[2])) && is_in_use(second.zero(&mut to)));
    let reads_output = second.launch(kernels::step(&to, &mut spare, 0), WAVE);
    assert_says(reads_output, &["`step`", "a stream"]);
    let writes_input = device.launch(kernels::step(&spare, &mut from, 0), WAVE);
    assert!(is_in_use(writes_input));
    // Neither refusal has kept `spare`.
    spare.write(&[9])?;

    second.launch(kernels::step(&from, &mut spare, 1), WAVE)?;
    first.wait()?;
    second.wait()?;
    assert_eq!([to.read()?, spare.read()?], [[3], [4]]);
    Ok(())
}

#[test]
fn a_copy_never_reads_what_a_kernel_elsewhere_may_be_changing() -> Result<()> {
    let device = device();
    let (total, input) = (device.zeroed_object()?, device.buffer(&[1, 2])?);
    let (mut on_host, mut spare) = (device.zeroed_pinned(1)?, device.zeroed_buffer(1)?);
    let (mut first, mut second) = (device.stream()?, device.stream()?);
    let add = || kernels::sum(&total, &input, 1);

    // The kernel has the mutex as `&`, and a copy takes no lock.
    first.launch(add(), WAVE)?;
    assert!(is_in_use(second.download(&mut on_host, &total.slice())));
    assert!(is_in_use(second.copy(&mut spare, &total.slice())));
    first.wait()?;

    second.download(&mut on_host, &total.slice())?;
    assert_says(first.launch(add(), WAVE), &["`sum`", "a stream"]);
    assert_says(device.launch(add(), WAVE), &["`sum`", "a stream"]);
    // Copies do not disturb each other.
    first.copy(&mut spare, &total.slice())?;
    assert_eq!(total.read()?.into_inner(), 3);
    first.wait()?;

    // A stream's claim for its copy does not serve for its kernel.
    second.launch(add(), WAVE)?;
    assert!(is_in_use(total.read()));
    second.wait()?;
    assert_eq!(*on_host.as_mut_slice()?[0].get_mut(), 3);
    Ok(())
}

#[test]
fn a_slice_that_was_swapped_out_of_its_borrow_cannot_alias_in_one_call() -> Result<()> {
    let device = device();
    let (mut whole, mut alias) = (device.buffer(&[1, 2])?, device.zeroed_buffer(2)?);
    mem::swap(&mut *whole.slice_mut(..), &mut alias);
    let mut stream = device.stream()?;
    let in_place = stream.launch(kernels::step(&whole, &mut alias, 0), WAVE);
    assert_says(in_place, &["`&mut`"]);
    assert!(is_in_use(stream.copy(&mut alias, &whole)));
    Ok(())
}

#[test]
fn memory_and_modules_outlive_their_owners_until_the_wait() -> Result<()> {
    let device = device();
    let (mut stream, mut out) = (device.stream()?, device.zeroed_buffer(64)?);
    stream.launch(
        kernels::step(&device.buffer(&[2; 64]).unwrap(), &mut out, 1),
        WAVE,
    )?;
    // If the input had been freed, this could take its place.
    let _next = device.buffer(&[1000; 64])?;
    drop(device);
    stream.wait()?;
    assert_eq!(out.read()?, [7; 64]);
    Ok(())
}

#[test]
fn dropping_a_stream_waits() -> Result<()> {
    let device = device();
    let (from, mut to) = (device.buffer(&[2])?, device.zeroed_buffer(1)?);
    (device.stream()?).launch(kernels::step(&from, &mut to, 0), WAVE)?;
    assert_eq!(to.read()?, [6]);
    Ok(())
}

#[test]
fn a_host_thread_that_panics_waits_for_its_stream() -> Result<()> {
    let device = device();
    let (from, mut to) = (device.buffer(&[2])?, device.zeroed_buffer(1)?);
    let gives_up = || {
        let mut stream = device.stream().unwrap();
        let step = kernels::step(&from, &mut to, 0);
        stream.launch(step, WAVE).unwrap();
        panic!("with work queued");
    };
    assert!(thread::scope(|scope| scope.spawn(gives_up).join()).is_err());
    assert_eq!(to.read()?, [6]);
    Ok(())
}

#[test]
fn a_forgotten_stream_keeps_its_memory_from_everyone() {
    // It keeps a hardware queue too, and puts off every free on its GPU.
    host_tests::in_child(&[], || {
        let device = device();
        let from = device.buffer(&[2]).unwrap();
        let mut to = device.zeroed_buffer(1).unwrap();
        let mut on_host = device.zeroed_pinned(1).unwrap();
        let mut stream = device.stream().unwrap();
        let step = kernels::step(&from, &mut to, 0);
        stream.launch(step, WAVE).unwrap();
        stream.download(&mut on_host, &to).unwrap();
        mem::forget(stream);

        assert!(is_in_use(to.read()) && is_in_use(to.zero()));
        assert!(is_in_use(on_host.as_slice()) && is_in_use(on_host.as_mut_slice()));
        drop((from, to, on_host));
        // On the simulator this also runs the forgotten work, which would notice a free.
        assert_works(&device);
    });
}

#[test]
fn temporary_buffers_do_not_pile_up_while_a_stream_is_busy() {
    // Other tests would take the memory that this one drops.
    host_tests::in_child(&[], || {
        let device = device();
        let (mut busy, mut held) = (device.stream().unwrap(), device.buffer(&[1]).unwrap());
        busy.zero(&mut held).unwrap();
        let addresses = HashSet::<u64>::from_iter((60..100).rev().map(|len| {
            let mut temporary = device.zeroed_buffer::<u32>(len).unwrap();
            assert_eq!(temporary.read().unwrap(), vec![0; len]);
            temporary.fill(7).unwrap();
            temporary.address()
        }));
        // The simulator frees at once, and picks another address so that a dangling pointer faults.
        if device.info().backend != Backend::Sim {
            assert_eq!(addresses.len(), 1);
        }
        for len in [1, 100] {
            let unlike = device.zeroed_buffer::<u32>(len).unwrap();
            assert!(!addresses.contains(&unlike.address()));
        }
    });
}

#[test]
fn two_streams_and_a_launch_overlap() {
    // On HIP, other tests could leave it too few hardware queues.
    host_tests::in_child(&[], || {
        let device = device();
        let roll = device.zeroed_object().unwrap();
        let mut streams = [(); 2].map(|()| device.stream().unwrap());
        // None of the three ends before the others have started.
        for stream in &mut streams {
            stream.launch(kernels::roll_call(&roll, 3), WAVE).unwrap();
        }
        device.launch(kernels::roll_call(&roll, 3), WAVE).unwrap();
        streams.iter_mut().for_each(|it| it.wait().unwrap());
        assert_eq!(roll.read().unwrap().into_inner(), 3);
    });
}

#[test]
fn streams_of_several_threads_contend_for_one_lock() -> Result<()> {
    let device = device();
    let (total, input) = (device.zeroed_object()?, device.buffer(&[1; 40])?);
    let add = || {
        let mut stream = device.stream()?;
        (0..10).try_for_each(|_| stream.launch(kernels::sum(&total, &input, 1), WAVE))?;
        stream.wait()
    };
    // More than HIP has hardware queues.
    thread::scope(|scope| {
        let threads = [(); 6].map(|()| scope.spawn(add));
        threads.into_iter().try_for_each(|it| it.join().unwrap())
    })?;
    assert_eq!(total.read()?.into_inner(), 6 * 10 * 40);
    Ok(())
}

#[test]
fn a_queued_kernel_runs_while_its_host_thread_does_not_wait() -> Result<()> {
    let device = device();
    let meeting = match device.shared(kernels::Meeting::default()) {
        Err(Error::Unsupported(_)) if !device.info().shares_memory => return Ok(()),
        meeting => meeting?,
    };
    let mut stream = device.stream()?;
    wave::solo(|solo| {
        let mut total = meeting.total.lock(solo);
        stream
            .launch(kernels::meet(meeting.remote()), WAVE)
            .unwrap();
        while meeting.started.load(Acquire) == 0 {
            thread::yield_now();
        }
        assert_eq!(mem::replace(&mut *total, 1000), 0);
    });
    stream.wait()?;
    assert_eq!(meeting.total.with(|total| *total), 1032);
    Ok(())
}

#[test]
fn grid_barriers_and_raw_calls_can_be_queued() -> Result<()> {
    let device = device();
    let (module, barrier) = (device.module()?, device.zeroed_object()?);
    // SAFETY: that is its one parameter.
    let by_hand = unsafe { RawCall::new("gather") }.pointer(&barrier);
    let mut stream = device.stream()?;
    stream.launch(kernels::gather(&barrier), Shape::new(3, 64))?;
    stream.launch_raw(module, &by_hand.cooperative(), Shape::new(3, 64))?;
    let limit = module.max_resident_workgroups("gather", 1024)?;
    let too_many = stream.launch(kernels::gather(&barrier), Shape::new(limit + 1, 1024));
    assert!(matches!(too_many, Err(Error::NotResident { .. })));
    stream.wait()
}

#[test]
fn a_panic_is_returned_once_and_leaves_the_stream_usable() -> Result<()> {
    let device = device();
    let (mut stream, input) = (device.stream()?, device.buffer(&[1, 2])?);
    // With many behind it, a later launch comes upon the fault.
    for behind in [0, 3, 400] {
        let total = device.zeroed_object()?;
        stream.launch(kernels::add_at(&total, &input, 2), Shape::new(2, 64))?;
        let more = |_| stream.launch(kernels::sum(&total, &input, 1), WAVE);
        let result = (0..behind).try_for_each(more).and_then(|()| stream.wait());
        let place = format!("lib.rs:{}", kernels::ADD_AT_LINE);
        assert_says(result, &["add_at", "panicked", &place]);

        let total = device.zeroed_object()?;
        stream.launch(kernels::sum(&total, &input, 1), WAVE)?;
        stream.wait()?;
        assert_eq!(total.read()?.into_inner(), 3);
    }
    Ok(())
}

#[test]
fn a_panic_reaches_every_stream_that_has_work_in_the_module() -> Result<()> {
    let device = device();
    let (total, input) = (device.zeroed_object()?, device.buffer(&[1, 2])?);
    let (mut bystander, mut culprit) = (device.stream()?, device.stream()?);
    bystander.launch(kernels::sum(&total, &input, 1), WAVE)?;
    culprit.launch(kernels::add_at(&total, &input, 2), WAVE)?;
    assert_says(culprit.wait(), &["add_at", "panicked"]);
    // This empties the mailbox before the bystander has looked.
    assert_works(&device);
    assert_says(bystander.wait(), &["add_at", "panicked"]);
    bystander.wait()
}
