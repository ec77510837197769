//! The HIP back end, linked against the real runtime. `cargo xtask test hip` runs this.

mod sharing;

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use host_tests::kernels::platform;
use host_tests::{CODE, assert_says, assert_works, code, device, in_child, kernels, stand_in};
use wavelock::atomic::{Atomic, Ordering::Acquire};
use wavelock::{GridBarrier, Latch};
use wavelock_host::{Backend, Device, Error, Launch, Options, RawCall, Result, Shape, Stop};

/// Far more than any launch here takes, unless it hangs.
const PATIENCE: Duration = Duration::from_secs(20);

/// Runs `test` with the stand-in in front of the real runtime, and these variables set. One that
/// starts with `_` is a setting of the stand-in.
fn on_stand_in(settings: &str, test: impl FnOnce()) {
    let settings = format!(" {settings}").replace(" _", " HIP_STAND_IN_");
    let library = stand_in();
    let mut variables = vec![
        ("LD_PRELOAD", library.to_str().unwrap()),
        ("WAVELOCK_BACKEND", "hip"),
    ];
    variables.extend(settings.split(' ').filter_map(|pair| pair.split_once('=')));
    in_child(&variables, test);
}

/// The test kernels, for a target that `build.rs` leaves out.
fn build(target: &str) -> Vec<u8> {
    let kernels = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels");
    let path = wavelock_build::Kernels::new(kernels).build(&target.parse().unwrap());
    fs::read(path.unwrap()).unwrap()
}

#[test]
fn the_real_runtime_without_a_gpu_says_so() {
    let variables = [("WAVELOCK_BACKEND", "hip"), ("HIP_VISIBLE_DEVICES", "-1")];
    in_child(&variables, || {
        assert_says(
            Device::open(CODE),
            &["no AMD GPU", "hipErrorNoDevice", "rocminfo"],
        );
    });
}

#[test]
fn the_simulator_works_beside_the_real_runtime_and_its_llvm() {
    in_child(&[("WAVELOCK_BACKEND", "sim")], || assert_works(&device()));
    // Here the runtime is asked for a GPU first.
    in_child(
        &[("WAVELOCK_BACKEND", ""), ("HIP_VISIBLE_DEVICES", "-1")],
        || {
            assert_works(&Device::open(CODE).unwrap());
        },
    );
}

#[test]
fn the_program_finds_the_real_runtime_without_a_library_path() {
    in_child(&[("LD_LIBRARY_PATH", "")], || assert_works(&device()));
}

#[test]
fn the_properties_are_read_in_the_layout_of_the_symbol_called() {
    for version in ["5.7", "6.0", "7.15"] {
        on_stand_in(&format!("_VERSION={version}"), || {
            let info = device().info().clone();
            assert_eq!(info.name, "HIP stand-in, simulating gfx942");
            assert_eq!((&*info.target, info.compute_units), ("gfx942", Some(4)));
        });
    }
}

#[test]
fn the_code_that_fits_the_gpu_is_chosen_and_other_code_refused() {
    on_stand_in("_GFX=gfx1100", || {
        let device = device();
        assert_eq!(device.info().backend, Backend::Hip);
        assert_works(&device);
        assert_says(
            device.load(code("gfx942")),
            &["built for gfx942", "build it for gfx1100"],
        );
    });
    on_stand_in("_GFX=gfx1201", || {
        assert_says(Device::open(CODE), &["gfx942", "WAVELOCK_GFX=gfx1201"]);
    });
}

#[test]
fn code_object_version_6_needs_rocm_6_3() {
    on_stand_in("_VERSION=6.2", || {
        let result = device().load(code("gfx942-v6"));
        assert_says(result, &["version 6", "ROCm 6.3", "HIP 6.2", "version 5"]);
    });
    on_stand_in("_VERSION=6.3", || {
        assert!(
            device()
                .load(code("gfx942-v6"))
                .unwrap()
                .kernels()
                .any(|name| name == "sum")
        );
    });
}

#[test]
fn a_platform_without_host_atomics_refuses_shared_memory() {
    on_stand_in("_HOST_ATOMICS=0", || {
        let device = device();
        assert_says(device.shared(0_u32), &["PCIe atomics"]);
        assert_works(&device);
    });
}

