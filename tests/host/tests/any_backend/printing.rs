//! `wavelock::println!`. Each test runs in a child process, whose output it reads.

use std::time::Duration;

use host_tests::debug_kernels::*;
use host_tests::{DEBUG_CODE, assert_says, options, output_in_child};
use wavelock_host::{Device, Error, Launch, Shape};

/// What `test` prints to standard output and error, or `None` in the child.
fn printed(variables: &[(&str, &str)], test: impl FnOnce(&Device)) -> Option<[String; 2]> {
    output_in_child(variables, || test(&options().open(DEBUG_CODE).unwrap()))
}

fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[test]
fn each_lane_prints_a_whole_line_as_the_cpu_would() {
    let sample = Sample {
        id: -7,
        at: [0.125, 6.022_140_76e23],
        seen: true,
    };
    let Some([out, err]) = printed(&[], |device| {
        let report = device.launch(describe_all(sample), Shape::new(2, 70));
        assert_eq!(report.unwrap().lost_lines, 0);
    }) else {
        return;
    };
    let mut lines = Vec::from_iter(out.lines());
    lines.sort_by_key(|line| line.split(':').next().unwrap().parse::<u32>().unwrap());
    let expected = (0..140_usize).map(|i| describe!(format, i, sample));
    assert_eq!(lines, Vec::from_iter(expected));
    assert_eq!(err, "");
}

#[test]
fn lines_keep_the_order_of_a_lock_and_outlive_a_panic() {
    let Some([out, _]) = printed(&[], |device| {
        let count = |fatal| {
            let total = device.zeroed_object().unwrap();
            device.launch(count_aloud(&total, fatal), Shape::new(3, 50))
        };
        assert_says(count(99), &["one too many"]);
        println!("between");
        count(0).unwrap();
    }) else {
        return;
    };
    assert_eq!(out, numbers(99) + "between\n" + &numbers(150));
}

#[test]
fn a_stream_prints_at_its_wait_and_keeps_the_message_of_a_panic() {
    let Some([out, _]) = printed(&[], |device| {
        let (total, mut stream) = (device.zeroed_object().unwrap(), device.stream().unwrap());
        for fatal in [0, 0, 25] {
            let count = count_aloud(&total, fatal);
            stream.launch(count, Shape::new(1, 10)).unwrap();
        }
        println!("queued");
        assert_says(stream.wait(), &["count_aloud", "one too many"]);
    }) else {
        return;
    };
    assert_eq!(out, "queued\n".to_owned() + &numbers(25));
}

#[test]
fn lines_outlive_a_hang() {
    let Some([out, _]) = printed(&[], |device| {
        let lock = device.zeroed_object().unwrap();
        let launch = Launch::new(print_and_deadlock(&lock), Shape::new(1, 64));
        device
            .run(launch.deadline(Duration::from_millis(500)))
            .unwrap_err();
    }) else {
        return;
    };
    assert_eq!(out, "\nabout to wait\n");
}

/// On a GPU the kernel is still running when the launch ends, and goes on until the child does.
#[test]
fn lines_outlive_a_kernel_that_cannot_be_stopped() {
    let Some([out, err]) = printed(&[("WAVELOCK_PRINT_BYTES", "128")], |device| {
        let flag = device.zeroed_object().unwrap();
        let launch = Launch::new(print_and_spin(&flag), Shape::new(1, 3));
        let result = device.run(launch.deadline(Duration::ZERO));
        assert!(
            matches!(result, Err(Error::Hung { .. } | Error::Findings(_))),
            "{result:?}"
        );
    }) else {
        return;
    };
    assert_eq!(out, "about to spin\n".repeat(2));
    assert!(err.contains(" 1 of the lines"), "{err}");
}

#[test]
fn lines_that_do_not_fit_are_counted_in_each_launch() {
    let Some([out, err]) = printed(&[("WAVELOCK_PRINT_BYTES", "640")], |device| {
        for (threads, lost) in [(75, 140), (5, 0), (6, 2)] {
            let total = device.zeroed_object().unwrap();
            let report = device.launch(count_aloud(&total, 0), Shape::new(2, threads));
            assert_eq!(report.unwrap().lost_lines, lost);
        }
    }) else {
        return;
    };
    assert_eq!(out, numbers(10).repeat(3));
    let counts = err
        .lines()
        .map(|line| line.split(" of the lines that `count_aloud`").next());
    assert!(
        counts.eq([Some("warning: 140"), Some("warning: 2")]),
        "{err}"
    );
}

#[test]
fn a_line_that_fits_in_part_is_not_printed() {
    let sample = Sample {
        id: i64::MIN,
        at: [1e-300; 2],
        seen: false,
    };
    let Some([out, _]) = printed(&[("WAVELOCK_PRINT_BYTES", "64")], |device| {
        let report = device.launch(describe_all(sample), Shape::new(1, 1));
        assert_eq!(report.unwrap().lost_lines, 1);
    }) else {
        return;
    };
    assert_eq!(out, "");
}

#[test]
fn formatting_may_print_and_panic() {
    let Some([out, _]) = printed(&[], |device| {
        assert_says(
            device.launch(print_noisily(), Shape::new(1, 1)),
            &["while formatting"],
        );
    }) else {
        return;
    };
    let mut lines = Vec::from_iter(out.lines());
    lines.sort();
    assert_eq!(lines, ["inner", "inner", "outer end"]);
}

#[test]
fn the_cpu_prints_at_once() {
    if let Some([out, _]) = output_in_child(&[], || wavelock::println!("{:03}", 7)) {
        assert_eq!(out, "007\n");
    }
}

#[test]
fn importing_everything_leaves_the_name_usable() {
    use wavelock::*;

    if let Some([out, _]) = output_in_child(&[], || println!("{:?}", Fault::Panic)) {
        assert_eq!(out, "Panic\n");
    }
}
