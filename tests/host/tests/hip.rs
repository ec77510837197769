//! The HIP back end, linked against the real runtime. `cargo xtask test hip` runs this.

use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use host_tests::{CODE, assert_says, assert_works, code, device, in_child, kernels};
use wavelock_host::{Backend, Device, Error, Launch, Shape};

/// Runs `test` with the stand-in in front of the real runtime, and one of its settings changed.
fn on_stand_in(setting: &str, value: &str, test: impl FnOnce()) {
    let library = env::current_exe()
        .unwrap()
        .with_file_name("libhip_stand_in.so");
    assert!(
        library.exists(),
        "run `cargo build --package hip-stand-in` first"
    );
    let variables = [
        ("LD_PRELOAD", library.to_str().unwrap()),
        ("WAVELOCK_BACKEND", "hip"),
        (&format!("HIP_STAND_IN_{setting}"), value),
    ];
    in_child(&variables, test);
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
}

#[test]
fn the_properties_are_read_in_the_layout_of_the_symbol_called() {
    for version in ["5.7", "6.0", "7.15"] {
        on_stand_in("VERSION", version, || {
            let info = device().info().clone();
            assert_eq!(info.name, "HIP stand-in, simulating gfx942");
            assert_eq!((&*info.target, info.compute_units), ("gfx942", Some(4)));
        });
    }
}

#[test]
fn the_code_that_fits_the_gpu_is_chosen_and_other_code_refused() {
    on_stand_in("GFX", "gfx1100", || {
        let device = device();
        assert_eq!(device.info().backend, Backend::Hip);
        assert_works(&device);
        assert_says(
            device.load(code("gfx942")),
            &["built for gfx942", "build it for gfx1100"],
        );
    });
    on_stand_in("GFX", "gfx1201", || {
        assert_says(Device::open(CODE), &["gfx942", "WAVELOCK_GFX=gfx1201"]);
    });
}

#[test]
fn code_object_version_6_needs_rocm_6_3() {
    on_stand_in("VERSION", "6.2", || {
        let result = device().load(code("gfx942-v6"));
        assert_says(result, &["version 6", "ROCm 6.3", "HIP 6.2", "version 5"]);
    });
    on_stand_in("VERSION", "6.3", || {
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
    on_stand_in("HOST_ATOMICS", "0", || {
        let device = device();
        assert_says(device.shared(0_u32), &["PCIe atomics"]);
        assert_works(&device);
    });
}

#[test]
fn after_a_hang_dropping_buffers_does_not_wait_for_the_kernel() {
    on_stand_in("GFX", "gfx942", || {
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
