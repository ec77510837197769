//! A kernel crate, and the steps from its source to code for one target.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use crate::cargo::{self, Package, Report};
use crate::debug::Debugging;
use crate::error::Result;
use crate::inputs::Inputs;
use crate::link::Library;
use crate::{Error, Target, Toolchain, embed, files, flags, sysroot};

/// A crate of kernels, to be compiled for GPUs.
///
/// It is an ordinary `no_std` library, in a workspace or not. It needs no `crate-type`, no `[profile]` and
/// no `#![feature]`, and it is always optimised.
///
/// ```no_run
/// // In `main` of build.rs:
/// wavelock_build::Kernels::new("kernels").targets(["gfx942", "gfx1100"]).embed();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Kernels {
    dir: PathBuf,
    features: Vec<String>,
    default_features: bool,
    debugging: Debugging,
    pub(crate) targets: Vec<String>,
}

impl Kernels {
    /// The crate whose `Cargo.toml` is in `dir`. In a build script, a relative path starts at the package.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            features: Vec::new(),
            default_features: true,
            debugging: Debugging::default(),
            targets: Vec::new(),
        }
    }

    /// Turns on cargo features of the kernel crate.
    pub fn features(mut self, features: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.features.extend(features.into_iter().map(Into::into));
        self
    }

    /// Turns off the kernel crate's default features.
    pub fn no_default_features(mut self) -> Self {
        self.default_features = false;
        self
    }

    /// Turns `debug_assert!` on or off in device code, and with it `core`'s checks of unsafe calls such as
    /// `get_unchecked`. The default is off.
    ///
    /// `WAVELOCK_DEBUG=1` turns on this, [`overflow_checks`](Self::overflow_checks) and
    /// [`panic_messages`](Self::panic_messages), whatever is set here.
    pub fn debug_assertions(mut self, on: bool) -> Self {
        self.debugging.assertions = on;
        self
    }

    /// Whether integer overflow panics in device code. By default it wraps.
    pub fn overflow_checks(mut self, on: bool) -> Self {
        self.debugging.overflow_checks = on;
        self
    }

    /// Whether a panic reports its message and its thread, and not only its line. That costs each kernel that
    /// can panic a stack and more registers.
    ///
    /// By default the code for GPUs does without, and [`embed`](Self::embed) adds a copy with messages, which
    /// the simulator runs. With either setting there is no copy, so the simulator runs what a GPU would.
    pub fn panic_messages(mut self, on: bool) -> Self {
        self.debugging.panic_messages = Some(on);
        self
    }

    /// Names the [`Target`]s for [`embed`](Self::embed).
    pub fn targets(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.targets.extend(names.into_iter().map(Into::into));
        self
    }

    /// In a build script: builds the code that `wavelock_host::kernels!()` embeds in the program.
    ///
    /// It builds for the targets in the variable `WAVELOCK_GFX`, or else those given to
    /// [`targets`](Self::targets), or else the AMD GPUs that are [present](Target::present). If none of these
    /// is simulated, it adds gfx942 for the simulator, unless all are NVIDIA's. On docs.rs it builds nothing.
    /// The script runs again when the kernel crate or a dependency changes.
    ///
    /// It also calls [`link_rocm`](crate::link_rocm).
    ///
    /// On failure this prints the compiler's errors and ends the process, which fails the build.
    pub fn embed(self) {
        if let Err(error) = embed::run(&self) {
            eprintln!("error: {error}");
            std::process::exit(1);
        }
    }

    /// Builds for one target, and returns the path of the code object or PTX file.
    ///
    /// The file is under `wavelock/` in the kernel crate's target folder. Warnings go to standard error.
    /// Threads and processes may build at the same time.
    ///
    /// ```no_run
    /// let path = wavelock_build::Kernels::new("kernels").build(&"gfx1100".parse()?)?;
    /// let code = std::fs::read(path)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no [`Toolchain`], it does not know the target, or the crate does not compile.
    pub fn build(&self, target: &Target) -> Result<PathBuf> {
        static WARNED: Once = Once::new();
        let job = self.prepare(None)?;
        if let Some(warning) = job.toolchain.warning() {
            WARNED.call_once(|| eprintln!("warning: {warning}"));
        }
        let built = job.build(target, job.debugging)?;
        eprint!("{}", built.warnings.concat());
        Ok(built.code)
    }

    /// The command that runs clippy on the crate as it is compiled for `target`.
    ///
    /// ```no_run
    /// let mut clippy = wavelock_build::Kernels::new("kernels").clippy(&"gfx942".parse()?)?;
    /// assert!(clippy.args(["--", "-D", "warnings"]).status()?.success());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no [`Toolchain`], it does not know the target, or the folder holds no crate.
    pub fn clippy(&self, target: &Target) -> Result<Command> {
        let job = self.prepare(None)?;
        // Not through `cargo`, which would prefer the clippy of whichever toolchain is on the PATH.
        Ok(job.cargo(
            "cargo-clippy",
            "clippy",
            target,
            &job.flags(target, job.debugging)?,
        ))
    }

    /// `target_dir` replaces the kernel crate's own target folder.
    pub(crate) fn prepare(&self, target_dir: Option<&Path>) -> Result<Job<'_>> {
        let toolchain = Toolchain::find()?;
        let package = Package::locate(&toolchain, &self.dir)?;
        // A folder of its own has a lock of its own: the cargo that runs a build script keeps holding its.
        let target_dir = target_dir.unwrap_or(&package.target_dir).join("wavelock");
        Ok(Job {
            kernels: self,
            debugging: self.debugging.or_environment()?,
            toolchain,
            package,
            target_dir,
        })
    }
}

