//! The two programs that launch kernels: the suite and the benchmark.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use wavelock_build::{Kernels, Target};

use crate::backend::{Backend, Device};
use crate::rocm::{self, Rocm};
use crate::{kernels, shell, toolchain};

/// A package whose program takes `--code FILE`, and the crate that the file is built from.
pub(crate) struct Runner {
    package: &'static str,
    kernels: &'static str,
    /// The packages whose host code it times on a GPU, which the `dev` profile does not optimise.
    timed: &'static [&'static str],
}

/// Where the `release` profile differs from `dev`.
const AS_IN_RELEASE: [&str; 5] = [
    "opt-level=3",
    "debug-assertions=false",
    "overflow-checks=false",
    "incremental=false",
    "codegen-units=16",
];

pub(crate) const SUITE: Runner = Runner {
    package: "wavelock-suite",
    kernels: "tests/suite/kernels",
    timed: &[],
};
pub(crate) const BENCH: Runner = Runner {
    package: "wavelock-bench",
    kernels: "tests/bench/kernels",
    timed: &["wavelock", "wavelock-host", "bench-kernels"],
};

impl Runner {
    pub(crate) fn kernels(&self) -> Kernels {
        Kernels::new(shell::root().join(self.kernels))
    }

    /// Builds the kernels and the program side by side, runs it, and passes its exit code on.
    pub(crate) fn run(&self, device: &Device, options: &[OsString]) -> Result<ExitCode> {
        toolchain::get()?.check(&device.target)?;
        let (code, program) = thread::scope(|scope| {
            let program = scope.spawn(|| self.compile(device.backend, &[]));
            (
                kernels::build(&self.kernels(), &device.target),
                program.join().expect("compiling does not panic"),
            )
        });
        self.finish(command(&program?, device, &code?).args(options))
    }

    /// Like [`run`](Self::run), for `options` with which the program launches nothing.
    pub(crate) fn run_without_code(&self, options: &[OsString]) -> Result<ExitCode> {
        self.finish(Command::new(self.compile(Backend::Sim, &[])?).args(options))
    }

    fn finish(&self, program: &mut Command) -> Result<ExitCode> {
        let status = program.status()?;
        let code = status
            .code()
            .with_context(|| format!("{} was ended by {status}", self.package))?;
        Ok(ExitCode::from(u8::try_from(code).unwrap_or(1)))
    }

    /// Builds the program with the code for `targets` inside it, and returns its path.
    pub(crate) fn dist(&self, targets: &[Target]) -> Result<PathBuf> {
        // A program that is linked with HIP does not start without it, as on an NVIDIA machine.
        let backend = match Rocm::find() {
            _ if targets.iter().any(Target::is_nvidia) => Backend::Cuda,
            Some(_) => Backend::Hip,
            None => anyhow::bail!(
                "a program for AMD GPUs is linked with ROCm, which was not found; {}",
                rocm::INSTALL
            ),
        };
        let program = self.compile(backend, &kernels::build_all(&self.kernels(), targets)?)?;
        let dir = shell::root().join("target/dist");
        let path = dir.join(program.file_name().unwrap_or_default());
        (fs::create_dir_all(&dir).and_then(|()| fs::copy(&program, &path)))
            .with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!(
            "{:>12} {} with the {backend} back end",
            "Packed", self.package
        );
        Ok(path)
    }

    /// Builds the program, and returns its path.
    pub(crate) fn compile(&self, backend: Backend, embedded: &[PathBuf]) -> Result<PathBuf> {
        let mut cargo = shell::cargo("build --package");
        cargo.arg(self.package);
        if backend != Backend::Sim {
            cargo.args(["--features", &backend.to_string()]);
            for package in self.timed {
                for setting in AS_IN_RELEASE {
                    cargo.arg(format!("--config=profile.dev.package.{package}.{setting}"));
                }
            }
        }
        if !embedded.is_empty() {
            cargo.env("WAVELOCK_SUITE_EMBED", env::join_paths(embedded)?);
        }
        shell::run(with_runtime(&mut cargo, backend))?;
        Ok(shell::target_dir()
            .join("debug")
            .join(self.package)
            .with_extension(env::consts::EXE_EXTENSION))
    }
}

/// The command that has a runner's `program` run the file `code` on `device`.
pub(crate) fn command(program: &Path, device: &Device, code: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg("--code").arg(code).args([
        "--backend",
        &device.backend.to_string(),
        "--gfx",
        &device.target.to_string(),
    ]);
    with_runtime(&mut command, device.backend);
    command
}

fn with_runtime(command: &mut Command, backend: Backend) -> &mut Command {
    if let Some(rocm) = Rocm::find().filter(|_| backend == Backend::Hip) {
        rocm.configure(command);
    }
    command
}
