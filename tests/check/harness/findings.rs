//! Each mistake is found at its line, and is gone once it is mended.

use crate::program::{self, BUGS};
use crate::verdict::{Verdict, check, line_of};

#[track_caller]
fn assert_finds(case: &str, words: &str, comment: &str) -> Verdict {
    check("--seeds 3", &BUGS, &[case, "mended"]).assert_clean();
    let parts = [
        words,
        &line_of("bugs.hip", comment),
        "replay with --gfx gfx942 --seed 7",
    ];
    check("--seed 7", &BUGS, &[case]).is(1, &parts)
}

#[test]
fn a_race_is_reported_once_and_the_program_goes_on() {
    let verdict = assert_finds("missing_barrier", "stale read", "reads the tile");
    assert_eq!(
        verdict.err.matches("= seed: 7\n").count(),
        1,
        "{}",
        verdict.err
    );
    assert_eq!(verdict.out, "the end\n");
}

#[test]
fn a_launch_that_nobody_waits_for_is_checked() {
    assert_finds(
        "overrun_that_nobody_waits_for",
        "out of bounds",
        "increments",
    );
}

#[test]
fn a_hang_is_explained() {
    assert_finds(
        "lock_within_a_wave",
        "lanes waiting on their own wave",
        "spins",
    );
}

#[test]
fn an_event_orders_two_streams() {
    assert_finds("missing_event", "different streams", "increments");
}

#[test]
fn the_null_stream_orders_only_blocking_streams() {
    assert_finds(
        "stream_that_ignores_the_null_stream",
        "different streams",
        "increments",
    );
}

#[test]
fn a_thread_s_own_stream_orders_nothing() {
    check("", &BUGS, &["default_stream"]).assert_clean();
    // It has no code for the usual GPU either.
    let flags = "-c --offload-arch=gfx1030 -fgpu-default-stream=per-thread";
    let object = program::compile("bugs", "per-thread.o", flags);
    let program = program::link("per-thread", &object, &program::hip_6());
    check("", &program, &["default_stream"]).is(1, &["different streams", "--gfx gfx1030"]);
}

#[test]
fn memory_is_freed_in_the_order_of_its_stream() {
    assert_finds("freed_too_soon", "has been freed", "increments");
}

#[test]
fn a_stream_may_free_only_what_the_others_have_finished_with() {
    assert_finds("freed_by_another_stream", "different streams", "increments");
}

#[test]
fn device_memory_that_the_host_misuses_is_named() {
    let run = |how| check("", &BUGS, &["bad_copy", how]);
    run("too long").is(0, &["past the end of an allocation of 4 bytes"]);
    run("freed").is(2, &["a copy uses 0x", "freed"]);
    run("by hand").is(2, &["SIGSEGV", "pointer to device memory"]);
}

#[test]
fn a_pointer_of_the_host_is_called_that() {
    assert_finds("pointer_of_the_host", "address of the host", "increments");
}

#[test]
fn stores_of_one_constant_race_too() {
    let verdict = assert_finds("plain_flag", "the same constant", "raises the flag");
    // The line tables do not name this kernel.
    assert!(!verdict.err.contains(", in \n"), "{}", verdict.err);
}

#[test]
fn line_tables_tell_an_atomic_store_from_a_plain_one() {
    check("--gfx gfx1030", &BUGS, &["atomic_store"]).assert_clean();
}

#[test]
fn pcie_drops_an_atomic_unless_the_memory_is_coarse_grained() {
    let run = |how| check("--gfx gfx1030", &BUGS, &["atomic_on_host_memory", how]);
    run("").is(
        1,
        &[
            "host memory drops",
            &line_of("bugs.hip", "keeps the largest"),
        ],
    );
    run("back").is(1, &["host memory drops"]);
    for how in ["advised", "prefetched", "non-coherent", "registered"] {
        run(how).assert_clean();
    }
}

#[test]
fn a_grid_that_waits_for_itself_needs_a_gpu_that_holds_it() {
    let run = |options| check(options, &BUGS, &["grid_for_a_larger_gpu"]);
    let parts = [
        "not resident",
        "with --multiprocessors",
        &line_of("bugs.hip", "meets the others"),
    ];
    run("").is(1, &parts);
    run("--multiprocessors 20").assert_clean();
}

#[test]
fn a_kernel_that_only_the_simulated_gpu_is_too_small_for_is_not_clean() {
    let case = "cooperative_launch_for_a_larger_gpu";
    check("", &BUGS, &[case]).is(2, &["`meet(int*)` was not checked", "--multiprocessors"]);
    check("--multiprocessors 20", &BUGS, &[case]).is(0, &["no findings in 1 launch"]);
    check("", &BUGS, &[case, "than any"]).is(0, &["hipErrorCooperativeLaunchTooLarge"]);
}

#[test]
fn a_failed_assertion_is_reported_after_what_was_printed() {
    let verdict = assert_finds("failed_assertion", "failed assertion", "asserts");
    assert_eq!(verdict.out, "before\nthread 0 of one\n");
}

#[test]
fn grid_sync_needs_a_cooperative_launch() {
    assert_finds("grid_sync_in_a_plain_launch", "not cooperative", "syncs");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    check("", &BUGS, &["graph"]).is(2, &["hipGraphCreate"]);
    check("", &BUGS, &["any_order"]).is(2, &["hipExtAnyOrderLaunch"]);
    check("", &BUGS, &["matrix_instruction"]).is(2, &["`v_mfma_f32_16x16x4_f32 ", "bugs.hip:"]);
    check("", &BUGS, &["device_malloc"]).is(2, &["`malloc`"]);
}
