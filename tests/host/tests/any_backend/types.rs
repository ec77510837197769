//! A typed launch runs only a kernel that agrees with it on every parameter.

use host_tests::kernels::{self, mismatched::*};
use host_tests::{assert_says, assert_works, device, during_a_launch, own_code};
use wavelock::atomic::Atomic;
use wavelock::{DeviceData, GridBarrier, Mutex, kernel};
use wavelock_host::{Backend, Device, Error, Launch, Module, RawCall, Shape};

fn one() -> Shape {
    Shape::new(1, 1)
}

#[test]
fn a_type_that_differs_on_the_gpu_is_refused() {
    let device = device();
    let ran = device.zeroed_object().unwrap();
    macro_rules! refused {
        ($($kernel:ident)* => $cause:literal) => {$(
            let x = device.zeroed_object().unwrap();
            let result = device.launch($kernel(&ran, &x), one());
            assert_says(result, &[stringify!($kernel), "parameter `x`", $cause, "features"]);
        )*};
    }
    refused!(extra_field => "8 bytes on the host, and 12 on the GPU");
    refused!(array_length => "16 bytes on the host, and 1600 on the GPU");
    refused!(by_hand_size => "4 bytes on the host, and 8 on the GPU");
    refused!(by_hand_align => "aligned to 4 on the host, and 8 on the GPU");
    refused!(field_order field_type nested array_shape lock_or_data => "fields");
    refused!(atomic_value locked_value once_value primitive permits residency => "same size");
    refused!(variant discriminant flag_or_byte => "variants");
    refused!(algorithm lock_scope atomic_scope => "algorithm or scope");
    assert_eq!(ran.read().unwrap().into_inner(), 0);
}

#[test]
fn a_parameter_that_is_passed_differently_is_refused() {
    let device = device();
    let ran = device.zeroed_object().unwrap();
    let (bytes, words) = (device.buffer(&[1]).unwrap(), device.buffer(&[1]).unwrap());
    let (locks, mut cells) = (
        device.zeroed_object().unwrap(),
        device.buffer(&[1]).unwrap(),
    );
    for (call, cause) in [
        (value(&ran, Three::Unknown), "variants"),
        (view(&ran, ViewArgs { items: &words }), "fields"),
        (table(&ran, (&locks, &mut cells)), "same size"),
        (lds_element(&ran, 8), "on the host, and 8 on the GPU"),
        (element(&ran, &bytes), "on the host, and 8 on the GPU"),
        (
            written(&ran, &words),
            "`&[T]` on the host, and `StrideMut<T>`",
        ),
        (address(&ran, 8), "a number on the host, and `&T`"),
        (number(&ran, 8), "one type of number"),
        (one_fewer(&ran, 8), "lacks parameter `x`"),
    ] {
        assert_says(device.launch(call, one()), &["`x`", cause]);
    }
    assert_eq!(ran.read().unwrap().into_inner(), 0);
}

#[test]
fn names_of_parameters_and_tuning_constants_may_differ() {
    let device = device();
    macro_rules! runs {
        ($($kernel:ident)*) => {$(
            let (ran, x) = (device.zeroed_object().unwrap(), device.zeroed_object().unwrap());
            device.launch($kernel(&ran, &x), one()).unwrap();
            assert_eq!(ran.read().unwrap().into_inner(), 1);
        )*};
    }
    runs!(by_hand renamed tuned);
}

#[test]
fn a_typed_call_is_still_checked_as_a_raw_call() {
    let device = device();
    let ran = device.zeroed_object().unwrap();
    // The sizes are right, and safe code has made an address up.
    let extended = RawCall::from(one_more(&ran)).value(8_u64);
    assert_says(device.launch(extended, one()), &["has 2 parameters"]);
    let extended = RawCall::from(kernels::count_launches(&ran)).value(8_u64);
    assert_says(device.launch(extended, one()), &["not 2"]);
    assert_eq!(ran.read().unwrap().into_inner(), 0);
}

#[test]
fn another_crates_kernel_of_the_same_name_is_refused() {
    #[kernel]
    fn count_launches(_small: &u8) {}
    #[kernel]
    fn race(_word: &Atomic<u32>) {}

    let device = device();
    let (small, word) = (device.object(0).unwrap(), device.zeroed_object().unwrap());
    let result = device.launch(count_launches(&small), one());
    assert_says(result, &["`count_launches`", "`_small`", "another crate"]);
    assert_says(device.launch(race(&word), one()), &["`unsafe`"]);
}

