//! Runs a kernel of any AMD code object on the simulator.

mod kernels;
mod values;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use serde::Serialize;
use wavelock_sim::{Arg, Check, Options, Output, Report, Run};

use crate::kernels::{Found, Kernels, Targets};
use crate::values::{Number, parse_arg, parse_shape};

/// Runs an AMD GPU kernel on the CPU under hostile schedules, and reports hangs, races, bad
/// accesses and traps.
#[derive(Parser)]
#[command(
    name = "wavelock-sim",
    version,
    after_help = "Exit status: 0 when clean, 1 on a finding, 2 on bad input or an unsupported \
                  instruction.\n\nExample: wavelock-sim counter.hsaco count --grid 8 --block 64 \
                  --seeds 20 --dump 0 buf:16"
)]
struct Cli {
    /// A code object (.hsaco), an offload bundle, or an executable, shared library or object file
    /// with either in it, for any processor of CDNA 2 to 4 or RDNA 2 to 4
    file: PathBuf,
    /// The kernel's symbol, or enough of its name in C++ or Rust: scan, lib::scan or scan<int>
    #[arg(required_unless_present = "list")]
    kernel: Option<String>,
    /// The kernel's arguments: a number such as u32:5, i64:-5 or f32:0.5; bytes:HEX for a struct;
    /// buf:BYTES for a zeroed buffer; file:PATH for a buffer with a file's bytes
    #[arg(value_name = "ARG", value_parser = parse_arg)]
    args: Vec<Arg>,
    /// Workgroups
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_shape, required_unless_present = "list")]
    grid: Option<[u32; 3]>,
    /// Threads in each workgroup
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_shape, required_unless_present = "list")]
    block: Option<[u32; 3]>,
    /// Print the unit, the target and the name of each kernel, and run none
    #[arg(long, conflicts_with_all = ["kernel", "json"])]
    list: bool,
    /// Take the code for this GPU [default: the file's first that the simulator runs]
    #[arg(long, value_name = "G")]
    gfx: Option<String>,
    /// Look only in this translation unit of a program, counting from 0
    #[arg(long, value_name = "N")]
    unit: Option<usize>,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many seeds to try; stops at the first that finds something
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    seeds: u64,
    /// How many seeds to run at once, each with memory of its own [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The most waves that are resident at once
    #[arg(long, value_name = "WAVES", default_value_t = Options::DEFAULT_RESIDENT_WAVES)]
    resident: u32,
    /// Bytes of dynamic LDS for each workgroup
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,
    /// Bytes of stack for each lane of a kernel that recurses; HIP gives 1024 unless told otherwise
    #[arg(long, value_name = "BYTES", env = "WAVELOCK_STACK", value_parser = parse_stack, default_value_t = Options::DEFAULT_STACK_BYTES)]
    stack: u32,
    /// The real time that each seed may take
    #[arg(long, value_name = "SECONDS", default_value_t = Options::DEFAULT_TIMEOUT.as_secs())]
    timeout: u64,
    /// Print only buffer argument I (counting all arguments from 0), one number a line
    #[arg(long, value_name = "I")]
    dump: Option<usize>,
    /// The type of the numbers that --dump prints
    #[arg(long, value_name = "TYPE", default_value = "u32", requires = "dump")]
    dump_as: Number,
    /// Print one JSON object for each seed
    #[arg(long)]
    json: bool,
}

/// One line of `--json`.
#[derive(Serialize)]
struct Line<'a> {
    kernel: &'a str,
    target: &'a str,
    grid: u64,
    block: u64,
    grid_shape: [u32; 3],
    block_shape: [u32; 3],
    seed: u64,
    ok: bool,
    #[serde(flatten)]
    report: &'a Report,
}