/// What all targets of one kernel crate share.
pub(crate) struct Job<'a> {
    kernels: &'a Kernels,
    pub(crate) debugging: Debugging,
    pub(crate) toolchain: Toolchain,
    pub(crate) package: Package,
    target_dir: PathBuf,
}

pub(crate) struct Built {
    pub(crate) code: PathBuf,
    pub(crate) inputs: Inputs,
    pub(crate) warnings: Vec<String>,
}

impl Job<'_> {
    pub(crate) fn build(&self, target: &Target, debugging: Debugging) -> Result<Built> {
        let flags = self.flags(target, debugging)?;
        let action = format!("compile `{}` for {target}", self.package.name);

        // Cargo's own lock ends too soon: the next target would overwrite the list of inputs.
        let lock = files::lock(&self.target_dir.join("cargo"))?;
        let report = Report::of(
            self.cargo("cargo", "rustc", target, &flags)
                .arg("--crate-type=rlib"),
            action.clone(),
        )?;
        let ours = report
            .artifacts
            .iter()
            .filter(|artifact| artifact.manifest_path == self.package.manifest);
        // The rlib that cargo names is a link that all targets share. This target's lies beside the metadata.
        let (shared, rmeta) = (ours
            .filter_map(|artifact| artifact.file("rlib").zip(artifact.file("rmeta")))
            .next_back())
        .ok_or(Error::Tool {
            action,
            output: "cargo reported no library".into(),
        })?;
        let inputs = Inputs::of(
            &self.package,
            &report,
            &shared.with_extension("d"),
            &self.target_dir,
        )?;
        let rlib = rmeta.with_extension("rlib");
        let library = Library {
            name: &self.package.name,
            built_at: files::modified(&rlib)?,
            rlib,
            report: &report,
        };
        drop(lock);

        let code = library.link(&self.toolchain, target, &flags, &self.target_dir)?;
        Ok(Built {
            code,
            inputs,
            warnings: report.diagnostics,
        })
    }

    fn flags(&self, target: &Target, debugging: Debugging) -> Result<Vec<String>> {
        self.toolchain.check(target)?;
        let sysroot = sysroot::ensure(&self.toolchain, target, &self.target_dir)?;
        let mut flags = flags::kernel(target, &sysroot);
        flags.extend(debugging.flags());
        Ok(flags)
    }

    fn cargo(&self, program: &str, subcommand: &str, target: &Target, flags: &[String]) -> Command {
        let mut cargo = self.toolchain.command(program);
        cargo
            .arg(subcommand)
            .args(["--features", &self.kernels.features.join(",")]);
        cargo.args((!self.kernels.default_features).then_some("--no-default-features"));
        cargo::configure(
            &mut cargo,
            &self.package.manifest,
            target,
            flags,
            &self.target_dir,
        );
        cargo
    }
}
