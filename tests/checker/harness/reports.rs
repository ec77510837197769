//! A finding shows the user's own source, and says what its address is.

use wavelock_sim::{CodeObject, Finding};

use crate::cases::Case;
use crate::clang::{self, Clang};
use crate::rustc;

fn finding(code: &[u8], source: &str, kernel: &str) -> Finding {
    let case = Case::all(source)
        .find(|case| case.kernel == kernel)
        .unwrap();
    let run = case
        .check(&CodeObject::parse(code).unwrap())
        .run(0)
        .unwrap();
    run.report.findings[0].clone()
}

#[track_caller]
fn assert_shows(finding: &Finding, parts: &[&str]) {
    let text = finding.to_string();
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[test]
fn a_race_in_rust_shows_both_lines_and_their_callers() {
    let race = finding(
        &rustc::compile("gfx942"),
        rustc::SOURCE,
        "tiled_sum_without_barrier",
    );
    let read = "sum += unsafe { (*tile)[127 - thread] };";
    let line = rustc::SOURCE.lines().position(|line| line.contains(read));
    assert_eq!(race.site.source().unwrap().line as usize, line.unwrap() + 1);
    assert!(!race.uncertain);
    assert_shows(
        &race,
        &[
            "kernels/src/lib.rs:",
            read,
            "(*tile)[thread] = step",
            ", in tiles",
            "inlined into tiled_sum_without_barrier at",
            "address: LDS, byte",
            "help: put a workgroup barrier",
        ],
    );
}

#[test]
fn an_address_is_named_as_a_static_or_an_argument() {
    let code = rustc::compile("gfx942");
    let place = |kernel| finding(&code, rustc::SOURCE, kernel).place.unwrap();
    assert_eq!(
        place("plain_stores"),
        "static `checker_kernels::RESULTS`, byte 12 (index 3 of 4-byte items)"
    );
    assert!(place("narrow_count").starts_with("argument 0"));
}

#[test]
fn a_deadlock_shows_its_cycle_at_the_users_lines() {
    let hang = finding(&rustc::compile("gfx942"), rustc::SOURCE, "crossed_locks");
    assert_shows(
        &hang,
        &["*second.lock(solo) += *held;", "inside lock\n", "held by"],
    );
    let mut steps: Vec<_> = hang
        .cycle
        .iter()
        .map(|it| (it.site.workgroup[0], &it.place.as_ref().unwrap()[..10]))
        .collect();
    steps.sort_unstable();
    assert_eq!(steps, [(0, "argument 2"), (1, "argument 1")]);
}

#[test]
fn cxx_has_source_lines_if_asked_and_is_told_how_to_ask() {
    let Some(clang) = Clang::find() else { return };
    let path = clang::sources().join("everyday.hip");
    let source = std::fs::read_to_string(&path).unwrap();
    let race = |flags| {
        finding(
            &clang.compile(&path, "gfx1100", flags),
            &source,
            "two_stores",
        )
    };
    assert_shows(
        &race(&[]),
        &[
            "(uncertain)",
            "-fexperimental-sanitize-metadata=atomics",
            "-gline-tables-only",
        ],
    );
    assert_shows(
        &race(&["-gline-tables-only"]),
        &["everyday.hip:", "out[0] = GROUP + 1;"],
    );
    assert!(!race(clang::MARKS).uncertain);
}