#[test]
fn a_kernel_that_declares_nothing_takes_only_a_raw_call() {
    #[kernel]
    fn undeclared(_ran: &Atomic<u32>) {}

    let device = device();
    // With wavelock's symbols renamed, the code looks like another compiler's.
    let mut foreign = own_code(&device).to_vec();
    while let Some(at) = foreign.windows(8).position(|bytes| bytes == b"WAVELOCK") {
        foreign[at] = b'X';
    }
    for module in [device.module().unwrap(), &device.load(&foreign).unwrap()] {
        let ran = device.zeroed_object().unwrap();
        let result = module.launch(undeclared(&ran), one());
        assert_says(result, &["`undeclared`", "`#[kernel]`", "RawCall"]);
        // SAFETY: that is its one parameter.
        let raw = unsafe { RawCall::new("undeclared") }.pointer(&ran);
        module.launch(raw, one()).unwrap();
        assert_eq!(ran.read().unwrap().into_inner(), 1);
    }
}

/// The files hold `kernels::add_at` alone, as wavelock 0.1.0 compiled it.
fn first_release(device: &Device) -> Option<Module> {
    let code: &[u8] = match (device.info().backend, &*device.info().target) {
        (Backend::Cuda, _) => include_bytes!("../../released/sm_90.ptx"),
        (_, "gfx942") => include_bytes!("../../released/gfx942.hsaco"),
        _ => return None,
    };
    Some(device.load(code).unwrap())
}

#[test]
fn code_from_the_first_release_still_takes_typed_calls() {
    let device = device();
    let Some(module) = first_release(&device) else {
        return;
    };
    let (total, input) = (
        device.zeroed_object().unwrap(),
        device.buffer(&[2, 3]).unwrap(),
    );
    let add_at = |index| module.launch(kernels::add_at(&total, &input, index), Shape::new(2, 70));
    add_at(1).unwrap();
    assert_eq!(total.read().unwrap().into_inner(), 3 * 140);
    assert_says(add_at(2), &["panicked", "src/lib.rs:6"]);
}

/// A barrier had four bytes then. Alone it has room to spare, but it moves what lies beside it.
#[test]
fn code_from_the_first_release_takes_a_grid_barrier_only_by_itself() {
    #[derive(DeviceData)]
    #[repr(C)]
    struct World {
        barrier: GridBarrier,
        steps: u32,
    }

    #[kernel(name = "add_at")]
    fn alone(_barrier: &GridBarrier, _input: &[u32], _index: usize) {}

    #[kernel(name = "add_at")]
    fn embedded(_world: &World, _input: &[u32], _index: usize) {}

    let device = device();
    let Some(module) = first_release(&device) else {
        return;
    };
    let input = device.buffer(&[2]).unwrap();
    let barrier = device.zeroed_object().unwrap();
    module.launch(alone(&barrier, &input, 0), one()).unwrap();
    let world = device.zeroed_object().unwrap();
    let result = module.launch(embedded(&world, &input, 0), one());
    assert_says(
        result,
        &["0.1.0", "`GridBarrier`", "build the module again"],
    );
}

/// Stored code objects hold these. The value is also the same on every compiler.
#[test]
fn fingerprints_do_not_change() {
    let fingerprint = wavelock::launch::Fingerprint::new("").part::<Mutex<Outer>>();
    assert_eq!(fingerprint.0, 6_433_412_363_410_976_702);
}

#[test]
fn clones_of_a_call_cannot_write_one_buffer_at_once() {
    let device = device();
    let other = device.load(own_code(&device)).unwrap();
    let mut out = device.zeroed_buffer(1).unwrap();
    let call = RawCall::from(kernels::positions(&mut out));
    let assert_refused = |result| {
        assert!(matches!(result, Err(Error::InUse { .. })), "{result:?}");
        assert_says(result, &["`positions`", "clone", "`&mut`"]);
    };

    assert_refused(device.run(Launch::new(call.clone(), one()).alongside(call.clone(), one())));
    during_a_launch(&device, Some(call.clone()), || {
        assert_refused(device.launch(call.clone(), one()));
        assert_refused(other.launch(call.clone(), one()));
    });

    // One after another they can, however the last attempt ended.
    device.launch(call.clone(), one()).unwrap();
    other.launch(call, one()).unwrap();
    assert_works(&device);
}

#[test]
fn clones_of_a_call_can_share_what_they_only_borrow() {
    let device = device();
    let (total, input) = (
        device.zeroed_object().unwrap(),
        device.buffer(&[5]).unwrap(),
    );
    let call = RawCall::from(kernels::sum(&total, &input, 1));
    device
        .run(Launch::new(call.clone(), one()).alongside(call, one()))
        .unwrap();
    assert_eq!(total.read().unwrap().into_inner(), 10);
}
