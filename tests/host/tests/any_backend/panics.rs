//! What a panic reports in code that was built for debugging.

use host_tests::debug_kernels::*;
use host_tests::{DEBUG_CODE, assert_says, kernels, options};
use wavelock_host::{Error, Report, Result, Shape, ThreadId};

#[track_caller]
fn panic_of(result: Result<Report>) -> (Option<String>, Option<ThreadId>) {
    match result {
        Err(Error::Fault {
            message,
            thread,
            location: Some(_),
            ..
        }) => (message, thread),
        _ => panic!("{result:?}"),
    }
}

#[test]
fn a_panic_reports_its_message_and_its_thread() {
    let device = options().open(DEBUG_CODE).unwrap();
    let total = device.zeroed_object().unwrap();
    // Only the last thread is out of bounds.
    let launch = |shape: Shape| {
        let input = device.zeroed_buffer(shape.threads() as usize - 1).unwrap();
        device.launch(add_own(&input, &total), shape)
    };
    let says =
        "in thread 100 of workgroup 0: index out of bounds: the len is 100 but the index is 100";
    assert_says(
        launch(Shape::new(1, 101)),
        &["`add_own`", "src/lib.rs:", says],
    );

    let (message, thread) = panic_of(launch(Shape::new_3d([2, 3, 4], [7, 6, 5])));
    assert!(message.unwrap().ends_with("the index is 5039"));
    let thread = thread.unwrap();
    assert_eq!((thread.workgroup, thread.thread), ([1, 2, 3], [6, 5, 4]));
}

#[test]
fn of_many_panics_one_is_reported_whole() {
    let device = options().open(DEBUG_CODE).unwrap();
    let (input, total) = (
        device.zeroed_buffer(10).unwrap(),
        device.zeroed_object().unwrap(),
    );
    let (message, thread) = panic_of(device.launch(add_own(&input, &total), Shape::new(9, 100)));
    let index = thread
        .map(|it| it.workgroup[0] * 100 + it.thread[0])
        .unwrap();
    let expected = format!("index out of bounds: the len is 10 but the index is {index}");
    assert_eq!(message, Some(expected));
}

#[test]
fn each_kind_of_check_says_what_failed() {
    // A panic's message does not need the room for lines.
    let device = options().print_bytes(0).open(DEBUG_CODE).unwrap();
    let (input, out) = (
        device.buffer(&[1]).unwrap(),
        device.zeroed_object().unwrap(),
    );
    let message = |how| panic_of(device.launch(fail(how, 200, &input, &out), Shape::new(1, 2))).0;
    assert_eq!(message(0).unwrap(), "attempt to add with overflow");
    assert_eq!(message(1).unwrap(), "200 is too large");
    assert!(message(2).unwrap().contains("get_unchecked"));
    assert!(
        message(3)
            .unwrap()
            .starts_with("it should be small: TryFromIntError")
    );
    assert_eq!(message(4).unwrap(), " ".repeat(1792));
    assert_eq!(message(5), None, "the message itself panics");
    assert_eq!(message(6).unwrap(), "");
    assert_eq!(
        message(7).unwrap(),
        "cannot fill 200 elements of a tile of 4"
    );
    device
        .launch(fail(0, 100, &input, &out), Shape::new(1, 2))
        .unwrap();
}

#[test]
fn without_those_settings_there_is_no_message_and_overflow_wraps() {
    let device = host_tests::device();
    let (total, input) = (
        device.zeroed_object().unwrap(),
        device.buffer(&[u32::MAX]).unwrap(),
    );
    device
        .launch(kernels::sum(&total, &input, 2), Shape::new(1, 1))
        .unwrap();
    let result = device.launch(kernels::add_at(&total, &input, 1), Shape::new(1, 1));
    assert_eq!(panic_of(result), (None, None));
}
