//! Ranges of buffers, and what the device does to them.

use std::mem;
use std::ops::Bound::{Excluded, Included};
use std::panic::{AssertUnwindSafe, catch_unwind};

use host_tests::kernels::{self, slices::suffix_sums};
use host_tests::{assert_says, device, during_a_launch};
use wavelock::Mutex;
use wavelock_host::{Buffer, Error, Launch, Shape};

#[test]
fn a_range_is_read_and_written_alone() {
    let mut buffer = device().buffer_from(0..8_u16).unwrap();
    buffer.slice_mut(1..=2).write(&[10, 20]).unwrap();
    buffer
        .slice_mut(4..)
        .slice_mut(1..3)
        .write_from([50, 60])
        .unwrap();
    buffer.slice_mut(8..).write(&[]).unwrap();
    assert_eq!(buffer.read().unwrap(), [0, 10, 20, 3, 4, 50, 60, 7]);
    assert_eq!(
        buffer.slice((Excluded(1), Included(3))).read().unwrap(),
        [20, 3]
    );

    let mut pair = buffer.slice_mut(..2);
    assert_says(pair.write(&[1; 3]), &["3 values", "buffer of 2"]);
    assert_says(pair.write_from([1]), &["1 values", "buffer of 2"]);
    assert_says(pair.write_from(1..), &["more than 2"]);
    assert_eq!(pair.read().unwrap(), [0, 10]);
}

#[test]
fn a_range_out_of_bounds_panics() {
    let buffer = device().buffer_from(0..8_u64).unwrap();
    let head = buffer.slice(..4);
    for (start, end) in [(0, 5), (5, 5), (3, 2), (0, usize::MAX), (1 << 61, 1 << 61)] {
        let sliced = catch_unwind(AssertUnwindSafe(|| head.slice(start..end).len()));
        assert!(sliced.is_err(), "{start}..{end}");
    }
}

#[test]
fn a_kernel_takes_parts_of_one_buffer() {
    let device = device();
    let mut buffer = device
        .buffer(&[100, 1, 2, 3, 100, 100, 100, 100, 100])
        .unwrap();
    let (input, mut out) = buffer.split_at_mut(5);
    // There are more threads than the slice has room for.
    let shape = Shape::new(1, 64);
    device
        .launch(
            suffix_sums(&input.slice(1..4), &mut out.slice_mut(..3)),
            shape,
        )
        .unwrap();
    assert_eq!(buffer.read().unwrap(), [100, 1, 2, 3, 100, 6, 5, 3, 100]);

    let total = device.zeroed_object().unwrap();
    assert_says(
        device.launch(kernels::add_at(&total, &buffer.slice(..2), 2), shape),
        &["panicked"],
    );
}

#[test]
fn fill_and_zero_reach_every_element_and_no_further() {
    const LEN: usize = 20_000;
    let mut buffer = device().zeroed_buffer::<[u8; 11]>(LEN).unwrap();
    let mut expected = vec![[0; 11]; LEN];
    // Nothing, less than one upload, just over one, and many with an odd rest.
    for (round, len) in [LEN - 3, 1491, 1490, 7, 1, 0].into_iter().enumerate() {
        let value = std::array::from_fn(|i| (16 * round + i) as u8);
        buffer.slice_mut(2..2 + len).fill(value).unwrap();
        expected[2..2 + len].fill(value);
        assert!(buffer.read().unwrap() == expected, "{len}");
    }
    buffer.slice_mut(5..LEN - 5).zero().unwrap();
    expected[5..LEN - 5].fill([0; 11]);
    assert!(buffer.read().unwrap() == expected);
    device()
        .zeroed_buffer(usize::MAX)
        .unwrap()
        .fill(())
        .unwrap();
}

