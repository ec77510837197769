//! The variables that override a program's choices.

use host_tests::kernels::platform;
use host_tests::{CODE, assert_says, device, in_child};
use wavelock_host::{Device, Options, Shape, simulate};

#[test]
fn variables_fill_in_what_the_program_leaves_open() {
    let variables = [
        ("WAVELOCK_BACKEND", "SIM"),
        ("WAVELOCK_TARGET", "gfx1100"),
        ("WAVELOCK_GPU", "1"),
    ];
    in_child(&variables, || {
        assert_eq!(device().info().name, "simulated gfx1100");
        assert_eq!(device().info().index, 1);
        let chosen = Options::new().target("gfx942").open(CODE).unwrap();
        assert_eq!(chosen.info().name, "simulated gfx942");
    });
}

#[test]
fn a_meaningless_value_is_named() {
    for (name, value) in [
        ("WAVELOCK_BACKEND", "vulkan"),
        ("WAVELOCK_GPU", "first"),
        ("WAVELOCK_SEED", "-1"),
        ("WAVELOCK_DEADLINE", "NaN"),
        ("WAVELOCK_STACK", "plenty"),
    ] {
        in_child(&[(name, value)], || {
            assert_says(Device::open(CODE), &[name, value])
        });
    }
}

#[test]
fn a_variable_sets_the_stack() {
    in_child(&[("WAVELOCK_STACK", "1024")], || {
        let device = device();
        let out = device.zeroed_object().unwrap();
        let result = device.launch(platform::recurse(&out, 2), Shape::new(1, 1));
        assert_says(result, &["stack overflowed", "WAVELOCK_STACK"]);
    });
}

#[test]
fn a_seed_and_a_target_replay_one_run() {
    in_child(
        &[("WAVELOCK_SEED", "1234"), ("WAVELOCK_TARGET", "gfx1100")],
        || {
            let mut runs = Vec::new();
            simulate(CODE, 0..50, |device| {
                runs.push(device.info().target.clone());
                Ok(())
            });
            assert_eq!(runs, ["gfx1100"]);
        },
    );
}

#[cfg(not(feature = "hip"))]
#[test]
fn a_back_end_that_is_not_compiled_in_names_its_feature() {
    let result = Options::new()
        .backend(wavelock_host::Backend::Hip)
        .open(CODE);
    assert_says(result, &["wavelock-host/hip", "WAVELOCK_BACKEND=sim"]);
}
