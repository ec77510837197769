//! The contention suite's runner. `docs/testing.md` is its manual.

#[macro_use]
mod case;
mod cases;
mod history;
mod isolate;
mod job;
mod output;
mod plan;
mod row;
mod trial;

use std::io;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use clap::{Parser, value_parser};
use wavelock_host::Backend;
use wavelock_suite::{DeviceArgs, Rig};

use crate::job::Job;
use crate::output::Output;

/// Runs wavelock's contention suite.
///
/// Exits with 0 if every case passes, 1 if one fails, and 2 on bad input.
#[derive(Debug, Parser)]
struct Args {
    #[command(flatten)]
    device: DeviceArgs,
    /// Run only the case with this name, or else those whose names contain it
    #[arg(long, value_name = "NAME")]
    case: Option<String>,
    /// Run only with this lock
    #[arg(long, value_parser = ["ticket", "abql", "pseudo", "spin"], ignore_case = true)]
    lock: Option<String>,
    /// Workgroups in a launch
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    grid: Option<u32>,
    /// Threads in a workgroup
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    block: Option<u32>,
    /// Seed of the simulator's schedule, and of the cases' inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Repeat each run with this many seeds, counting up from --seed
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    seeds: u32,
    /// List the cases, and run none
    #[arg(long)]
    list: bool,
    /// Print one JSON object a line, and nothing else
    #[arg(long)]
    json: bool,
    /// Run each case in a child process with a deadline
    #[arg(long)]
    isolate: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    match run(&args) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            let kind = error.downcast_ref().map(io::Error::kind);
            if kind == Some(io::ErrorKind::BrokenPipe) {
                // The reader has seen enough. A run that was cut short has not passed.
                return ExitCode::from(u8::from(!args.list));
            }
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Returns whether every case passed.
fn run(args: &Args) -> Result<bool> {
    let cases = plan::cases(args)?;
    if args.list {
        output::list(&cases, args.json)?;
        return Ok(true);
    }
    let rig = args.device.open()?;
    let jobs = plan::jobs(&cases, args, rig.backend(), rig.is_hardware())?;
    let mut output = Output::start(&rig, jobs.len(), args.json);
    if args.isolate {
        isolate::run(&jobs, args, &rig, &mut output)?;
    } else if rig.backend() == Backend::Sim {
        run_in_parallel(&jobs, args, &rig, &mut output)?;
    } else {
        for job in &jobs {
            output.add(job.run(args, &rig)?)?;
        }
    }
    Ok(output.finish()?)
}

/// Keeps every processor busy, and reports in the order of `jobs`.
fn run_in_parallel(jobs: &[Job], args: &Args, rig: &Rig, output: &mut Output) -> Result<()> {
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        let (sender, finished) = mpsc::channel();
        let workers = thread::available_parallelism().map_or(1, usize::from);
        for sender in vec![sender; workers.min(jobs.len())] {
            let claim = || Some(next.fetch_add(1, Relaxed)).filter(|&index| index < jobs.len());
            scope.spawn(move || {
                // Sending fails once an error has ended the run.
                std::iter::from_fn(claim)
                    .try_for_each(|index| sender.send((index, jobs[index].run(args, rig))).ok())
            });
        }
        let mut rows: Vec<_> = jobs.iter().map(|_| None).collect();
        let mut reported = 0;
        for (index, row) in finished {
            rows[index] = Some(row?);
            while let Some(row) = rows.get_mut(reported).and_then(Option::take) {
                output.add(row)?;
                reported += 1;
            }
        }
        Ok(())
    })
}
