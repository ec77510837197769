//! Several GPUs in one process. On a machine with one, it is opened twice.

use host_tests::{CODE, assert_says, assert_works, kernels, options, two_gpus};
use wavelock_host::{Error, Result, Shape};

#[test]
fn each_listed_gpu_opens_as_it_was_listed_and_the_next_is_refused() -> Result<()> {
    let listed = options().list()?;
    for (info, index) in listed.iter().zip(0..) {
        let device = options().gpu(index).open(CODE)?;
        let opened = device.info();
        assert_eq!((info.index, &info.name), (index, &opened.name));
        assert_eq!(opened.index, index);
        assert_works(&device);
    }
    let count = listed.len() as u32;
    let missing = format!("no GPU {count}");
    assert_says(options().gpu(count).open(CODE), &[&missing, "WAVELOCK_GPU"]);
    Ok(())
}

#[test]
fn two_gpus_and_the_host_share_a_system_scope_lock() -> Result<()> {
    let gpus = two_gpus(&options());
    let meeting = match gpus[0].shared(kernels::Meeting::default()) {
        Err(Error::Unsupported(_)) if !gpus[0].info().shares_memory => return Ok(()),
        meeting => meeting?,
    };
    let mut streams = [gpus[0].stream()?, gpus[1].stream()?];
    for stream in &mut streams {
        stream.launch(kernels::meet(meeting.remote()), Shape::new(3, 70))?;
        meeting.total.with(|total| *total += 1000);
    }
    streams.iter_mut().try_for_each(|stream| stream.wait())?;
    assert_eq!(meeting.total.with(|total| *total), 2420);
    Ok(())
}

#[test]
fn a_panic_on_one_gpu_leaves_the_work_of_another_alone() -> Result<()> {
    let [failing, healthy] = two_gpus(&options());
    let (total, input) = (healthy.zeroed_object()?, healthy.buffer(&[1; 500])?);
    let mut stream = healthy.stream()?;
    stream.launch(kernels::sum(&total, &input, 1), Shape::new(4, 64))?;
    let locks = failing.zeroed_buffer(1)?;
    let panics = failing.launch(kernels::add_to_each(&locks, true), Shape::new(2, 64));
    assert_says(panics, &["panicked"]);
    stream.wait()?;
    assert_eq!(total.read()?.into_inner(), 500);
    Ok(())
}
