//! The command: runs the program once for each seed, and gives the verdict.

mod input;
mod run;
mod signals;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, io, os};

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use serde_json::json;
use wavelock_sim::Target;

use self::input::Input;
use self::run::Run;
use crate::journal::Request;
use crate::loader;
use crate::runtime::gpu::Gpu;

/// Runs an unmodified HIP program with its kernels on a simulator, and reports hangs, races, bad
/// accesses and failed assertions. It needs no GPU and no ROCm.
#[derive(Parser)]
#[command(
    name = "wavelock-check",
    version,
    after_help = "Exit status: 0 when clean, 1 on a finding, 2 on bad input, something unsupported \
                  or a program that fails by itself.\n\nExample: wavelock-check --seeds 5 -- ./scan 4096"
)]
struct Cli {
    /// The GPU to simulate, or several with commas between [default: one that the program has code for]
    #[arg(long, value_name = "G", value_delimiter = ',', value_parser = parse_gfx)]
    gfx: Vec<String>,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many seeds to try, each in a run of its own; stops at the first that is not clean
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    seeds: u64,
    /// The CUs of each GPU, or on RDNA, its WGPs [default: as many as hold 512 waves]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(Gpu::MAX_MULTIPROCESSORS)))]
    multiprocessors: Option<u32>,
    /// The real time that each launch may take
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u64,
    /// Print one JSON object for each seed, on standard error
    #[arg(long)]
    json: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// What `main.rs` calls. It says there why this must not be inlined.
#[inline(never)]
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.check().unwrap_or_else(|error| {
        cli.report(&Run::never_made(format!("{error:#}")), cli.seed);
        ExitCode::from(2)
    })
}

impl Cli {
    fn check(&self) -> Result<ExitCode> {
        let is_supported = cfg!(all(
            target_arch = "x86_64",
            target_os = "linux",
            target_env = "gnu"
        ));
        ensure!(
            is_supported,
            "wavelock-check needs Linux on x86-64, with glibc"
        );
        let folder = tempfile::Builder::new().prefix("wavelock-check-").tempdir();
        let folder = folder.context("cannot make a temporary folder; check TMPDIR")?;
        let library = env::current_exe().context("cannot find wavelock-check's own file")?;
        for name in loader::NAMES
            .map(|entry| entry.0)
            .into_iter()
            .chain([run::AUDITOR])
        {
            os::unix::fs::symlink(&library, folder.path().join(name))?;
        }
        signals::catch();

        let input = Input::new(self.seeds);
        let (mut launches, mut gpus, mut said) = (0, String::new(), run::Said::default());
        for seed in (0..self.seeds).map(|offset| self.seed.wrapping_add(offset)) {
            let request = Request {
                folder: std::path::absolute(folder.path())?,
                seed,
                timeout: Duration::from_secs(self.timeout),
            };
            let run = Run::new(self, &request, &input, &mut said)?;
            (launches, gpus) = (launches + run.launches, run.gpus.join(", "));
            self.report(&run, seed);
            if run.exit_code() != 0 {
                return Ok(run.exit_code().into());
            }
        }
        if !self.json {
            let (launches, seeds) = (
                count(launches, "launch", "es"),
                count(self.seeds, "seed", "s"),
            );
            say(format_args!(
                "wavelock-check: no findings in {launches} and {seeds}, on a simulated {gpus}"
            ));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn line(&self, run: &Run, seed: u64) -> serde_json::Value {
        json!({
            "program": self.command[0].to_string_lossy(),
            "target": run.gpus.join(","),
            "seed": seed,
            "ok": run.exit_code() == 0,
            "findings": run.findings,
            "warnings": run.warnings,
            "error": run.error,
            "status": run.status.and_then(|status| status.code()),
            "launches": run.launches,
            "instructions": run.instructions,
        })
    }

    fn report(&self, run: &Run, seed: u64) {
        if self.json {
            return say(self.line(run, seed));
        }
        let gpus = run.gpus.join(",");
        if let Some(error) = &run.error {
            let launched = run.launches > 0 && self.seeds > 1;
            let seed = launched.then(|| format!(" (seed {seed})"));
            say(format_args!("error: {error}{}", seed.unwrap_or_default()));
        }
        if !run.findings.is_empty() {
            let findings = count(run.findings.len() as u64, "finding", "s");
            let size = self
                .multiprocessors
                .map(|it| format!(" --multiprocessors {it}"));
            let size = size.unwrap_or_default();
            say(format_args!(
                "wavelock-check: {findings}; replay with --gfx {gpus}{size} --seed {seed}"
            ));
        }
    }
}

fn count(number: u64, noun: &str, plural: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}

/// Prints a line to standard error in one piece. The exit status counts even if nobody reads it.
fn say(line: impl std::fmt::Display) {
    _ = io::Write::write_all(&mut io::stderr(), format!("{line}\n").as_bytes());
}

/// Keeps modes such as `:xnack+`, which choose among a program's code. A family stands for its first GPU.
fn parse_gfx(text: &str) -> Result<String> {
    let target: Target = text.parse()?;
    let runs = |gpu: &&Target| wavelock_gfx::runs_on(target.name(), gpu.name());
    let gpu = Target::ALL.iter().find(runs).unwrap_or(&target);
    let modes = text.trim().to_ascii_lowercase();
    let modes = modes.find(':').map_or("", |start| &modes[start..]);
    let is_mode = |mode| matches!(mode, "xnack+" | "xnack-" | "sramecc+" | "sramecc-");
    let is_repeated = |name| modes.matches(name).count() > 1;
    ensure!(
        modes.split(':').skip(1).all(is_mode) && !is_repeated("xnack") && !is_repeated("sramecc"),
        "the modes are xnack and sramecc, each at most once and with + or -"
    );
    Ok(format!("{gpu}{modes}"))
}