#[test]
fn after_a_hang_dropping_buffers_does_not_wait_for_the_kernel() {
    on_stand_in("_GFX=gfx942", || {
        let (device, other) = (device(), device());
        let (flag, elsewhere) = (
            device.zeroed_object().unwrap(),
            other.buffer(&[1_u8]).unwrap(),
        );
        let launch = Launch::new(kernels::spin_deaf(&flag), Shape::new(2, 1));
        let result = device.run(launch.deadline(Duration::ZERO));
        assert_says(
            result,
            &["still runs", "a thread panicked", "end this process"],
        );
        assert!(matches!(flag.read(), Err(Error::DeviceLost)));
        assert!(matches!(
            other.zeroed_object::<u8>(),
            Err(Error::DeviceLost)
        ));

        let (dropped, all_dropped) = mpsc::channel();
        thread::spawn(move || {
            drop((flag, elsewhere, device, other));
            dropped.send(())
        });
        // `hipFree` would never return, so any limit tells the two apart.
        all_dropped.recv_timeout(Duration::from_secs(60)).unwrap();
    });
}

#[test]
fn rocm_5_runs_kernels_and_says_why_it_shares_no_memory() {
    on_stand_in("_VERSION=5.7", || {
        let device = device();
        assert_works(&device);
        assert_says(device.shared(0_u32), &["ROCm 6"]);
    });
}

#[test]
fn by_default_the_gpu_is_the_one_that_the_runtime_opens() {
    // This machine's driver lists none of them, as under WSL2.
    for (settings, target) in [
        ("_GFX=gfx1100", "gfx1100"),
        ("_GFX=gfx1103 HSA_OVERRIDE_GFX_VERSION=11.0.0", "gfx1100"),
        ("_GFX=gfx1036,gfx942 HIP_VISIBLE_DEVICES=1", "gfx942"),
        ("_GFX=gfx1036,gfx942 ROCR_VISIBLE_DEVICES=1,0", "gfx942"),
    ] {
        on_stand_in(&format!("WAVELOCK_BACKEND= {settings}"), || {
            let device = Device::open(CODE).unwrap();
            let info = device.info();
            assert_eq!((info.backend, &*info.target), (Backend::Hip, target));
            assert_works(&device);
        });
    }
}

#[test]
fn a_gpu_that_is_asked_for_and_missing_is_not_simulated() {
    for variable in ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"] {
        on_stand_in(&format!("WAVELOCK_BACKEND= {variable}=3"), || {
            assert_says(Device::open(CODE), &["no AMD GPU", variable]);
        });
        on_stand_in(&format!("WAVELOCK_BACKEND= {variable}=-1"), || {
            assert_eq!(Device::open(CODE).unwrap().info().backend, Backend::Sim);
        });
    }
}

#[test]
fn a_status_that_the_bindings_lack_is_reported_by_number() {
    for status in [911, u32::MAX] {
        on_stand_in(&format!("_LAUNCH_STATUS={status}"), || {
            let result = device().launch(platform::panic_if(0), Shape::new(1, 1));
            assert!(matches!(result, Err(Error::Runtime { code, .. }) if code == status));
        });
    }
}

#[test]
fn generic_code_needs_rocm_6_4() {
    let generic = build("gfx11-generic");
    let open = || Device::open(&[("gfx11-generic", &generic)]);
    on_stand_in("_GFX=gfx1151 _VERSION=6.3", || {
        assert_says(open(), &["gfx11-generic", "ROCm 6.4", "for gfx1151"]);
    });
    on_stand_in("_GFX=gfx1151 _VERSION=6.4", || {
        assert_works(&open().unwrap())
    });
}

#[test]
fn a_grid_that_hip_refuses_is_explained() {
    on_stand_in("", || {
        let launch = |grid| device().launch(platform::panic_if(0), Shape::new_3d(grid, [1; 3]));
        assert_says(launch([1 << 31, 1, 1]), &["2147483647 workgroups"]);
        assert_says(launch([1, 65_537, 1]), &["65536 workgroups along y"]);
    });
}

