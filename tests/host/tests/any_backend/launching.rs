use std::{env, fs, process, thread};

use host_tests::{assert_works, device, kernels, own_code};
use wavelock_host::{Backend, Launch, RawCall, Shape};

#[test]
fn arguments_of_every_size_arrive() {
    let device = device();
    let mut out = device.zeroed_buffer(1).unwrap();
    let echo = kernels::echo(200, u64::MAX - 1, -5, 1.5, true, -0.25, &mut out);
    device.launch(echo, Shape::new(1, 1)).unwrap();
    let (c, d, f) = (
        -5_i64 as u64,
        1.5_f32.to_bits().into(),
        (-0.25_f64).to_bits(),
    );
    assert_eq!(out.read().unwrap(), [[200, u64::MAX - 1, c, d, 1, f]]);
}

#[test]
fn a_3d_launch_reaches_each_position_once() {
    let device = device();
    let shape = Shape::new_3d([2, 3, 2], [5, 2, 7]);
    let mut out = device.zeroed_buffer(shape.threads() as usize).unwrap();
    device.launch(kernels::positions(&mut out), shape).unwrap();
    let mut positions = out.read().unwrap();
    positions.sort_unstable();
    let all = (0..10).flat_map(|x| (0..6).flat_map(move |y| (0..14).map(move |z| [x, y, z])));
    assert_eq!(positions, Vec::from_iter(all));
}

#[test]
fn a_gpu_reports_a_time_and_the_simulator_counts_instead() {
    let device = device();
    let out = device.zeroed_object().unwrap();
    let report = device
        .launch(kernels::count_launches(&out), Shape::new(1, 1))
        .unwrap();
    let simulated = device.info().backend == Backend::Sim;
    assert_eq!(report.time.is_none(), simulated);
    assert_eq!(
        report.counts.map(|counts| counts.agent_rmws),
        simulated.then_some(1)
    );
}

#[test]
fn each_module_keeps_its_own_statics_between_launches() {
    let device = device();
    let path = env::temp_dir().join(format!("wavelock test {}.code", process::id()));
    fs::write(&path, own_code(&device)).unwrap();
    let (first, second) = (device.module().unwrap(), &device.load_file(&path).unwrap());
    let out = device.zeroed_object().unwrap();
    let counts = [first, first, second, first].map(|module| {
        module
            .launch(kernels::count_launches(&out), Shape::new(1, 1))
            .unwrap();
        out.read().unwrap().into_inner()
    });
    assert_eq!(counts, [1, 2, 1, 3]);
    fs::remove_file(path).unwrap();
}

#[test]
fn a_kernel_can_be_called_by_name() {
    let device = device();
    let total = device.zeroed_object::<wavelock::Mutex<u64>>().unwrap();
    let input = device.buffer(&[1_u32, 2, 3]).unwrap();
    // SAFETY: these are the parameters of `sum`.
    let sum = unsafe { RawCall::new("sum") }.pointer(&total);
    let sum = sum.pointer(&input).value(2_u64).value(10_u32);
    device.launch(sum, Shape::new(1, 8)).unwrap();
    assert_eq!(total.read().unwrap().into_inner(), 30);
}

#[test]
fn kernels_launched_alongside_each_other_overlap() {
    let device = device();
    let roll = device.zeroed_object().unwrap();
    // Neither kernel ends before the other has started.
    let call = || kernels::roll_call(&roll, 3);
    let both = Launch::new(call(), Shape::new(1, 64)).alongside(call(), Shape::new(2, 64));
    device.run(both).unwrap();
    assert_eq!(roll.read().unwrap().into_inner(), 3);
}

#[test]
fn threads_can_share_a_device() {
    let device = device();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_works(&device));
        }
    });
}
