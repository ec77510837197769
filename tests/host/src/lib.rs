//! What the tests in `tests/` share.

use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

pub use host_debug_kernels as debug_kernels;
pub use host_test_kernels as kernels;
use wavelock::atomic::Ordering::Acquire;
use wavelock::{Mutex, wave};
use wavelock_host::{
    Backend, Code, Device, Error, Launch, Module, Object, Options, RawCall, Result, Shape, Stop,
};

/// The test kernels, for each target that `build.rs` names.
pub const CODE: Code = wavelock_host::kernels!();

/// The kernels that print and panic, with every debugging setting on.
pub const DEBUG_CODE: Code = include!(concat!(env!("OUT_DIR"), "/debug_kernels.rs"));

/// The code for one target.
pub fn code(target: &str) -> &'static [u8] {
    let found = CODE.iter().find(|entry| entry.0 == target);
    found.expect("build.rs names the target").1
}

/// The embedded code that `device` can load.
pub fn own_code(device: &Device) -> &'static [u8] {
    match device.info().backend {
        Backend::Cuda => code("sm_90"),
        _ => code(&device.info().target),
    }
}

/// For the back end that `WAVELOCK_BACKEND` chooses, else the simulator, even where there is a GPU.
pub fn options() -> Options {
    match env::var_os("WAVELOCK_BACKEND") {
        Some(_) => Options::new(),
        None => Options::new().backend(Backend::Sim),
    }
}

/// The device that [`options`] opens.
pub fn device() -> Device {
    options().open(CODE).unwrap()
}

/// The first GPU and the last.
pub fn two_gpus(options: &Options) -> [Device; 2] {
    let last = options.list().unwrap().last().unwrap().index;
    [0, last].map(|index| options.clone().gpu(index).open(CODE).unwrap())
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

/// Runs `meanwhile` during a launch on the device's own module, which waits for it and then must
/// succeed. `also` goes alongside. Does nothing where the host shares no memory with kernels.
pub fn during_a_launch(device: &Device, also: Option<RawCall>, meanwhile: impl FnOnce() + Send) {
    if !device.info().shares_memory {
        return;
    }
    let meeting = device.shared(kernels::Meeting::default()).unwrap();
    let mut launch = Launch::new(kernels::meet(meeting.remote()), Shape::new(1, 1));
    if let Some(also) = also {
        launch = launch.alongside(also, Shape::new(1, 1));
    }
    thread::scope(|scope| {
        wave::solo(|solo| {
            let _held = meeting.total.lock(solo);
            scope.spawn(|| device.run(launch.deadline(Duration::MAX)).unwrap());
            while meeting.started.load(Acquire) == 0 {
                thread::yield_now();
            }
            let (running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                let _until_this_returns = running;
                meanwhile();
            });
            // If it waits for the launch it never returns, so any limit tells the two apart.
            let waited = ended.recv_timeout(Duration::from_secs(20));
            assert_eq!(waited, Err(mpsc::RecvTimeoutError::Disconnected));
        });
    });
}

/// Checks that a launch on `module` honours its deadline and its `Stop` while the device's own
/// module is busy, and that it neither runs nor stops the other.
pub fn assert_gives_up_waiting(device: &Device, module: &Module) {
    let (out, stop) = (device.zeroed_object().unwrap(), Stop::new());
    let launch = || Launch::new(kernels::count_launches(&out), Shape::new(1, 1));
    during_a_launch(device, None, || {
        let late = module.run(launch().deadline(Duration::from_millis(20)));
        assert!(matches!(late, Err(Error::Deadline { .. })), "{late:?}");
        assert_says(late, &["`count_launches`", "another launch"]);

        let stopped = thread::scope(|scope| {
            let waiting = scope.spawn(|| module.run(launch().stop_on(&stop)));
            thread::sleep(Duration::from_millis(20));
            stop.request();
            waiting.join().unwrap()
        });
        assert!(matches!(stopped, Err(Error::Stopped { .. })), "{stopped:?}");
    });
    assert_eq!(out.read().unwrap().into_inner(), 0);
}

/// Checks that `result` is an error whose message has each of `parts`.
#[track_caller]
pub fn assert_says<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "no {part:?} in {message:?}");
    }
}

/// The stand-in for `libamdhip64`: the command `wavelock-check`, which is also that library.
pub fn stand_in() -> PathBuf {
    let program = env::current_exe().unwrap();
    let library = program.with_file_name("../wavelock-check");
    assert!(
        library.exists(),
        "run `cargo build -p wavelock-check` first"
    );
    library
}

/// Runs `test` in a process of its own, in which `variables` are set.
///
/// The child is this test program, told to run only the calling test.
pub fn in_child(variables: &[(&str, &str)], test: impl FnOnce()) {
    output_in_child(variables, test);
}

/// Like [`in_child`], and returns what `test` wrote to standard output and error. In the child it
/// returns `None`.
pub fn output_in_child(variables: &[(&str, &str)], test: impl FnOnce()) -> Option<[String; 2]> {
    const MARK: &str = "HOST_TESTS_CHILD";
    // A child that ran no test would succeed too.
    const RAN: &str = "the case ran";
    const BEGAN: &str = "the case began\n";

    let this_case = format!("{variables:?}");
    if let Ok(case) = env::var(MARK) {
        if case == this_case {
            print!("{BEGAN}");
            eprint!("{BEGAN}");
            test();
            print!("{RAN}");
            eprintln!("{RAN}");
        }
        return None;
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
    Some([output.stdout, output.stderr].map(|bytes| {
        let text = String::from_utf8(bytes).unwrap();
        text[text.find(BEGAN).unwrap() + BEGAN.len()..text.find(RAN).unwrap()].to_owned()
    }))
}