#[test]
fn a_lane_gets_its_stack_or_the_error_says_stack() {
    let recurse = |device: Result<Device>, kib| -> Result<u32> {
        let device = device?;
        let out = device.zeroed_object()?;
        device.launch(platform::recurse(&out, kib), Shape::new(1, 1))?;
        Ok(out.read()?.into_inner())
    };
    for version in ["5.7", "6.3"] {
        on_stand_in(&format!("_VERSION={version}"), || {
            let device = device();
            // The limit is the whole process's, and a later, smaller one must not lower it.
            let _other = Options::new().stack_bytes(1024).open(CODE).unwrap();
            let out = device.zeroed_object().unwrap();
            let large = platform::recurse_with_large_frame(&out, 0);
            assert_says(device.launch(large, Shape::new(1, 1)), &["stack", "16384"]);
            assert_eq!(recurse(Ok(device), 14).unwrap(), 14);
            let capped = Options::new().stack_bytes(16_385).open(CODE);
            assert_says(capped, &["stack", "16384", "ROCm 7"]);
        });
    }
    on_stand_in("_VERSION=7.0 WAVELOCK_STACK=65536", || {
        assert_eq!(recurse(Device::open(CODE), 60).unwrap(), 60);
    });
}

/// Checks that a grid barrier works for as many workgroups as are promised, and for no more.
fn assert_residency_is_exact(device: &Device, kernel: &str, threads: u32) -> u32 {
    let module = device.module().unwrap();
    let limit = module.max_resident_workgroups(kernel, threads).unwrap();
    let barrier = device.zeroed_object::<GridBarrier>().unwrap();
    let out = device.zeroed_object::<u64>().unwrap();
    // SAFETY: these are the parameters of the two kernels.
    let call = || match unsafe { RawCall::new(kernel) }.pointer(&barrier) {
        call if kernel == "gather" => call,
        call => call.pointer(&out).value(1_u32),
    };
    let all = Launch::new(call().cooperative(), Shape::new(limit, threads));
    device.run(all.deadline(PATIENCE)).unwrap();
    // Not being cooperative, this is not refused.
    let more = Launch::new(call(), Shape::new(limit + 1, threads));
    let result = device.run(more.deadline(Duration::from_millis(500)));
    assert!(matches!(result, Err(Error::Deadline { .. })), "{result:?}");
    limit
}

#[test]
fn residency_is_exact_where_the_runtime_promises_too_much() {
    on_stand_in("_VERSION=6.3", || {
        let limit = assert_residency_is_exact(&device(), "gather_with_many_sgprs", 64);
        assert!(limit < 4 * 32, "the kernel has too few SGPRs to tell");
    });
}

#[test]
fn residency_is_exact_where_the_runtime_promises_too_little() {
    for settings in ["_VERSION=6.3", "_VERSION=7.0", "GPU_ENABLE_WGP_MODE=0"] {
        on_stand_in(&format!("_GFX=gfx1100 {settings}"), || {
            assert_eq!(assert_residency_is_exact(&device(), "gather", 256), 4 * 8);
        });
    }
}

#[test]
fn a_grid_barrier_works_without_cooperative_launch() {
    on_stand_in("_COOPERATIVE=0", || {
        assert_eq!(assert_residency_is_exact(&device(), "gather", 1024), 4 * 2);
    });
}

#[test]
fn only_foreign_code_that_may_call_grid_sync_needs_cooperative_launch() {
    on_stand_in("_COOPERATIVE=0", || {
        let device = device();
        let out = device.zeroed_object::<u32>().unwrap();
        let launch = |code: &[u8]| {
            // SAFETY: that is its one parameter.
            let call = unsafe { RawCall::new("call_blindly") }.pointer(&out);
            device
                .load(code)?
                .launch(call.cooperative(), Shape::new(1, 1))
        };
        let mut code = code("gfx942").to_vec();
        launch(&code).unwrap();
        assert_eq!(out.read().unwrap(), 1);
        // Without this symbol it passes for another compiler's.
        while let Some(at) = code.windows(13).position(|it| it == b"WAVELOCK_LINK") {
            code[at] = b'X';
        }
        assert_says(launch(&code), &["needs a cooperative launch"]);
    });
}

#[test]
fn a_grid_on_an_mi200_counts_on_fewer_cus_than_it_has() {
    let code = build("gfx90a");
    let open = || Device::open(&[("gfx90a", &code)]).unwrap();
    on_stand_in("_GFX=gfx90a _MULTIPROCESSORS=110", || {
        let limit = open()
            .module()
            .unwrap()
            .max_resident_workgroups("gather", 1024);
        assert_eq!(limit.unwrap(), 96 * 2);
    });
    on_stand_in("_GFX=gfx90a _MULTIPROCESSORS=22", || {
        assert_residency_is_exact(&open(), "gather", 1024);
    });
}

