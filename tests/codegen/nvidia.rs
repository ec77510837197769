//! What no test without an NVIDIA GPU would otherwise notice in the PTX.

use std::fs;

use wavelock_build::Kernels;

/// The text of one kernel.
fn ptx(target: &str, kernel: &str) -> String {
    let kernels = Kernels::new(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx"));
    let code = kernels.build(&target.parse().unwrap());
    let text = fs::read_to_string(code.unwrap_or_else(|error| panic!("{error}"))).unwrap();
    let (_, rest) = text.split_once(&format!(".entry {kernel}(")).unwrap();
    rest.split_once("\n}").unwrap().0.to_owned()
}

#[test]
fn fences_are_one_way_on_the_gpus_that_have_those_and_on_no_others() {
    let fences = |target| {
        let text = ptx(target, "lock");
        ["acquire", "release", "acq_rel"].map(|order| text.contains(&format!("fence.{order}.gpu")))
    };
    assert_eq!(fences("sm_90"), [true, true, false]);
    assert_eq!(fences("sm_80"), [false, false, true]);
}

#[test]
fn a_plain_reduction_of_integers_is_one_instruction() {
    for (kernel, instruction) in [
        ("sum", "redux.sync.add"),
        ("signed_max", "redux.sync.max.s32"),
    ] {
        let text = ptx("sm_90", kernel);
        assert!(
            text.contains(instruction) && !text.contains("shfl"),
            "{text}"
        );
    }
}

#[test]
fn only_a_function_that_can_panic_is_followed_by_a_check_for_dead_lanes() {
    assert!(!ptx("sm_90", "float_sum").contains("vote.sync"));
    let checked = ptx("sm_90", "checked_sum");
    assert!(
        checked.contains("vote.sync") && !checked.contains("redux"),
        "{checked}"
    );
}

#[test]
fn a_workgroup_counts_its_threads_at_the_first_barrier_after_which_none_can_end() {
    let counts = |kernel| {
        let text = ptx("sm_90", kernel);
        let words = text.split_whitespace();
        let barriers = words.filter(|word| *word == "bar.sync" || word.starts_with("bar.red"));
        Vec::from_iter(barriers.map(|barrier| barrier != "bar.sync"))
    };
    assert_eq!(counts("workgroup_sum"), [true, false]);
    assert_eq!(counts("workgroup_checked_sum"), [false, true]);
}
