use host_tests::{assert_says, assert_works, device, kernels, own_code};
use wavelock_host::{Error, RawCall, Shape};

#[test]
fn zero_and_oversized_launches_are_refused() {
    let device = device();
    let out = device.zeroed_object().unwrap();
    for (shape, cause) in [
        (Shape::new(0, 64), "no threads"),
        (Shape::new_3d([1, 1, 1], [8, 0, 8]), "no threads"),
        (Shape::new(1, 1025), "at most 1024 threads"),
        (
            Shape::new_3d([1, 1, 1], [16, 16, 5]),
            "at most 1024 threads",
        ),
        (Shape::new(1 << 22, 1024), "grid-stride"),
        (Shape::new_3d([u32::MAX; 3], [1, 1, 1]), "grid-stride"),
    ] {
        let result = device.launch(kernels::count_launches(&out), shape);
        assert_says(result, &["count_launches", cause]);
    }
    assert_eq!(out.read().unwrap().into_inner(), 0);
}

#[test]
fn arguments_that_differ_from_the_metadata_are_refused() {
    let device = device();
    let word = device.zeroed_object::<u32>().unwrap();
    // SAFETY: none of these calls gets as far as the kernel.
    let call = |name| unsafe { RawCall::new(name) }.pointer(&word);
    let launch = |call| device.launch(call, Shape::new(1, 1));
    assert_says(launch(call("roll_call")), &["takes 2 arguments, not 1"]);
    assert_says(
        launch(call("roll_call").value(1_u32).value(1_u32)),
        &["not 3"],
    );
    assert_says(
        launch(call("roll_call").value(1_u64)),
        &["8 bytes", "reads 4 bytes"],
    );
    assert_says(launch(call("rollcall")), &["`rollcall`", "roll_call"]);
}

#[test]
fn memory_of_another_device_is_refused() {
    let (device, other) = (device(), device());
    let (total, input) = (device.zeroed_object().unwrap(), other.buffer(&[1]).unwrap());
    let result = device.launch(kernels::sum(&total, &input, 1), Shape::new(1, 1));
    assert_says(result, &["another `Device`"]);
}

#[test]
fn a_grid_barrier_runs_at_the_resident_limit_and_is_refused_one_above() {
    let device = device();
    let module = device.module().unwrap();
    let limit = module.max_resident_workgroups("gather", 256).unwrap();
    let barrier = device.zeroed_object().unwrap();
    let launch = |workgroups| device.launch(kernels::gather(&barrier), Shape::new(workgroups, 256));
    launch(limit).unwrap();
    let refused = launch(limit + 1).unwrap_err();
    assert!(matches!(refused, Error::NotResident { limit: said, .. } if said == limit));
}

#[test]
fn empty_cut_and_foreign_code_is_refused() {
    let device = device();
    let whole = own_code(&device);
    let cuts = [0, 3, 64, whole.len() / 2];
    for code in cuts
        .map(|len| &whole[..len])
        .into_iter()
        .chain([&b"#!/bin/sh\n"[..]])
    {
        let result = device.load(code);
        assert!(
            matches!(result, Err(Error::BadCode(_))),
            "{} bytes: {result:?}",
            code.len()
        );
    }
    assert_says(
        device.load_file("no such file"),
        &["cannot read no such file"],
    );
    assert_works(&device);
}
