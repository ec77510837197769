//! What the tests in `tests/` share.

use std::process::Command;
use std::{env, thread};

pub use host_test_kernels as kernels;
use wavelock::Mutex;
use wavelock_host::{Backend, Code, Device, Object, Options, Result, Shape};

/// The test kernels, for each target that `build.rs` names.
pub const CODE: Code = wavelock_host::kernels!();

/// The code for one target.
pub fn code(target: &str) -> &'static [u8] {
    let found = CODE.iter().find(|entry| entry.0 == target);
    found.expect("build.rs names the target").1
}

/// The device that `WAVELOCK_BACKEND` chooses, else the simulator, even where there is a GPU.
pub fn device() -> Device {
    let options = match env::var_os("WAVELOCK_BACKEND") {
        Some(_) => Options::new(),
        None => Options::new().backend(Backend::Sim),
    };
    options.open(CODE).unwrap()
}

/// Checks that `device` still gives right answers.
pub fn assert_works(device: &Device) {
    let total = device.object(Mutex::new(1)).unwrap();
    let input = device.buffer(&Vec::from_iter(0..300)).unwrap();
    let sum = kernels::sum(&total, &input, 3);
    device.launch(sum, Shape::new(2, 65)).unwrap();
    assert_eq!(total.read().unwrap().into_inner(), 1 + 3 * 299 * 150);
}

/// A mutex that nobody will ever unlock.
pub fn abandoned_mutex(device: &Device) -> Object<Mutex<u64>> {
    let mutex = device.zeroed_object().unwrap();
    let abandon = kernels::abandon(&mutex);
    device.launch(abandon, Shape::new(1, 1)).unwrap();
    mutex
}

/// Checks that `result` is an error whose message has each of `parts`.
#[track_caller]
pub fn assert_says<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "no {part:?} in {message:?}");
    }
}

/// Runs `test` in a process of its own, in which `variables` are set.
///
/// The child is this test program, told to run only the calling test.
pub fn in_child(variables: &[(&str, &str)], test: impl FnOnce()) {
    const MARK: &str = "HOST_TESTS_CHILD";
    // A child that ran no test would succeed too.
    const RAN: &str = "the case ran";

    let this_case = format!("{variables:?}");
    if let Ok(case) = env::var(MARK) {
        if case == this_case {
            test();
            eprintln!("{RAN}");
        }
        return;
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .args([&name, "--exact", "--nocapture"])
        .env(MARK, this_case);
    let output = child.envs(variables.iter().copied()).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    let passed = output.status.success() && stderr.contains(RAN);
    assert!(passed, "{variables:?}: {}\n{stderr}", output.status);
}