#[test]
fn two_grids_that_each_fill_the_gpu_take_turns() {
    on_stand_in("_COOPERATIVE=0", || {
        let device = device();
        let [first, second] = [(); 2].map(|()| device.zeroed_object().unwrap());
        let full = Shape::new(4 * 32, 64);
        let both = Launch::new(kernels::gather(&first), full);
        let both = both.alongside(kernels::gather(&second), full);
        device.run(both.deadline(PATIENCE)).unwrap();
    });
}

#[test]
fn as_many_kernels_meet_as_there_are_hardware_queues_and_more_is_an_error() {
    for (settings, queues) in [("", 4), ("GPU_MAX_HW_QUEUES=6", 6)] {
        on_stand_in(settings, || {
            // Streams that another device has used must not crowd ours.
            let (other, device) = (device(), device());
            assert_works(&other);
            let meet = |count| {
                let roll = device.zeroed_object().unwrap();
                let (call, one) = (|| kernels::roll_call(&roll, count), Shape::new(1, 1));
                let all = (1..count).fold(Launch::new(call(), one), |all, _| {
                    all.alongside(call(), one)
                });
                device.run(all.deadline(Duration::from_secs(5)))
            };
            meet(queues).unwrap();
            assert_says(meet(queues + 1), &["hardware queues", "GPU_MAX_HW_QUEUES"]);
        });
    }
}

/// Runs `test` while a kernel waits in each hardware queue.
fn with_every_queue_taken(test: impl FnOnce()) {
    let device = device();
    let started = device.shared(Atomic::new(0)).unwrap();
    let gate = device.shared(Latch::new(1)).unwrap();
    let (call, one) = (
        || platform::wait_at(started.remote(), gate.remote()),
        Shape::new(1, 1),
    );
    thread::scope(|scope| {
        let waiting = scope.spawn(|| {
            let all = (1..4).fold(Launch::new(call(), one), |all, _| {
                all.alongside(call(), one)
            });
            device.run(all.deadline(PATIENCE))
        });
        while started.load(Acquire) < 4 && !waiting.is_finished() {
            thread::yield_now();
        }
        test();
        gate.count_down(1);
        waiting.join().unwrap().unwrap();
    });
}

#[test]
fn a_buffer_is_read_and_written_while_every_queue_waits() {
    on_stand_in("", || {
        let mut buffer = device().buffer(&[1, 2, 3]).unwrap();
        with_every_queue_taken(|| {
            assert_eq!(buffer.read().unwrap(), [1, 2, 3]);
            buffer.write(&[4, 5, 6]).unwrap();
        });
        assert_eq!(buffer.read().unwrap(), [4, 5, 6]);
    });
}

#[test]
fn a_launch_waits_for_a_hardware_queue_but_not_for_ever() {
    on_stand_in("", || {
        let (device, stop) = (device(), Stop::new());
        let launch = || Launch::new(platform::panic_if(0), Shape::new(1, 1));
        device.run(launch()).unwrap();
        thread::scope(|scope| {
            let mut patient = None;
            with_every_queue_taken(|| {
                let hasty = device.run(launch().deadline(Duration::from_millis(100)));
                assert_says(hasty, &["hardware queues", "other launches"]);
                stop.request();
                assert_says(device.run(launch().stop_on(&stop)), &["before it started"]);
                patient = Some(scope.spawn(|| device.run(launch())));
                thread::sleep(Duration::from_millis(50));
            });
            patient.unwrap().join().unwrap().unwrap();
        });
    });
}

#[test]
fn the_clock_keeps_time_when_its_tick_is_no_whole_nanosecond() {
    for khz in [27_000, 19_200] {
        on_stand_in(&format!("_CLOCK_KHZ={khz}"), || {
            let nanos = |device: Device| {
                let out = device.zeroed_object().unwrap();
                device
                    .launch(platform::time_sleeps(&out), Shape::new(1, 1))
                    .unwrap();
                out.read().unwrap().into_inner() as f64
            };
            // With one seed, both count the same ticks. The simulator's take 10 ns.
            let ticks = nanos(Options::new().backend(Backend::Sim).open(CODE).unwrap()) / 10.0;
            let speed = nanos(device()) / (ticks * 1e6 / f64::from(khz));
            assert!((0.99..1.0001).contains(&speed), "it runs at {speed}");
        });
    }
}
