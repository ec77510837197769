//! What only the simulator does, and the choice of a device.

use std::panic;
use std::time::Duration;

use host_tests::{
    CODE, abandoned_mutex, assert_gives_up_waiting, assert_says, assert_works, code, kernels,
};
use wavelock::atomic::Atomic;
use wavelock_host::{Backend, Error, FindingKind, Launch, Options, Shape, Stop, simulate};

fn options() -> Options {
    Options::new().backend(Backend::Sim)
}

#[test]
fn a_hang_is_a_finding_that_carries_the_seed() {
    let device = options().seed(5).open(CODE).unwrap();
    let (total, input) = (abandoned_mutex(&device), device.buffer(&[1]).unwrap());
    let launch = || Launch::new(kernels::sum(&total, &input, 1), Shape::new(1, 1));
    for (launch, seed) in [(launch(), 5), (launch().seed(9), 9)] {
        let Err(Error::Findings(findings)) = device.run(launch) else {
            panic!("no hang was found");
        };
        assert!(matches!(findings[0].kind, FindingKind::Hang(_)));
        assert_eq!(findings[0].seed, seed);
    }
    assert_works(&device);
}

#[test]
fn a_missed_deadline_does_not_recommend_the_simulator() {
    let device = options().deadline(Duration::ZERO).open(CODE).unwrap();
    let (total, input) = (abandoned_mutex(&device), device.buffer(&[1]).unwrap());
    let never = Stop::new();
    let launch = Launch::new(kernels::sum(&total, &input, 1), Shape::new(1, 1));
    let result = device.run(launch.stop_on(&never));
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains("deadline") && !message.contains("WAVELOCK_BACKEND"),
        "{message}"
    );
}

#[test]
fn a_kernel_that_ignores_its_deadline_has_hung() {
    let device = options().deadline(Duration::ZERO).open(CODE).unwrap();
    let flag = device.shared(Atomic::new(0)).unwrap();
    let result = device.launch(kernels::spin_deaf(flag.remote()), Shape::new(1, 1));
    assert!(matches!(result, Err(Error::Hung { .. })), "{result:?}");
    assert_says(result, &["`spin_deaf`", "simulator cancelled"]);
}

#[test]
fn a_kernel_of_which_only_some_waves_stop_has_hung() {
    let device = options().open(CODE).unwrap();
    let (total, stop) = (abandoned_mutex(&device), Stop::new());
    stop.request();
    // The simulator proves that a spin on device memory is a hang, and has to cancel the other.
    let on_device = device.zeroed_object().unwrap();
    let on_host = device.shared(Atomic::new(0)).unwrap();
    for flag in [&on_device, on_host.remote()] {
        let launch = Launch::new(kernels::half_deaf(&total, flag), Shape::new(2, 1));
        let result = device.run(launch.stop_on(&stop));
        assert!(matches!(result, Err(Error::Hung { .. })), "{result:?}");
        assert_works(&device);
    }
}

#[test]
fn a_launch_gives_up_waiting_for_another_modules() {
    let device = options().open(CODE).unwrap();
    assert_gives_up_waiting(&device, &device.load(code("gfx942")).unwrap());
}

#[test]
fn a_fault_is_reported_instead_of_the_hang_that_follows_from_it() {
    let device = options().open(CODE).unwrap();
    let flag = device.zeroed_object().unwrap();
    let result = device.launch(kernels::spin_deaf(&flag), Shape::new(2, 1));
    assert!(matches!(result, Err(Error::Fault { .. })), "{result:?}");
}

#[test]
fn a_code_object_that_lacks_its_last_byte_is_refused() {
    let (device, whole) = (options().open(&[]).unwrap(), code("gfx942"));
    assert_says(device.load(&whole[..whole.len() - 1]), &["cut short"]);
}

#[test]
fn a_cut_within_the_build_with_messages_is_refused() {
    let (device, first) = (options().open(&[]).unwrap(), code("gfx942"));
    let whole = wavelock_gfx::bundle(first, first);
    device.load(&whole).unwrap();
    for len in [first.len() + 4, 2 * first.len(), whole.len() - 1] {
        assert_says(device.load(&whole[..len]), &["cut short"]);
    }
}

#[test]
fn residency_can_be_set() {
    let device = options()
        .target("GFX942:xnack-")
        .resident_waves(12)
        .open(CODE)
        .unwrap();
    let module = device.module().unwrap();
    assert_eq!(module.wave_size("roll_call").unwrap(), 64);
    assert_eq!(module.max_resident_workgroups("roll_call", 256).unwrap(), 3);
}

#[test]
fn code_for_another_gfx_is_refused_naming_both() {
    let device = options().target("gfx1100").open(&[]).unwrap();
    assert_says(
        device.load(code("gfx942")),
        &["built for gfx942", "build it for gfx1100"],
    );
    assert_says(
        options().target("gfx90a").open(CODE),
        &["gfx1100", "WAVELOCK_GFX=gfx90a"],
    );
    assert_says(
        options().target("gfx9000").open(CODE),
        &["gfx9000", "gfx942"],
    );
}

#[test]
fn simulate_visits_each_seed_on_each_amd_target() {
    let mut targets = Vec::new();
    simulate(CODE, 0..2, |device| {
        assert_works(device);
        targets.push(device.info().target.clone());
        Ok(())
    });
    assert_eq!(
        targets,
        ["gfx942", "gfx942", "gfx1100", "gfx1100", "gfx942", "gfx942"]
    );
}

fn panic_message(test: fn()) -> String {
    *panic::catch_unwind(test).unwrap_err().downcast().unwrap()
}

#[test]
fn simulate_names_the_seed_of_a_finding_or_a_failed_assertion() {
    let raced = panic_message(|| {
        simulate(CODE, 7..27, |device| {
            let word = device.zeroed_object()?;
            // SAFETY: the race is simulated.
            device.launch(unsafe { kernels::race(&word) }, Shape::new(8, 1))?;
            Ok(())
        });
    });
    assert!(
        raced.contains("unsynchronised") && raced.contains("WAVELOCK_SEED="),
        "{raced}"
    );

    let asserted = panic_message(|| simulate(CODE, [3], |_| panic!("wrong total")));
    assert!(
        asserted.contains("WAVELOCK_TARGET=gfx942 WAVELOCK_SEED=3"),
        "{asserted}"
    );
}

#[test]
fn simulate_refuses_to_pass_without_running() {
    assert!(panic_message(|| simulate(&[], 0..9, |_| Ok(()))).contains("WAVELOCK_GFX"));
}
