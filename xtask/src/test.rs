//! `cargo xtask test`: every check, as named steps.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use wavelock_build::{Kernels, Target, Toolchain};

use crate::backend::{Backend, Choice, Device, SIMULATED};
use crate::runner::{self, BENCH, SUITE};
use crate::shell::{self, cargo, root};
use crate::{hip, kernels, mutation};

/// How a step that did not fail ended.
pub(crate) enum Outcome {
    Passed,
    /// A tool is missing. CI installs them all, so there this is a failure.
    Skipped(String),
    /// Hardware is missing.
    NotApplicable(&'static str),
}

struct Step {
    name: &'static str,
    about: &'static str,
    run: fn() -> Result<Outcome>,
}

/// The quickest come first.
#[rustfmt::skip]
const STEPS: &[Step] = &[
    Step { name: "fmt", about: "rustfmt", run: fmt },
    Step { name: "clippy", about: "clippy on host code", run: clippy },
    Step { name: "clippy-gpu", about: "clippy on device code, for AMD and NVIDIA", run: clippy_gpu },
    Step { name: "doc", about: "rustdoc, without warnings", run: doc },
    Step { name: "stable", about: "cargo check on stable Rust", run: stable },
    Step { name: "kernels", about: "the suite's kernels compile for every target", run: compile_kernels },
    Step { name: "unit", about: "cargo test: unit tests, integration tests and doctests", run: unit },
    Step { name: "codegen", about: "the instructions of each atomic operation", run: codegen },
    Step { name: "loom", about: "the loom models of the locks", run: loom },
    Step { name: "suite", about: "the suite on each simulated target", run: suite },
    Step { name: "mutation", about: "without any one fence of the device crate, the suite fails", run: mutation::test },
    Step { name: "bench", about: "each row of the benchmark, in miniature on the simulator", run: bench },
    Step { name: "hip", about: "the HIP back end, on the real runtime and on its stand-in", run: hip::test },
    Step { name: "gpu", about: "the suite on this machine's AMD GPU", run: gpu },
    Step { name: "examples", about: "each example, on stable Rust", run: examples },
    Step { name: "embedding", about: "projects outside the checkout: build scripts, packages, git, cargo install", run: embedding },
];

/// The other wave size on RDNA, and once the other code object version.
const VARIANTS: [&str; 3] = ["gfx1030-wave64", "gfx1100-wave64", "gfx1201-wave64-v6"];

pub(crate) fn step_names() -> PossibleValuesParser {
    STEPS
        .iter()
        .map(|step| PossibleValue::new(step.name).help(step.about))
        .collect::<Vec<_>>()
        .into()
}

/// Runs the named steps, or all. A failure does not stop the later steps.
pub(crate) fn run(names: &[String]) -> Result<ExitCode> {
    kernels::toolchain()?;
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

fn fmt() -> Result<Outcome> {
    // Not `--all`, which would go through the library again for each project that depends on it.
    let packages = packages_under(root())?;
    shell::in_parallel(&packages, |package| {
        shell::run_quietly(cargo("fmt --check").current_dir(package))
    })?;
    Ok(Outcome::Passed)
}

fn clippy() -> Result<Outcome> {
    let clippy = |features| {
        cargo(&format!(
            "clippy --quiet --keep-going --workspace --all-targets {features} -- -D warnings"
        ))
    };
    shell::run(&mut clippy("--features=default"))?;
    let Some(rocm) = hip::Rocm::find() else {
        shell::run(&mut clippy("--features=cuda"))?;
        return Ok(Outcome::Skipped(
            "the feature `hip` needs ROCm; all else is clean".into(),
        ));
    };
    let mut with_all = clippy("--all-features");
    rocm.configure(&mut with_all);
    shell::run(&mut with_all)?;
    Ok(Outcome::Passed)
}

fn clippy_gpu() -> Result<Outcome> {
    let mut crates = vec![root().join("device")];
    crates.extend(
        packages_under(root())?
            .into_iter()
            .filter(|dir| dir.ends_with("kernels")),
    );
    shell::in_parallel(&targets(&["gfx942", "sm_90"])?, |target| {
        for dir in &crates {
            let mut clippy = Kernels::new(dir).clippy(target)?;
            shell::run_quietly(clippy.args(["--", "-D", "warnings"]))?;
        }
        Ok(())
    })?;
    Ok(Outcome::Passed)
}

fn doc() -> Result<Outcome> {
    shell::run(
        cargo("doc --quiet --workspace --lib --no-deps").env("RUSTDOCFLAGS", "-D warnings"),
    )?;
    Ok(Outcome::Passed)
}

fn stable() -> Result<Outcome> {
    on_stable(|| shell::run(&mut stable_cargo("check --quiet --workspace")))
}

fn compile_kernels() -> Result<Outcome> {
    let all = targets(&[&SIMULATED[..], &VARIANTS, &["sm_90"]].concat())?;
    kernels::build_all(&SUITE.kernels(), &all)?;
    Ok(Outcome::Passed)
}

fn unit() -> Result<Outcome> {
    shell::run(&mut cargo(
        "test --quiet --workspace --exclude codegen-tests --exclude embedding-tests --no-fail-fast",
    ))?;
    Ok(Outcome::Passed)
}

fn codegen() -> Result<Outcome> {
    let hosts = fs::read_dir(kernels::toolchain()?.sysroot().join("lib/rustlib"))?;
    if !hosts
        .flatten()
        .any(|host| host.path().join("bin/llvm-objdump").exists())
    {
        return Ok(Outcome::Skipped(
            "llvm-objdump is missing; `rustup component add llvm-tools` adds it".into(),
        ));
    }
    shell::run(&mut cargo("test --quiet --package codegen-tests"))?;
    Ok(Outcome::Passed)
}

fn loom() -> Result<Outcome> {
    shell::run(
        cargo("test --quiet --package wavelock --test loom").env("RUSTFLAGS", "--cfg loom"),
    )?;
    Ok(Outcome::Passed)
}

fn suite() -> Result<Outcome> {
    let program = SUITE.compile(Backend::Sim, &[])?;
    shell::in_parallel(&targets(&[&SIMULATED[..], &VARIANTS].concat())?, |target| {
        let code = kernels::build(&SUITE.kernels(), target)?;
        let start = Instant::now();
        shell::run_quietly(&mut runner::command(
            &program,
            &Device {
                backend: Backend::Sim,
                target: target.clone(),
            },
            &code,
        ))?;
        eprintln!(
            "{:>12} {target} in {} s",
            "Passed",
            start.elapsed().as_secs()
        );
        Ok(())
    })?;
    Ok(Outcome::Passed)
}

fn bench() -> Result<Outcome> {
    let (backend, target) = (Backend::Sim, "gfx942".parse()?);
    let code = kernels::build(&BENCH.kernels(), &target)?;
    let mut bench = runner::command(
        &BENCH.compile(backend, &[])?,
        &Device { backend, target },
        &code,
    );
    // The peers need a clang, and `.ci/run` installs one beside the toolchain.
    let installed = Toolchain::cache_dir().map(|dir| dir.with_file_name("clang").join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    bench.env(
        "PATH",
        env::join_paths(env::split_paths(&path).chain(installed))?,
    );
    let output = bench.output()?;
    let [table, notes] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    ensure!(
        output.status.success(),
        "the benchmark failed:\n{table}{notes}"
    );
    Ok(match notes.trim() {
        "" => Outcome::Passed,
        skipped => Outcome::Skipped(skipped.into()),
    })
}

fn gpu() -> Result<Outcome> {
    if Target::present().is_empty() {
        return Ok(Outcome::NotApplicable("this machine has no AMD GPU"));
    }
    let device = Choice::default().for_suite()?;
    if device.backend != Backend::Hip {
        return Ok(Outcome::Skipped(format!(
            "ROCm was not found; {}",
            hip::INSTALL
        )));
    }
    ensure!(
        SUITE.run(&device, &["--isolate".into()])? == ExitCode::SUCCESS,
        "the suite failed on {}",
        device.target
    );
    Ok(Outcome::Passed)
}

fn examples() -> Result<Outcome> {
    on_stable(|| {
        let examples = root().join("examples");
        let mut projects = packages_under(&examples)?;
        projects.retain(|dir| dir.parent() == Some(&examples));
        for project in projects {
            eprintln!("{:>12} {}", "Checking", project.display());
            // On the simulator, whatever GPU this machine has.
            let settings = [("WAVELOCK_BACKEND", "sim"), ("WAVELOCK_GFX", "gfx942")];
            let run = |cargo: &mut Command| {
                shell::run_quietly(cargo.current_dir(&project).envs(settings))
            };
            let input = project.ends_with("word-count").then_some("src/main.rs");
            run(stable_cargo("run --").args(input))?;
            run(&mut stable_cargo("test"))?;
            run(&mut stable_cargo(
                "clippy --workspace --all-targets -- -D warnings",
            ))?;
        }
        Ok(())
    })
}

fn embedding() -> Result<Outcome> {
    on_stable(|| shell::run(&mut cargo("test --quiet --package embedding-tests")))
}

pub(crate) fn has_stable() -> bool {
    shell::works("rustup", &["run", "stable", "cargo", "--version"])
}

fn on_stable(step: impl FnOnce() -> Result<()>) -> Result<Outcome> {
    if !has_stable() {
        return Ok(Outcome::Skipped(
            "stable Rust is missing; `rustup toolchain install stable` adds it".into(),
        ));
    }
    step().map(|()| Outcome::Passed)
}

/// All projects on stable share a target folder, so the simulator is compiled once for them.
fn stable_cargo(words: &str) -> Command {
    let mut cargo = Command::new("rustup");
    cargo
        .args(["run", "stable", "cargo"])
        .args(words.split(' '));
    cargo
        .current_dir(root())
        .env("CARGO_TARGET_DIR", shell::target_dir().join("stable"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

fn targets(names: &[&str]) -> Result<Vec<Target>> {
    names.iter().map(|name| Ok(name.parse()?)).collect()
}

/// Every folder below `dir` that has a `Cargo.toml`.
fn packages_under(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut packages = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        if entry.file_type()?.is_dir()
            && name != "target"
            && !name.as_encoded_bytes().starts_with(b".")
        {
            packages.extend(path.join("Cargo.toml").exists().then(|| path.clone()));
            packages.extend(packages_under(&path)?);
        }
    }
    packages.sort();
    Ok(packages)
}
