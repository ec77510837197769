use host_tests::kernels::platform::{self, ROW};
use host_tests::{CODE, assert_says, device, options};
use wavelock_host::{Backend, Buffer, Call, Device, Shape};

/// Checks that `kernel` sorts a row of elements of `N` words as the CPU does.
fn sorts<const N: usize>(
    device: &Device,
    kernel: impl Fn(&mut Buffer<[[u32; N]; ROW]>) -> Call<'_>,
) {
    let mut state = 1_u32;
    let mut row = [(); ROW].map(|()| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        [state; N]
    });
    let mut rows = device.buffer(&[row]).unwrap();
    device.launch(kernel(&mut rows), Shape::new(1, 1)).unwrap();
    row.sort_unstable();
    assert!(rows.read().unwrap() == [row], "elements of {N} words");
}

#[test]
fn the_default_stack_covers_the_sorts_of_core() {
    let device = device();
    sorts(&device, |rows| platform::sort_words(rows));
    sorts(&device, |rows| platform::sort_quads(rows));
    sorts(&device, |rows| platform::sort_records(rows));
}

#[test]
fn a_larger_stack_allows_deeper_recursion() {
    let recurse = |device: Device, kib| {
        let out = device.zeroed_object().unwrap();
        let launched = device.launch(platform::recurse(&out, kib), Shape::new(2, 65));
        launched.map(|_| out.read().unwrap().into_inner())
    };
    assert_eq!(recurse(device(), 14).unwrap(), 14);
    if device().info().backend == Backend::Sim {
        assert_says(recurse(device(), 17), &["stack overflowed"]);
    }
    match options().stack_bytes(48 << 10).open(CODE) {
        Ok(roomy) => assert_eq!(recurse(roomy, 40).unwrap(), 40),
        refused => assert_says(refused, &["stack", "ROCm 7"]),
    }
}

#[test]
fn a_stack_that_no_lane_can_have_is_refused() {
    for bytes in [0, 128 << 10, u32::MAX] {
        assert_says(
            options().stack_bytes(bytes).open(CODE),
            &["stack", "131056"],
        );
    }
}
