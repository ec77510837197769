//! The `wavelock-sim` program.

use std::process::Command;

use serde_json::Value;

use crate::compile::file;

/// The exit status, stdout and stderr of a run on a file whose name has a space in it.
fn sim(args: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelock-sim"));
    let output = command
        .arg(file(("gfx1100", "")))
        .args(args.split(' '))
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

#[test]
fn a_dump_is_all_that_goes_to_stdout() {
    let (status, out, err) = sim("store_at --grid 1 --block 1 --seeds 3 buf:12 --dump 0 u64:0x4");
    assert_eq!((status, out.as_str()), (0, "0\n1\n0\n"));
    assert!(err.contains("no findings in 3 seeds"), "{err}");
}

#[test]
fn a_finding_exits_with_1_and_gives_its_seed() {
    let (status, out, _) = sim("no_acquire --grid 2 --block 1 --seed 5 --seeds 9 buf:512");
    assert_eq!(status, 1);
    assert!(
        out.contains("stale read") && out.contains("--seed 5"),
        "{out}"
    );
}

#[test]
fn the_stack_has_the_size_that_was_given() {
    assert_eq!(sim("recurse --grid 1 --block 1 buf:4 u32:10").0, 0);
    let (status, out, _) = sim("recurse --grid 1 --block 1 --stack 1024 buf:4 u32:10");
    assert_eq!(status, 1);
    assert!(out.contains("stack overflowed"), "{out}");
}

#[test]
fn json_has_one_object_for_each_seed() {
    let parse =
        |out: String| -> Vec<Value> { out.lines().map(|line| line.parse().unwrap()).collect() };
    let clean = parse(sim("spin_lock --grid 2 --block 1 --seeds 2 --json buf:512").1);
    assert_eq!(clean.len(), 2);
    assert!(
        clean[1]["ok"] == true && clean[1]["seed"] == 1 && clean[1]["counts"]["invalidates"] == 2
    );

    let hung = parse(sim("spin_lock --grid 1 --block 2 --json buf:512").1);
    let finding = &hung[0]["findings"][0];
    assert!(
        finding["kind"] == "hang" && finding["hang"] == "own_wave" && finding["lanes"] == 2,
        "{finding}"
    );
}

#[test]
fn bad_input_exits_with_2_and_names_the_fix() {
    for (args, hint) in [
        ("spinlock --grid 1 --block 1", "spin_lock, no_acquire"),
        ("store_at --grid 1 --block 1 buf:8", "(buf, u64)"),
        (
            "store_at --grid 1 --block 1 buf:8 u32:1",
            "argument 1 must be u64",
        ),
        (
            "store_at --grid 1 --block 1 u64:1 u64:1",
            "argument 0 must be buf",
        ),
        (
            "store_at --grid 1 --block 1 buf:8 u64:0 --dump 1",
            "names no buffer",
        ),
        ("trap --grid 1 --block 1 f32:1", "buf:BYTES"),
        ("trap --grid 1 --block 1 u32:4294967296", "32 bits"),
        ("trap --grid 1 --block 1 buf:99999999999999", "2048 MiB"),
        ("trap --grid 0 --block 1 buf:8", "at least 1"),
        (
            "trap --grid 1 --block 64 --resident 1 buf:8",
            "resident waves",
        ),
    ] {
        let (status, out, err) = sim(args);
        assert!(
            status == 2 && out.is_empty() && err.contains(hint),
            "{args}: {err}"
        );
    }
}
