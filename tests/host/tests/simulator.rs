//! What only the simulator does, and the choice of a device.

use std::panic;
use std::time::Duration;

use host_tests::{
    CODE, abandoned_mutex, assert_gives_up_waiting, assert_says, assert_works, code, kernels,
    two_gpus,
};
use wavelock::Mutex;
use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock_host::{Backend, Error, FindingKind, Launch, Options, Result, Shape, Stop, simulate};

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
fn a_stream_reports_a_hang_and_a_race_between_two_streams() -> Result<()> {
    let device = options().open(CODE)?;
    let (total, input) = (abandoned_mutex(&device), device.buffer(&[1])?);
    let mut streams = [device.stream()?, device.stream()?];
    streams[0].launch(kernels::sum(&total, &input, 1), Shape::new(1, 1))?;
    assert!(matches!(
        first_kind(streams[0].wait()),
        FindingKind::Hang(_)
    ));

    let word = device.zeroed_object()?;
    let mut race = |[first, second]: [usize; 2]| {
        for index in [first, second] {
            // SAFETY: the race is simulated.
            streams[index].launch(unsafe { kernels::race(&word) }, Shape::new(1, 1))?;
        }
        streams[first].wait().and(streams[second].wait())
    };
    race([0, 0])?;
    assert!(!first_kind(race([0, 1])).is_fatal());
    Ok(())
}

#[track_caller]
fn first_kind(result: Result<()>) -> FindingKind {
    match result {
        Err(Error::Findings(findings)) => findings[0].kind,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_agent_scope_lock_in_host_memory_serves_one_gpu_and_is_reported_on_two() {
    for target in ["gfx942", "gfx1100"] {
        let add_on = |indices: [usize; 2]| {
            let gpus = two_gpus(&options().target(target));
            let total = Mutex::new(0_u64);
            let mut streams = Vec::new();
            for gpu in indices.map(|index| &gpus[index]) {
                // SAFETY: the lock outlives the streams, and the race is simulated.
                let total = unsafe { gpu.buffer_from_raw_parts((&raw const total).cast_mut(), 1) };
                let (total, input) = (total?.into_object()?, gpu.buffer(&[1; 128])?);
                let mut stream = gpu.stream()?;
                stream.launch(kernels::sum(&total, &input, 1), Shape::new(2, 64))?;
                streams.push(stream);
            }
            streams.iter_mut().try_for_each(|stream| stream.wait())?;
            assert_eq!(total.with(|total| *total), 256);
            Ok(())
        };
        add_on([1, 1]).unwrap();
        assert_says(add_on([0, 1]), &["sum", "unsynchronised"]);
    }
}

#[test]
fn a_hang_on_one_gpu_leaves_the_kernel_of_another_running() -> Result<()> {
    let [hanging, healthy] = two_gpus(&options());
    let (flag, mut stream) = (healthy.shared(Atomic::new(0))?, healthy.stream()?);
    stream.launch(kernels::spin_deaf(flag.remote()), Shape::new(1, 1))?;

    let (total, input) = (abandoned_mutex(&hanging), hanging.buffer(&[1])?);
    let stuck = hanging.launch(kernels::sum(&total, &input, 1), Shape::new(1, 1));
    assert!(matches!(first_kind(stuck.map(drop)), FindingKind::Hang(_)));
    let never = hanging.shared(Atomic::new(0))?;
    let deaf = Launch::new(kernels::spin_deaf(never.remote()), Shape::new(1, 1));
    let result = hanging.run(deaf.deadline(Duration::ZERO));
    assert!(matches!(result, Err(Error::Hung { .. })), "{result:?}");

    flag.store(1, Relaxed);
    stream.wait()
}

#[test]
fn host_arrays_serve_as_device_memory_even_where_they_overlap() -> Result<()> {
    let device = options().open(CODE)?;
    let mut values = [1_u32, 2, 3, 4, 5, 6];
    let start = values.as_mut_ptr();
    // SAFETY: each is a part of the array, and no launch has two that overlap.
    let part = |first, len| unsafe { device.buffer_from_raw_parts(start.add(first), len).unwrap() };
    let mut stream = device.stream()?;
    let shape = Shape::new(1, 8);
    stream.launch(kernels::step(&part(0, 3), &mut part(3, 3), 0), shape)?;
    stream.launch(kernels::step(&part(2, 2), &mut part(0, 2), 1), shape)?;
    stream.wait()?;
    assert_eq!(values, [10, 10, 3, 3, 6, 9]);
    Ok(())
}

#[test]
fn the_number_of_gpus_can_be_set() {
    assert_eq!(options().list().unwrap().len(), 2);
    let eight = options().simulated_gpus(8);
    assert_eq!(eight.list().unwrap().len(), 8);
    assert_works(&eight.gpu(7).open(CODE).unwrap());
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