#[test]
fn values_are_copied_between_buffers_and_within_one() {
    let device = device();
    let source = device.buffer_from(0..50_000_u32).unwrap();
    let mut target = device.zeroed_buffer(50_000).unwrap();
    target.copy_from(&source).unwrap();
    let (mut head, tail) = target.split_at_mut(3);
    head.copy_from(&tail.slice(7..10)).unwrap();
    assert!(
        target
            .read()
            .unwrap()
            .into_iter()
            .eq((10..13).chain(3..50_000))
    );

    assert_says(target.copy_from(&source.slice(1..)), &["49999 values"]);
    let elsewhere = host_tests::device().zeroed_buffer(50_000).unwrap();
    assert_says(target.copy_from(&elsewhere), &["another `Device`"]);
}

#[test]
fn locks_that_a_panic_left_held_can_be_reset() {
    type Locks = Buffer<Mutex<u64>>;
    type Reset<'a> = &'a dyn Fn(&mut Locks) -> Result<(), Error>;
    let device = device();
    let values = |locks: &Locks| locks.read().unwrap().into_iter().map(Mutex::into_inner);
    let resets: [(Reset, _); 3] = [
        (&|locks| locks.zero(), [70, 70]),
        (&|locks| locks.fill(Mutex::new(5)), [75, 75]),
        (
            &|locks| locks.write_from(values(locks).map(Mutex::new)),
            [71, 72],
        ),
    ];
    for (reset, expected) in resets {
        let mut locks = device.buffer_from([1, 2].map(Mutex::new)).unwrap();
        let failed = device.launch(kernels::add_to_each(&locks, true), Shape::new(1, 1));
        assert_says(failed, &["panicked"]);
        assert!(locks.read().unwrap()[0].try_with(|_| ()).is_none());
        reset(&mut locks).unwrap();
        device
            .launch(kernels::add_to_each(&locks, false), Shape::new(1, 70))
            .unwrap();
        assert_eq!(Vec::from_iter(values(&locks)), expected);
    }
}

/// Safe code can end a slice's borrow and keep the slice.
fn escape<T>(buffer: &mut Buffer<T>, stand_in: Buffer<T>) -> Buffer<T> {
    mem::replace(&mut *buffer.slice_mut(1..), stand_in)
}

#[test]
fn a_slice_that_escapes_its_borrow_keeps_its_memory_and_cannot_race() {
    let (device, one) = (device(), Shape::new(1, 1));
    let mut whole = device.buffer(&[1, 2, 3]).unwrap();
    let mut tail = escape(&mut whole, device.buffer(&[]).unwrap());

    assert_says(
        device.launch(suffix_sums(&whole, &mut tail), one),
        &["`&mut`"],
    );
    assert!(matches!(
        tail.copy_from(&whole.slice(..2)),
        Err(Error::InUse { .. })
    ));
    let total = device.zeroed_object().unwrap();
    during_a_launch(
        &device,
        Some(kernels::sum(&total, &whole, 1).into()),
        || {
            assert!(matches!(tail.fill(0), Err(Error::InUse { .. })));
        },
    );
    let (reads, input) = (
        kernels::sum(&total, &whole, 1),
        device.buffer(&[9]).unwrap(),
    );
    let both = Launch::new(reads, one).alongside(suffix_sums(&input, &mut tail), one);
    assert_says(device.run(both), &["`suffix_sums`", "`&mut`"]);

    drop(whole);
    assert_eq!(tail.read().unwrap(), [2, 3]);
}

#[test]
fn memory_that_a_launch_shares_can_be_read_but_not_copied() {
    let device = device();
    let (total, input) = (
        device.zeroed_object().unwrap(),
        device.buffer(&[4]).unwrap(),
    );
    let mut spare = device.zeroed_buffer(1).unwrap();
    let sum = kernels::sum(&total, &input, 1);
    during_a_launch(&device, Some(sum.into()), || {
        assert_eq!(input.read().unwrap(), [4]);
        assert!(matches!(
            spare.copy_from(&total.slice()),
            Err(Error::InUse { .. })
        ));
    });
    spare.copy_from(&total.slice()).unwrap();
}
