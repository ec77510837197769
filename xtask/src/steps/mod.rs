//! `cargo xtask test`: every check, as named steps.

mod cargo_tests;
mod check;
mod hip;
mod lints;
mod outcome;
mod projects;
mod runs;

use std::env;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};

use self::outcome::Outcome;
use crate::toolchain;

struct Step {
    name: &'static str,
    about: &'static str,
    run: fn() -> Result<Outcome>,
}

/// The quickest come first.
#[rustfmt::skip]
const STEPS: &[Step] = &[
    Step { name: "fmt", about: "rustfmt", run: lints::fmt },
    Step { name: "clippy", about: "clippy on host code", run: lints::clippy },
    Step { name: "clippy-gpu", about: "clippy on device code, for AMD and NVIDIA", run: lints::clippy_gpu },
    Step { name: "doc", about: "rustdoc, without warnings", run: lints::doc },
    Step { name: "stable", about: "cargo check on stable Rust", run: lints::stable },
    Step { name: "kernels", about: "the suite's kernels compile for the targets of `suite`, and for NVIDIA", run: runs::compile_kernels },
    Step { name: "unit", about: "cargo test: unit tests, integration tests and doctests", run: cargo_tests::unit },
    Step { name: "codegen", about: "the instructions of each atomic operation", run: cargo_tests::codegen },
    Step { name: "loom", about: "the loom models of the locks", run: cargo_tests::loom },
    Step { name: "suite", about: "the suite on each simulated memory model", run: runs::suite },
    Step { name: "mutation", about: "without any one fence of the device crate, the suite fails", run: runs::mutation },
    Step { name: "bench", about: "each row of the benchmark, in miniature on the simulator", run: runs::bench },
    Step { name: "hip", about: "the HIP back end, on the real runtime and on its stand-in", run: hip::test },
    Step { name: "check", about: "wavelock-check on HIP programs, clean and with planted bugs", run: check::test },
    Step { name: "gpu", about: "the suite on this machine's AMD GPU", run: runs::gpu },
    Step { name: "examples", about: "each example, on stable Rust", run: projects::examples },
    Step { name: "embedding", about: "projects outside the checkout: build scripts, packages, git, cargo install", run: projects::embedding },
];

pub(crate) fn names() -> PossibleValuesParser {
    STEPS
        .iter()
        .map(|step| PossibleValue::new(step.name).help(step.about))
        .collect::<Vec<_>>()
        .into()
}

/// Runs the named steps, or all. A failure does not stop the later steps.
pub(crate) fn run(names: &[String]) -> Result<ExitCode> {
    toolchain::get()?;
    let is_ci = env::var_os("CI").is_some_and(|value| !value.is_empty());
    let start = Instant::now();
    let (mut summary, mut failures) = (String::new(), 0);
    for step in STEPS
        .iter()
        .filter(|step| names.is_empty() || names.iter().any(|name| name == step.name))
    {
        eprintln!("==> {}: {}", step.name, step.about);
        let start = Instant::now();
        let (verdict, failed) = match (step.run)() {
            Ok(Outcome::Passed) => ("ok".into(), false),
            Ok(Outcome::Skipped(why)) if is_ci => {
                (format!("FAILED: CI may not skip it, and {why}"), true)
            }
            Ok(Outcome::Skipped(why)) => (format!("skipped: {why}"), false),
            Ok(Outcome::NotApplicable(why)) => (format!("not run: {why}"), false),
            Err(error) => {
                eprintln!("error: {error:#}");
                ("FAILED".into(), true)
            }
        };
        let line = format!(
            "{:<11}{:>5} s  {verdict}\n",
            step.name,
            start.elapsed().as_secs()
        );
        eprint!("<== {line}");
        summary += &line;
        failures += u32::from(failed);
    }
    println!(
        "\n{summary}{:<11}{:>5} s  {failures} failed",
        "total",
        start.elapsed().as_secs()
    );
    Ok(if failures == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
