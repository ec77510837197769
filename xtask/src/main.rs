//! `cargo xtask`: builds, runs and tests wavelock.

mod backend;
mod doctor;
mod kernels;
mod mutation;
mod rocm;
mod runner;
mod shell;
mod size;
mod stable;
mod steps;
mod toolchain;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser};
use wavelock_build::{Kernels, Target};

use crate::backend::Choice;
use crate::runner::{BENCH, SUITE};

/// Builds, runs and tests wavelock.
///
/// Exits with 0 if all is well, 1 if a case or test fails, and 2 on bad input or a missing tool.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the contention suite and run it, on an AMD GPU if there is one and else on the simulator
    Run(Run),
    /// Compile kernels to target/gpu/GFX/
    Build {
        /// Targets such as gfx942, gfx1100-wave64 or sm_90, separated by commas [default: the GPU's, else gfx942]
        #[arg(long, value_delimiter = ',')]
        gfx: Vec<Target>,
        /// A kernel crate to build in place of the suite's
        #[arg(long, value_name = "DIR")]
        kernels: Option<PathBuf>,
        /// Cargo features of the kernel crate, separated by commas
        #[arg(long, value_delimiter = ',')]
        features: Vec<String>,
    },
    /// Build the benchmark and run it
    Bench {
        #[command(flatten)]
        choice: Choice,
        /// Options of the benchmark itself, after the two above; `-- --help` lists them
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        options: Vec<OsString>,
    },
    /// Report the bytes of machine code that one `with`, `combine` or `with_both` adds to a kernel
    Size {
        /// Targets, separated by commas; NVIDIA's need `ptxas`
        #[arg(long, value_delimiter = ',', default_value = "gfx942,gfx1100,sm_90")]
        gfx: Vec<Target>,
        /// Measure this build of tests/bench/sizes, such as one against another release
        #[arg(long, value_name = "FILE")]
        code: Option<PathBuf>,
    },
    /// Build the suite as one file in target/dist/, for a GPU machine that has no Rust
    Dist {
        /// The targets whose code it carries, separated by commas [default: the GPU's, else gfx942]
        #[arg(long, value_delimiter = ',')]
        gfx: Vec<Target>,
        /// Build the benchmark in place of the suite
        #[arg(long)]
        bench: bool,
    },
    /// Run every check: format, lints, tests, the suite on each target, examples and packaging
    Test {
        /// Run only these steps
        #[arg(value_parser = steps::names())]
        steps: Vec<String>,
    },
    /// Report the toolchain, ROCm, the GPUs and the back end, and how to mend what is missing
    Doctor,
}

/// The runner's options. They stand here too so that a mistake is refused before anything is compiled.
#[derive(Args)]
struct Run {
    #[command(flatten)]
    choice: Choice,
    /// Run only the cases with this name; --list shows them
    #[arg(long, value_name = "NAME")]
    case: Option<String>,
    /// Run only with this lock
    #[arg(long, value_parser = ["ticket", "abql", "pseudo", "spin"], ignore_case = true)]
    lock: Option<String>,
    /// Workgroups in a launch
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    grid: Option<u32>,
    /// Threads in a workgroup
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    block: Option<u32>,
    /// Seed of the simulator's schedule
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// List the cases, and run none
    #[arg(long)]
    list: bool,
    /// Print one JSON object a line, and nothing else
    #[arg(long)]
    json: bool,
    /// Run each case in a child process with a deadline
    #[arg(long)]
    isolate: bool,
    /// Further options of the runner; `-- --help` lists them
    #[arg(last = true)]
    options: Vec<OsString>,
}

impl Run {
    fn runner_options(&self) -> Vec<OsString> {
        let values = [
            self.case.as_ref().map(|case| format!("--case={case}")),
            self.lock
                .as_ref()
                .map(|lock| format!("--lock={}", lock.to_ascii_lowercase())),
            self.grid.map(|grid| format!("--grid={grid}")),
            self.block.map(|block| format!("--block={block}")),
            self.seed.map(|seed| format!("--seed={seed}")),
            self.list.then(|| "--list".into()),
            self.json.then(|| "--json".into()),
            self.isolate.then(|| "--isolate".into()),
        ];
        values
            .into_iter()
            .flatten()
            .map(OsString::from)
            .chain(self.options.iter().cloned())
            .collect()
    }
}

fn main() -> ExitCode {
    perform(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn perform(task: Task) -> Result<ExitCode> {
    match task {
        Task::Run(run) if run.list => return SUITE.run_without_code(&run.runner_options()),
        Task::Run(run) => return SUITE.run(&run.choice.for_suite()?, &run.runner_options()),
        Task::Bench { choice, options } => return BENCH.run(&choice.for_bench()?, &options),
        Task::Test { steps } => return steps::run(&steps),
        Task::Build {
            gfx,
            kernels,
            features,
        } => {
            let kernels = kernels
                .map_or_else(|| SUITE.kernels(), Kernels::new)
                .features(features);
            for path in kernels::build_all(&kernels, &or_default(gfx))? {
                println!("{}", path.display());
            }
        }
        Task::Dist { gfx, bench } => println!(
            "{}",
            if bench { BENCH } else { SUITE }
                .dist(&or_default(gfx))?
                .display()
        ),
        Task::Size { gfx, code } => size::report(&gfx, code.as_deref())?,
        Task::Doctor => print!("{}", doctor::report()),
    }
    Ok(ExitCode::SUCCESS)
}

/// Not clap's default, which would start HIP for every task.
fn or_default(mut targets: Vec<Target>) -> Vec<Target> {
    if targets.is_empty() {
        targets.push(Target::default());
    }
    targets
}
