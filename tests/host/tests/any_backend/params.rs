//! Values, structs of slices and generic kernels, and what the host makes of invalid values.

use host_tests::kernels::params::*;
use host_tests::{assert_says, device};
use wavelock::{DeviceData, Mutex, OnceLock, Pod, RwLock};
use wavelock_host::{Device, Error, RawCall, Remote, Shape};

const STEP: Step = Step {
    fast: true,
    length: 1.5,
    turn: Turn::Left,
};

#[test]
fn structs_arrays_and_enums_arrive_by_value() {
    let device = device();
    let table = std::array::from_fn(|i| i as u32 * 0x0101_0101);
    let (mut steps, mut numbers) = (
        device.zeroed_buffer(1).unwrap(),
        device.zeroed_buffer(256).unwrap(),
    );
    let call = by_value(
        100,
        STEP,
        [1, 2, 3],
        Turn::Right,
        table,
        &mut steps,
        &mut numbers,
    );
    device.launch(call, Shape::new(1, 65)).unwrap();

    let mirrored = Step {
        fast: false,
        length: -1.5,
        turn: Turn::Right,
    };
    assert_eq!(steps.read().unwrap(), [mirrored]);
    let expected = (0..256).map(|i| [101 + i as u32 % 3, table[i], Turn::Left as u32]);
    assert_eq!(numbers.read().unwrap(), Vec::from_iter(expected));
}

#[test]
fn pod_types_are_values_elements_and_fields() {
    let device = device();
    let speeds = [[1.0, 2.0, 3.0, 4.0], [-1.0, 0.0, 0.5, 0.0]].map(Vec4);
    let speeds = device.buffer(Pod::wrap_slice(&speeds)).unwrap();
    let mut particles = device.zeroed_buffer(2).unwrap();
    let wind = Pod(Vec4([10.0, 20.0, 30.0, 40.0]));
    device
        .launch(drift(wind, &speeds, &mut particles), Shape::new(1, 2))
        .unwrap();
    let expected = [[11.0, 22.0, 33.0, 44.0], [9.0, 20.0, 30.5, 40.0]].map(Vec4);
    let expected = expected.map(|position| Particle {
        position,
        moved: true,
    });
    assert_eq!(particles.read().unwrap(), expected);
}

#[test]
fn a_struct_of_parameters_is_one_argument() {
    let device = device();
    let starts = device.buffer(&[0, 2, 2, 5, 6]).unwrap();
    let weights = device.buffer(&[1, 2, 3, 4, 5, 600]).unwrap();
    let (total, mut out) = (
        device.zeroed_object().unwrap(),
        device.zeroed_buffer(4).unwrap(),
    );
    let job = JobArgs {
        graph: GraphArgs {
            starts: &starts,
            scale: 10,
            weights: &weights,
        },
        bias: [1, 2, 3],
        total: &total,
        out: &mut out,
    };
    device.launch(weigh(job), Shape::new(1, 3)).unwrap();
    assert_eq!(out.read().unwrap(), [31, 2, 123, 6001]);
    assert_eq!(total.read().unwrap().into_inner(), 615);
}

#[test]
fn each_instance_of_a_generic_kernel_has_its_own_types_and_limit() {
    let device = device();
    let (bytes, total) = (
        device.buffer(&[200; 96]).unwrap(),
        device.zeroed_object().unwrap(),
    );
    device
        .launch(add_bytes(5, &bytes, &total), Shape::new(3, 64))
        .unwrap();
    assert_eq!(total.read().unwrap().into_inner(), 3 * (64 * 200 + 5));
    let result = device.launch(add_bytes(5, &bytes, &total), Shape::new(3, 96));
    assert_says(result, &["`add_bytes`", "at most 64 threads"]);

    let (floats, total) = (
        device.buffer(&[0.5; 96]).unwrap(),
        device.zeroed_object().unwrap(),
    );
    device
        .launch(add_floats(0.25, &floats, &total), Shape::new(2, 96))
        .unwrap();
    assert_eq!(total.read().unwrap().into_inner(), 96.5);
}

#[test]
fn a_workgroup_larger_than_the_kernel_states_is_refused() {
    let device = device();
    let threads = device.zeroed_object().unwrap();
    let launch = |workgroup| device.launch(at_most_200(&threads), Shape::new_3d([1; 3], workgroup));
    launch([10, 10, 2]).unwrap();
    for too_large in [[201, 1, 1], [1, 67, 3]] {
        assert!(matches!(launch(too_large), Err(Error::BadShape { .. })));
    }
    assert_eq!(threads.read().unwrap().into_inner(), 200);
}

fn scribble<T: ?Sized>(device: &Device, memory: &Remote<T>, offset: usize, byte: u8) {
    // SAFETY: the offset is in bounds, and no other kernel uses the memory.
    let poke = unsafe { RawCall::new("poke") }
        .pointer(memory)
        .value(offset / 4 + 1);
    device
        .launch(poke.value(offset).value(byte), Shape::new(1, 1))
        .unwrap();
}

#[test]
fn an_invalid_bool_or_enum_is_not_read_back() {
    let device = device();
    // The `bool`, each byte of the enum, and then padding and the number, which can be anything.
    for (offset, is_valid) in [
        (0, false),
        (8, false),
        (9, false),
        (1, true),
        (4, true),
        (11, true),
    ] {
        let steps = device.buffer(&[STEP; 3]).unwrap();
        scribble(&device, &steps, 2 * size_of::<Step>() + offset, 2);
        match is_valid {
            true => assert_eq!(steps.read().unwrap()[2].turn, Turn::Left),
            false => assert_says(steps.read(), &["value 2", "Step`"]),
        }
    }
}

#[test]
fn invalid_values_are_found_inside_locks_and_arrays() {
    /// Whether `value` can be read once the byte at `offset` is 2. Before, it can.
    fn survives<T: DeviceData>(device: &Device, value: T, offset: usize) -> bool {
        let object = device.object(value).unwrap();
        assert!(object.read().is_ok());
        scribble(device, &object, offset, 2);
        !matches!(object.read(), Err(Error::InvalidValue { .. }))
    }

    let device = device();
    assert!(!survives(&device, [true; 4], 3));
    assert!(!survives(
        &device,
        Mutex::<_>::new([true; 8]),
        size_of::<Mutex<()>>()
    ));
    assert!(!survives(
        &device,
        RwLock::<_>::new([true; 8]),
        size_of::<RwLock<()>>()
    ));
    let full = OnceLock::<bool>::new();
    full.get_or_init(|| true);
    assert!(!survives(&device, full, 4));
    assert!(survives(&device, OnceLock::<bool>::new(), 4));
}
