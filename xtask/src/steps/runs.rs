//! The steps that build the suite or the benchmark, and run it.

use std::env;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use wavelock_build::{Target, Toolchain};

use super::outcome::Outcome;
use crate::backend::{Backend, Choice, Device};
use crate::runner::{self, BENCH, SUITE};
use crate::{kernels, rocm, shell, size};

/// A processor for each memory model, and RDNA's other wave size, in the other code object version.
const SUITE_TARGETS: &[&str] = &[
    "gfx942",
    "gfx1100",
    "gfx90a",
    "gfx1030",
    "gfx1201",
    "gfx1201-wave64-v6",
];
/// With these, every simulated processor has the instructions of one that is tested.
const MORE_TARGETS: &[&str] = &["gfx950", "gfx1151", "gfx1030-wave64", "gfx1100-wave64"];

fn suite_targets() -> Vec<&'static str> {
    match env::var_os("WAVELOCK_EXHAUSTIVE") {
        Some(_) => [SUITE_TARGETS, MORE_TARGETS].concat(),
        None => SUITE_TARGETS.to_vec(),
    }
}

pub(super) fn compile_kernels() -> Result<Outcome> {
    let all = suite_targets().into_iter().chain(["sm_90"]).map(str::parse);
    let all = all.collect::<Result<Vec<_>, _>>()?;
    kernels::build_all(&SUITE.kernels(), &all)?;
    Ok(Outcome::Passed)
}

pub(super) fn suite() -> Result<Outcome> {
    let program = SUITE.compile(Backend::Sim, &[])?;
    shell::in_parallel(&suite_targets(), |name| {
        let target: Target = name.parse()?;
        let code = kernels::build(&SUITE.kernels(), &target)?;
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

pub(super) fn mutation() -> Result<Outcome> {
    crate::mutation::check().map(|()| Outcome::Passed)
}

pub(super) fn bench() -> Result<Outcome> {
    let (backend, target) = (Backend::Sim, "gfx942".parse()?);
    size::report(std::slice::from_ref(&target), None)?;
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

pub(super) fn gpu() -> Result<Outcome> {
    if Target::present().is_empty() {
        return Ok(Outcome::NotApplicable("this machine has no AMD GPU"));
    }
    let device = Choice::default().for_suite()?;
    if device.backend != Backend::Hip {
        return Ok(Outcome::Skipped(format!(
            "ROCm was not found; {}",
            rocm::INSTALL
        )));
    }
    ensure!(
        SUITE.run(&device, &["--isolate".into()])? == ExitCode::SUCCESS,
        "the suite failed on {}",
        device.target
    );
    Ok(Outcome::Passed)
}
