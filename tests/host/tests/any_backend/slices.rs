//! Plain slices that threads share, in device memory and in LDS.

use host_tests::kernels::slices::*;
use host_tests::{assert_says, assert_works, device};
use wavelock_host::{Backend, Error, Fault, RawCall, Shape};

#[test]
fn a_shared_slice_is_read_and_written_within_its_bounds() {
    let device = device();
    let rows = Vec::from_iter((0..100).map(|row| std::array::from_fn(|i| row * 16 + i as u32)));
    let (mut source, mut out) = (
        device.buffer(&rows).unwrap(),
        device.zeroed_buffer(1600).unwrap(),
    );
    let reversed = device.buffer_from((0..100).rev()).unwrap();
    device
        .launch(
            gather_rows(&reversed, &mut source, &mut out),
            Shape::new(2, 33),
        )
        .unwrap();
    assert!(out.read().unwrap().iter().eq(rows.iter().rev().flatten()));

    let past_the_end = device.buffer(&[100]).unwrap();
    let result = device.launch(
        gather_rows(&past_the_end, &mut source, &mut out),
        Shape::new(1, 1),
    );
    assert_says(result, &["panicked", &format!("slices.rs:{GATHER_LINE}")]);
    let one_too_many = device.zeroed_buffer(101).unwrap();
    let result = device.launch(
        gather_rows(&one_too_many, &mut source, &mut out),
        Shape::new(2, 64),
    );
    assert_says(
        result,
        &["panicked", &format!("slices.rs:{}", GATHER_LINE + 1)],
    );
}

#[test]
fn the_simulator_finds_a_wrong_key_for_a_shared_slice() {
    let device = device();
    let keys = device.buffer_from((0..600).map(|i| i % 3)).unwrap();
    let (table, mut counts) = (
        device.zeroed_object().unwrap(),
        device.zeroed_buffer(3).unwrap(),
    );
    let shape = Shape::new(4, 70);
    // SAFETY: there is no skew.
    device
        .launch(
            unsafe { count_by_key(&keys, &table, &mut counts, 0) },
            shape,
        )
        .unwrap();
    assert_eq!(counts.read().unwrap(), [200; 3]);

    if device.info().backend == Backend::Sim {
        // SAFETY: the race is only simulated.
        let result = device.launch(
            unsafe { count_by_key(&keys, &table, &mut counts, 1) },
            shape,
        );
        let Err(Error::Findings(findings)) = result else {
            panic!("{result:?}");
        };
        assert!(!findings[0].kind.is_fatal(), "{findings:?}");
    }
}

#[test]
fn a_locked_slice_loses_no_update() {
    const CELLS: u32 = 7;
    let device = device();
    // More cells than locks, crosswise pairs in each wave, and moves from a cell to itself.
    let moves = Vec::from_iter((0..400).map(|i| [i * i % CELLS, i / 2 % CELLS]));
    let mut expected = [[0; 2]; CELLS as usize];
    for &[from, to] in &moves {
        expected[from as usize][1] += 1;
        expected[from as usize][0] -= 1;
        expected[to as usize][0] += 1;
    }
    let table = device.zeroed_object().unwrap();
    let mut cells = device.zeroed_buffer(CELLS as usize).unwrap();
    let mut run = |moves: &[[u32; 2]]| {
        let moves = device.buffer(moves)?;
        device.launch(move_units(&moves, (&table, &mut cells)), Shape::new(3, 70))?;
        cells.read()
    };
    assert_eq!(run(&moves).unwrap(), expected);
    for outside in [[CELLS, 0], [0, CELLS]] {
        assert_says(run(&[outside]), &["panicked", "kernels/src/slices.rs"]);
    }
}

#[test]
fn every_thread_reads_what_all_put_in_a_tile() {
    let device = device();
    let numbers = Vec::from_iter((0..300_u32).map(|i| i * i));
    let input = device.buffer(&numbers).unwrap();
    for shape in [
        Shape::new(2, 150),
        Shape::new(3, 1),
        Shape::new_3d([1, 2, 1], [5, 4, 4]),
    ] {
        let threads = shape.threads() as usize;
        let expected = Vec::from_iter((0..threads).map(|i| numbers[i..].iter().sum::<u32>()));
        for len in [None, Some(7), Some(200), Some(12_000)] {
            let mut out = device.zeroed_buffer(threads).unwrap();
            let call = match len {
                None => suffix_sums(&input, &mut out),
                Some(len) => suffix_sums_in(len, &input, &mut out),
            };
            device.launch(call, shape).unwrap();
            assert_eq!(out.read().unwrap(), expected, "{shape}, {len:?}");
        }
    }
}

#[test]
fn a_tile_is_not_refilled_while_another_wave_may_read_it() {
    let device = device();
    let out = device.zeroed_object().unwrap();
    device
        .launch(refill_without(128, &out), Shape::new(1, 128))
        .unwrap();
    let result = device.launch(refill_without(64, &out), Shape::new(1, 128));
    assert!(
        matches!(
            result,
            Err(Error::Fault {
                fault: Fault::Panic,
                ..
            })
        ),
        "{result:?}"
    );
    assert_eq!(out.read().unwrap().into_inner(), 1);
}

#[test]
fn each_lds_parameter_is_zeroed_and_overlaps_no_other() {
    const THREADS: u64 = 70;
    let device = device();
    let mut out = device.zeroed_buffer(2 * THREADS as usize).unwrap();
    for [bytes, wide, locked] in [[101, 3, 3], [0, 0, 0], [1, 5, 1]] {
        let call = every_kind_of_lds(&mut out, bytes as usize, wide as usize, locked as usize);
        device.launch(call, Shape::new(2, THREADS as u32)).unwrap();
        let expected = [
            bytes,
            2 * THREADS,
            3 * wide * THREADS,
            4 * 3 * THREADS,
            5 * locked * THREADS,
        ];
        assert_eq!(out.read().unwrap(), [expected; 2 * THREADS as usize]);
    }
}

#[test]
fn more_lds_than_a_workgroup_has_is_refused() {
    let device = device();
    let (input, mut out) = (
        device.buffer(&[1]).unwrap(),
        device.zeroed_buffer(1).unwrap(),
    );
    // The last two would be no bytes at all, if the size wrapped.
    for len in [1 << 16, 1 << 30, 1 << 62] {
        let result = device.launch(suffix_sums_in(len, &input, &mut out), Shape::new(1, 1));
        assert_says(result, &["`suffix_sums_in`", "bytes of LDS", "to spare"]);
    }
    let padded = RawCall::from(suffix_sums_in(1, &input, &mut out)).lds(1 << 20);
    assert_says(
        device.launch(padded, Shape::new(1, 1)),
        &["1048592 bytes of LDS"],
    );
    assert_works(&device);
}

#[test]
fn lds_that_is_sized_at_launch_counts_towards_residency() {
    let device = device();
    let (module, barrier) = (device.module().unwrap(), device.zeroed_object().unwrap());
    let call = || gather_with_lds(&barrier, 40_000);
    let without = module
        .max_resident_workgroups("gather_with_lds", 64)
        .unwrap();
    let with = module.max_resident_workgroups_of(&call(), 64).unwrap();
    // The simulator has room for a number of waves, whatever they use.
    let is_simulated = device.info().backend == Backend::Sim;
    assert!(with < without || is_simulated, "{with} and {without}");
    let result = device.launch(call(), Shape::new(with + 1, 64));
    assert!(
        matches!(result, Err(Error::NotResident { .. })),
        "{result:?}"
    );
    device.launch(call(), Shape::new(with, 64)).unwrap();
}
