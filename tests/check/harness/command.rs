//! The command line, the output and the exit codes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use crate::program::{API, BUGS};
use crate::verdict::{Verdict, check, checker, command};

#[test]
fn a_program_that_fails_by_itself_is_not_clean() {
    check("", &BUGS, &["ends"]).is(2, &["failed by itself", "status: 1"]);
    check("", &BUGS, &["ends", "by a signal"]).is(2, &["failed by itself", "SIGABRT"]);
    check("", &BUGS, &["ends", "abruptly"]).is(2, &["1 launch not checked"]);
    check("", &BUGS, &["empty_grid"]).is(2, &["did not run", "hipGetLastError never"]);
}

#[test]
fn it_needs_nothing_from_its_environment() {
    Verdict::of(command("", &API, &["launches"]).env_clear().env("PATH", "")).assert_clean();
}

#[test]
fn a_program_that_never_calls_hip_is_not_clean() {
    // Its libraries need more thread-local storage than glibc leaves by itself.
    check("", Path::new("rustc"), &["--version"]).is(2, &["never called HIP"]);
}

#[test]
fn bad_input_is_named() {
    let truth = Path::new("true");
    check("--gfx gfx803", truth, &[]).is(2, &["gfx803", "gfx942"]);
    check("--gfx gfx942:xnack", truth, &[]).is(2, &["+ or -"]);
    check("--gfx gfx942:xnack+:xnack-", truth, &[]).is(2, &["at most once"]);
    check("", Path::new("Cargo.toml"), &[]).is(2, &["`./Cargo.toml`"]);
    check("--seeds 0", truth, &[]).is(2, &["--seeds"]);
    check("", Path::new("no such program"), &[]).is(2, &["cannot run `no such program`"]);
    check("--gfx gfx90a", &BUGS, &["ends"]).is(2, &["no code for gfx90a", "gfx942"]);
}

#[test]
fn a_seed_replays_its_run() {
    let runs = check("--seed 3 --seeds 4", &BUGS, &["prints_its_schedule"]);
    let runs = runs.is(0, &["4 launches and 4 seeds"]).out;
    assert_eq!(BTreeSet::from_iter(runs.lines()).len(), 4);
    let replay = check("--seed 5", &BUGS, &["prints_its_schedule"]).out;
    assert_eq!(replay.lines().next(), runs.lines().nth(2));
}

#[test]
fn each_run_gets_the_input_and_keeps_its_output() {
    let folder = tempfile::Builder::new()
        .prefix("with a space")
        .tempdir()
        .unwrap();
    let (file, text) = (folder.path().join("input"), "line\n".repeat(50_000));
    fs::write(&file, &text).unwrap();
    let mut command = command("--seeds 2", &API, &["echoes", "$HOME --json"]);
    command.stdin(File::open(&file).unwrap());
    // Neither the place of its files nor the choice of a real GPU matters.
    command
        .env("TMPDIR", folder.path())
        .env("HIP_VISIBLE_DEVICES", "3");
    let verdict = Verdict::of(&mut command).is(0, &["$HOME --json$HOME --json"]);
    assert!(verdict.out == text.repeat(2));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_script_hides_no_finding_and_repeats_none() {
    let script = r#"for i in 1 2; do "$0" missing_barrier >/dev/null 2>&1; done; exit 0"#;
    let arguments = ["-c", script, BUGS.to_str().unwrap()];
    check("", Path::new("sh"), &arguments).is(1, &["stale read", "1 finding;"]);
}

#[test]
fn a_script_that_leaves_the_program_running_is_not_clean() {
    let script = r#"{ "$0" lingers 2>/dev/null & } | read line"#;
    let arguments = ["-c", script, BUGS.to_str().unwrap()];
    check("", Path::new("sh"), &arguments).is(2, &["did not wait for a process"]);
}

#[test]
fn json_is_one_object_for_each_seed() {
    let clean = check("--json --seeds 2", &BUGS, &["missing_barrier", "mended"]).is(0, &[]);
    let last = &clean.json()[1];
    assert!(
        last["ok"] == true && last["seed"] == 1 && last["launches"] == 6,
        "{last}"
    );

    let racy = check("--json --seeds 2", &BUGS, &["missing_barrier"]).is(1, &[]);
    let [line] = &racy.json()[..] else {
        panic!("{racy:?}")
    };
    assert!(
        line["ok"] == false && line["findings"][0]["kind"] == "stale_read",
        "{line}"
    );
    assert_eq!(racy.out, "the end\n");

    for (program, cause) in [
        (&**BUGS, "hipGraphCreate"),
        (Path::new("\"\n"), "cannot run"),
    ] {
        let line = &check("--json", program, &["graph"]).is(2, &[]).json()[0];
        assert!(
            line["ok"] == false && line["error"].as_str().unwrap().contains(cause),
            "{line}"
        );
    }
}

#[test]
fn a_kernel_that_never_ends_runs_out_of_time() {
    check("--timeout 1", &BUGS, &["counts_for_ever"]).is(1, &["timeout", "still making progress"]);
}

#[test]
fn a_host_that_polls_a_hung_kernel_is_not_left_waiting() {
    check("", &BUGS, &["polls_a_hung_kernel"]).is(1, &["hang: "]);
}

/// A program with `-z now` would not even load without one of them.
#[test]
fn every_function_of_the_real_runtime_is_served_or_refused() {
    let (real, ours) = (exports(&crate::program::hip_6()), exports(&checker()));
    let is_hip = |name: &&String| name.trim_start_matches('_').starts_with("hip");
    let missing: Vec<_> = real.difference(&ours).filter(is_hip).collect();
    assert!(real.len() > 400 && missing.is_empty(), "{missing:?}");
}

fn exports(library: &Path) -> BTreeSet<String> {
    let listing = Verdict::of(std::process::Command::new("nm").arg("-D").arg(library)).out;
    let name = |line: &str| Some(line.split_once(" T ")?.1.split('@').next()?.to_owned());
    listing.lines().filter_map(name).collect()
}
