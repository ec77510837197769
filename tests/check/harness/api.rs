//! The runtime gives correct programs the right results, and no findings.

use crate::program::{self, API};
use crate::verdict::{check, checker};

/// Each case of `api.hip` with this name checks its own results.
macro_rules! cases {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            for gfx in ["--gfx gfx942", "--gfx gfx1100"] {
                check(gfx, &API, &[stringify!($name)]).assert_clean();
            }
        }
    )*};
}

cases! {
    launches variables memory pitched_memory copies_by_parameters pools streams_overlap callbacks
    the_host_spins_on_pinned_memory another_thread_ends_a_wait
}

#[test]
fn memory_that_a_stream_frees_comes_back_without_a_wait() {
    check("", &API, &["allocates_for_long_without_a_wait"]).assert_clean();
}

#[test]
fn a_module_is_a_bundle_or_a_code_object_of_version_4() {
    let kinds = [
        "--offload-arch=gfx90a",
        "--no-gpu-bundle-output -mcode-object-version=4",
    ];
    for (name, flags) in ["bundle", "code"].into_iter().zip(kinds) {
        let flags = format!("--offload-device-only --offload-arch=gfx942 {flags}");
        let module = program::compile("module", name, &flags);
        let arguments = ["modules", module.to_str().unwrap()];
        check("", &API, &arguments).assert_clean();
        check("--gfx gfx1100", &API, &arguments).is(2, &["no code for gfx1100", "--gfx"]);
    }
}

#[test]
fn relocatable_device_code_has_the_kernels_of_every_partition() {
    let program = program::relocatable("api");
    for case in ["launches", "variables", "streams_overlap"] {
        check("", &program, &[case]).assert_clean();
    }
}

#[test]
fn a_library_can_bring_kernels_and_ask_for_the_runtime_by_another_name() {
    let object = program::compile("module", "library.o", "-c -fPIC --offload-arch=gfx942");
    let library = program::library("library.so", &object, &program::hip_6());
    check("", &API, &["opens_a_library", library.to_str().unwrap()]).assert_clean();
}

#[test]
fn each_of_two_gpus_runs_its_own_code() {
    check("--gfx gfx1100,gfx942", &API, &["two_gpus"]).assert_clean();
}

#[test]
fn the_properties_describe_the_gpu() {
    for (gfx, expected) in [
        ("", "gfx942:sramecc+:xnack-, version 9.4, waves of 64"),
        (
            "--gfx GFX942:xnack+",
            "gfx942:xnack+, version 9.4, waves of 64",
        ),
        ("--gfx gfx11-generic", "gfx1100, version 11.0, waves of 32"),
    ] {
        let out = check(gfx, &API, &["queries"]).assert_clean().out;
        assert_eq!(out, format!("HIP 5, {expected}\n"));
    }
    check("", &API, &["opens_the_runtime_by_its_path"]).assert_clean();
}

#[test]
fn the_runtime_is_the_release_that_the_program_asks_for() {
    // Only HIP 7 still knows of the failed launch when the program asks.
    for (program, version, last_error, code) in [
        (API.clone(), "HIP 5", "hipSuccess\n", 2),
        (program::api_on_hip_6(), "HIP 6", "hipSuccess\n", 2),
        (
            program::api_on(&checker()),
            "HIP 7",
            "hipErrorLaunchFailure\n",
            0,
        ),
    ] {
        let queries = check("", &program, &["queries"]).assert_clean();
        assert!(queries.out.starts_with(version));
        let warnings = [
            "warning: hipLaunchKernel returned hipErrorInvalidConfiguration",
            "`add(int*, int)` did not run: no GPU runs [1, 1, 1] workgroups of [2048, 1, 1] threads",
            "at most 64 threads",
        ];
        assert_eq!(
            check("", &program, &["errors"]).is(code, &warnings).out,
            last_error
        );
    }
}

#[test]
fn the_destructors_of_statics_can_call_the_runtime() {
    assert_eq!(
        check("", &API, &["destructors_call_the_runtime"])
            .assert_clean()
            .out,
        "2\n"
    );
}