fn main() -> ExitCode {
    match Cli::parse().run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

impl Cli {
    /// Says whether every seed was clean.
    fn run(&self) -> Result<bool> {
        let targets = match &self.gfx {
            Some(gpu) => Targets::For(gpu),
            None if self.list => Targets::All,
            None => Targets::First,
        };
        let kernels = Kernels::open(&self.file, targets, self.unit)?;
        let (Some(name), Some(grid), Some(block)) = (&self.kernel, self.grid, self.block) else {
            let line = |it: &Found| format!("{}\t{}\t{}", it.unit, it.code.gfx(), it.names());
            return print(kernels.all.iter().map(line)).map(|()| true);
        };
        let found = kernels.find(name)?;
        if let Some(index) = self.dump {
            let is_buffer = matches!(self.args.get(index), Some(Arg::Zeroed(_) | Arg::Buffer(_)));
            ensure!(
                is_buffer,
                "--dump {index} names no buffer; give the place of a buf: or file: argument, counting all from 0"
            );
        }
        let options = Options::default()
            .resident_waves(self.resident)
            .stack_bytes(self.stack)
            .timeout(Duration::from_secs(self.timeout));
        let check = Check::new(&found.code, &found.kernel.name)
            .grid_3d(grid)
            .block_3d(block);
        let check = check.args(self.args.clone()).dynamic_lds(self.lds);

        let last = self.run_seeds(check, options, found)?;
        self.pass_on(&last.output);
        if !self.json {
            self.say(&self.summary(found, &last))?;
        }
        if let Some(index) = self.dump {
            let numbers = last.bytes(index).chunks(self.dump_as.bytes());
            print(numbers.map(|bytes| self.dump_as.show(bytes)))?;
        }
        Ok(last.report.is_clean())
    }

    /// Runs the seeds on all cores, and returns the first run that finds something, or else the
    /// last. The output is the same as if they had run one after another.
    fn run_seeds(&self, check: Check, options: Options, found: &Found) -> Result<Run> {
        let cancel = Arc::new(AtomicBool::new(false));
        let check = check.options(options.cancel(Arc::clone(&cancel)));
        let cores = self.jobs.or_else(|| thread::available_parallelism().ok());
        let workers = cores.map_or(1, |cores| self.seeds.min(cores.get() as u64));
        thread::scope(|scope| {
            // Worker `n` runs every seed that leaves the remainder `n`, and waits with each result.
            let spawn = |worker: u64| {
                let (sender, results) = mpsc::sync_channel(0);
                let offsets = (worker..self.seeds).step_by(workers as usize);
                let mut runs = offsets.map(|offset| check.run(self.seed.wrapping_add(offset)));
                let work = move || runs.try_for_each(|run| sender.send(run).ok());
                thread::Builder::new().spawn_scoped(scope, work)?;
                Ok(results)
            };
            let collect = || {
                let results = (0..workers).map(spawn).collect::<Result<Vec<_>>>()?;
                let mut offset = 0;
                loop {
                    let run = results[(offset % workers) as usize].recv()??;
                    offset += 1;
                    if self.json {
                        self.say(&serde_json::to_string(&self.line(found, &run))?)?;
                    }
                    if offset == self.seeds || !run.report.is_clean() {
                        return Ok(run);
                    }
                }
            };
            let last = collect();
            cancel.store(true, Relaxed);
            last
        })
    }

    fn line<'a>(&'a self, found: &'a Found, run: &'a Run) -> Line<'a> {
        let [grid_shape, block_shape] = [self.grid, self.block].map(Option::unwrap_or_default);
        let total = |shape: [u32; 3]| shape.map(u64::from).iter().product();
        Line {
            kernel: &found.kernel.name,
            target: found.code.gfx(),
            grid: total(grid_shape),
            block: total(block_shape),
            grid_shape,
            block_shape,
            seed: run.seed,
            ok: run.report.is_clean(),
            report: &run.report,
        }
    }

    fn summary(&self, found: &Found, last: &Run) -> String {
        let Report {
            findings, counts, ..
        } = &last.report;
        let name = format!("{} on a simulated {}", found.demangled, found.code.gfx());
        if !findings.is_empty() {
            let findings: String = findings
                .iter()
                .map(|finding| format!("{finding}\n\n"))
                .collect();
            return format!(
                "{findings}{name}: failed; replay it with --seed {}",
                last.seed
            );
        }
        format!(
            "{name}: no findings in {} seed{}\nseed {}: {} instructions, {} agent RMWs, {} polls, {} invalidates, {} write-backs",
            self.seeds,
            if self.seeds == 1 { "" } else { "s" },
            last.seed,
            counts.instructions,
            counts.agent_rmws,
            counts.polls,
            counts.invalidates,
            counts.write_backs,
        )
    }

    /// Prints what the kernel has, and keeps it out of JSON and of a dump.
    fn pass_on(&self, output: &Output) {
        _ = match self.json || self.dump.is_some() {
            true => io::stderr().write_all(&output.stdout),
            false => io::stdout().write_all(&output.stdout),
        };
        _ = io::stderr().write_all(&output.stderr);
    }

    /// Prints to stdout, unless that is kept for a dump.
    fn say(&self, text: &str) -> Result<()> {
        if self.dump.is_none() {
            return print([text]);
        }
        eprintln!("{text}");
        Ok(())
    }
}

/// A reader that has seen enough, as `head` does, is no error.
fn print(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = lines
        .into_iter()
        .try_for_each(|line| writeln!(out, "{line}"));
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

/// An empty variable counts as unset, as it does for `wavelock-host`.
fn parse_stack(text: &str) -> Result<u32> {
    match text.trim() {
        "" => Ok(Options::DEFAULT_STACK_BYTES),
        bytes => bytes
            .parse()
            .context("give the stack of each lane in bytes"),
    }
}
