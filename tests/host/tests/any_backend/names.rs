//! A kernel can have any name.

use host_tests::kernels::names;
use host_tests::{assert_says, device};
use wavelock_host::{RawCall, Shape};

#[test]
fn each_name_runs_its_own_kernel_and_is_the_one_that_users_see() {
    let device = device();
    let module = device.module().unwrap();
    for &(name, kernel) in names::ALL {
        let out = device.zeroed_object().unwrap();
        assert_eq!(kernel(&out).name(), name);
        device.launch(kernel(&out), Shape::new(1, 1)).unwrap();
        assert_eq!(
            out.read().unwrap().into_inner(),
            names::mark(name),
            "{name}"
        );

        assert!(module.kernels().any(|listed| listed == name), "{name}");
        assert!(module.wave_size(name).unwrap() >= 32);
        assert!(module.max_resident_workgroups(name, 64).unwrap() > 0);
        let empty = device.launch(kernel(&out), Shape::new(0, 1));
        assert_says(empty, &[&format!("`{name}`")]);
    }
}

#[test]
fn a_raw_call_goes_by_the_same_names() {
    let device = device();
    for (asked, name) in [("floor", "floor"), ("größe", "größe"), ("r#move", "move")] {
        let out = device.zeroed_object::<u64>().unwrap();
        // SAFETY: each takes one atomic `u64`.
        let call = unsafe { RawCall::new(asked) }.pointer(&out);
        device.launch(call, Shape::new(1, 1)).unwrap();
        assert_eq!(out.read().unwrap(), names::mark(name));
    }
}

#[test]
fn a_kernel_named_memcmp_leaves_comparisons_alone() {
    let device = device();
    let (left, out) = (
        device.buffer(b"same").unwrap(),
        device.zeroed_object().unwrap(),
    );
    for (right, equal) in [(b"same", 1), (b"sane", 0)] {
        let right = device.buffer(right).unwrap();
        device
            .launch(names::equal(&left, &right, &out), Shape::new(1, 1))
            .unwrap();
        assert_eq!(out.read().unwrap().into_inner(), equal);
    }
}

#[test]
fn a_users_identifiers_do_not_clash_with_the_macros() {
    let device = device();
    let out = device.zeroed_object().unwrap();
    let clash = names::hygiene::clash(20_000, 7, 300_000, &out);
    device.launch(clash, Shape::new(1, 1)).unwrap();
    assert_eq!(out.read().unwrap().into_inner(), 321_111);
}
