//! The `wavelock-sim` program.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::bundles::{bytes, compressed, plain, program};
use crate::compile::file;

/// The exit status, stdout and stderr of a run on a file whose name has a space in it.
fn sim(args: &str) -> (i32, String, String) {
    sim_on(&file(("gfx1100", "")), args)
}

fn sim_on(file: &Path, args: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavelock-sim"));
    let output = command
        .current_dir(env!("CARGO_TARGET_TMPDIR"))
        .arg(file)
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
fn a_shape_has_up_to_three_axes() {
    let (_, out, err) = sim("ids --grid 1,2 --block 2x1x2 --dump 0 --json buf:2916");
    let threads = out.lines().enumerate().filter(|it| it.1 == "1");
    assert!(threads.map(|it| it.0).eq([0, 1, 9, 10, 81, 82, 90, 91]));
    let line: Value = err.parse().unwrap();
    assert!(line["grid"] == 2 && line["block"] == 4 && line["block_shape"][2] == 2);
}

#[test]
fn a_buffer_comes_from_a_file_and_is_dumped_as_any_type() {
    let floats = [1.5_f32, 2.0, -0.25].map(f32::to_le_bytes).concat();
    fs::write(
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("floats"),
        floats,
    )
    .unwrap();
    for offset in ["i64:4", "bytes:0400000000000000", "f64:2e-323"] {
        let args =
            format!("store_at --grid 1 --block 1 --dump 0 --dump-as f32 file:floats {offset}");
        assert_eq!(sim(&args).1, "1.5\n1e-45\n-0.25\n", "{offset}");
    }
}

#[test]
fn a_kernel_is_found_in_a_program_by_target_and_unit() {
    let first = plain(&[("gfx1010", &bytes("gfx1010")), ("gfx942", &bytes("gfx942"))]);
    let second = plain(&[("gfx942", &bytes("gfx942")), ("gfx1100", &bytes("gfx1100"))]);
    let library = program(
        "library",
        "-shared",
        ".hip_fatbin",
        &[first, compressed(&second, 3, 1)],
    );
    let run = |more| {
        sim_on(
            &library,
            &format!("set_flag --grid 1 --block 1 buf:512{more}"),
        )
    };

    let (status, _, err) = run("");
    assert!(
        status == 2 && err.contains("set_flag (unit 0)\n  set_flag (unit 1)"),
        "{err}"
    );
    assert!(run(" --unit 0").1.contains("simulated gfx942: no findings"));
    assert!(
        run(" --gfx GFX1100")
            .1
            .contains("simulated gfx1100: no findings")
    );
    let list = sim_on(&library, "--list").1;
    for target in ["gfx942", "gfx1100"] {
        assert!(list.contains(&format!("\n1\t{target}\tset_flag\n")));
    }
}

#[test]
fn code_that_a_program_holds_twice_counts_once() {
    let twice = program(
        "twice",
        "-shared",
        ".rodata",
        &[bytes("gfx942"), bytes("gfx942")],
    );
    assert_eq!(sim_on(&twice, "set_flag --grid 1 --block 1 buf:512").0, 0);
}

#[test]
fn a_cpp_kernel_is_found_by_its_demangled_name() {
    let mut code = bytes("gfx942");
    for (name, symbol) in [("set_flag", b"_Z3setPi"), ("store_at", b"_Z3setPf")] {
        while let Some(at) = memchr::memmem::find(&code, name.as_bytes()) {
            code[at..][..symbol.len()].copy_from_slice(symbol);
        }
    }
    let bundle = Path::new(env!("CARGO_TARGET_TMPDIR")).join("overloads.hipfb");
    fs::write(&bundle, plain(&[("gfx942", &code)])).unwrap();
    let run = |name| {
        sim_on(
            &bundle,
            &format!("{name} --grid 1 --block 1 --json buf:512"),
        )
    };

    let line: Value = run("set(int*)").1.parse().unwrap();
    assert!(line["kernel"] == "_Z3setPi" && line["ok"] == true);
    assert!(run("set(float*)").2.contains("cannot launch `set(float*)`"));
    let (status, _, err) = run("set");
    assert!(
        status == 2 && err.contains("set(float*) [_Z3setPf]"),
        "{err}"
    );
}

#[test]
fn bad_input_exits_with_2_and_names_the_fix() {
    for (args, hint) in [
        ("spinlock --grid 1 --block 1", "spin_lock, no_acquire"),
        ("store_at --grid 1 --block 1 buf:8", "(buf, u64)"),
        (
            "store_at --grid 1 --block 1 buf:8 u32:1",
            "argument 1 must be u64, i64 or f64",
        ),
        (
            "store_at --grid 1 --block 1 u64:1 u64:1",
            "argument 0 must be buf",
        ),
        (
            "store_at --grid 1 --block 1 buf:8 u64:0 --dump 1",
            "names no buffer",
        ),
        ("trap --grid 1 --block 1 f16:1", "buf:BYTES"),
        (
            "trap --grid 1 --block 1 bytes:abc",
            "two hexadecimal digits",
        ),
        ("trap --grid 1 --block 1 file:absent", "No such file"),
        ("trap --grid 1,1,1,1 --block 1 buf:8", "one to three"),
        ("trap --grid 1 --block 32,32,2 buf:8", "2048 threads"),
        ("trap --grid 1 --block 1 --gfx gfx942", "only for [gfx1100]"),
        ("trap --grid 1 --block 1 --unit 1", "units 0 to 0"),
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
