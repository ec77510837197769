use std::{mem, thread};

use host_tests::{assert_says, assert_works, device, kernels};
use wavelock::atomic::Ordering::Acquire;
use wavelock::{DeviceData, Mutex, OnceLock, wave};
use wavelock_host::{Error, Shape};

#[test]
fn values_come_back_as_they_were_written() {
    let device = device();
    let mut buffer = device.buffer(&[1_u8, 2, 3]).unwrap();
    assert_eq!(buffer.read().unwrap(), [1, 2, 3]);
    buffer.write(&[7, 8, 9]).unwrap();
    assert_eq!(buffer.read().unwrap(), [7, 8, 9]);
    assert_says(buffer.write(&[1]), &["1 values", "buffer of 3"]);

    let locks = device.buffer_from((0..5).map(Mutex::<u32>::new)).unwrap();
    let values = locks.read().unwrap().into_iter().map(Mutex::into_inner);
    assert!(values.eq(0..5));
}

#[test]
fn values_with_padding_come_back_whole() {
    #[derive(Clone, Copy, Debug, DeviceData, PartialEq)]
    #[repr(C)]
    struct Padded(u8, u64, u16);

    let device = device();
    // More than the simulator uploads in one piece.
    let values = Vec::from_iter((0..5000).map(|i| Padded(i as u8, i, !i as u16)));
    assert_eq!(device.buffer(&values).unwrap().read().unwrap(), values);
    let empty = device.object(OnceLock::<Padded>::new()).unwrap();
    assert_eq!(empty.read().unwrap().into_inner(), None);
}

#[test]
fn zeroed_memory_is_zero_even_where_other_data_was() {
    let device = device();
    drop(device.buffer(&[u32::MAX; 5000]).unwrap());
    let zeros = device.zeroed_buffer::<u32>(5000).unwrap();
    assert_eq!(zeros.read().unwrap(), [0; 5000]);
}

#[test]
fn an_empty_buffer_is_an_empty_slice() {
    let device = device();
    let (total, empty) = (device.zeroed_object().unwrap(), device.buffer(&[]).unwrap());
    device
        .launch(kernels::sum(&total, &empty, 3), Shape::new(1, 64))
        .unwrap();
    assert_eq!(total.read().unwrap().into_inner(), 0);
    assert_eq!(empty.read().unwrap(), []);
}

#[test]
fn over_aligned_types_are_aligned() {
    #[derive(DeviceData)]
    #[repr(C, align(256))]
    struct Slot(u32);
    #[derive(DeviceData)]
    #[repr(C, align(16384))]
    struct Page(u32);

    let device = device();
    for value in 0..4 {
        let slots = device.buffer_from([Slot(0), Slot(value)]).unwrap();
        let page = device.object(Page(value)).unwrap();
        assert_eq!((slots.address() % 256, page.address() % 16384), (0, 0));
        assert_eq!(
            (slots.read().unwrap()[1].0, page.read().unwrap().0),
            (value, value)
        );
    }
}

#[test]
fn an_impossible_length_is_an_error() {
    let device = device();
    assert_says(
        device.zeroed_buffer::<u64>(usize::MAX),
        &["no memory holds"],
    );
    assert!(device.zeroed_buffer::<u8>(1 << 50).is_err());
    for len in [1 << 50, isize::MAX as usize] {
        assert!(device.zeroed_pinned::<u8>(len).is_err());
    }
    assert_works(&device);
}

#[test]
fn swapped_remotes_take_their_memory_with_them() {
    let device = device();
    let (mut short, mut long) = (
        device.buffer(&[1_u32]).unwrap(),
        device.buffer(&[2, 3]).unwrap(),
    );
    mem::swap(&mut *short, &mut *long);
    drop(long);
    assert_eq!(short.read().unwrap(), [2, 3]);
}

#[test]
fn a_kernel_waits_for_a_host_thread_that_holds_a_shared_mutex() {
    let device = device();
    let meeting = match device.shared(kernels::Meeting::default()) {
        Err(Error::Unsupported(_)) => return assert!(!device.info().shares_memory),
        meeting => meeting.unwrap(),
    };
    let unrelated = device.buffer(&[0_u8]).unwrap();
    thread::scope(|scope| {
        wave::solo(|solo| {
            let mut total = meeting.total.lock(solo);
            scope.spawn(|| {
                device
                    .launch(kernels::meet(meeting.remote()), Shape::new(2, 70))
                    .unwrap()
            });
            while meeting.started.load(Acquire) == 0 {
                thread::yield_now();
            }
            // Freeing waits for kernels, and this kernel is waiting for us.
            drop(unrelated);
            assert_eq!(mem::replace(&mut *total, 1000), 0);
        });
    });
    assert_eq!(meeting.total.with(|total| *total), 1140);
}
