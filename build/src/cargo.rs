//! Running the device toolchain's cargo, and reading what it reports.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::error::{At, Result};
use crate::toolchain::output_of;
use crate::{Error, Target, Toolchain};

/// Where a library crate stands in its workspace.
pub(crate) struct Package {
    pub(crate) manifest: PathBuf,
    /// The name by which Rust code refers to it.
    pub(crate) name: String,
    pub(crate) workspace: PathBuf,
    pub(crate) target_dir: PathBuf,
}

impl Package {
    pub(crate) fn locate(toolchain: &Toolchain, dir: &Path) -> Result<Self> {
        let no_crate = || Error::NoCrate {
            dir: dir.to_owned(),
        };
        let manifest = dir
            .canonicalize()
            .map_err(|_| no_crate())?
            .join("Cargo.toml");
        if !manifest.is_file() {
            return Err(no_crate());
        }
        let mut cargo = toolchain.command("cargo");
        cargo
            .args([
                "metadata",
                "--format-version=1",
                "--no-deps",
                "--manifest-path",
            ])
            .arg(&manifest);
        cargo.envs(std::env::var_os("CARGO_TARGET_DIR").map(|dir| ("CARGO_TARGET_DIR", dir)));
        let action = format!("read {}", manifest.display());
        let metadata: Metadata =
            serde_json::from_str(&output_of(&mut cargo, &action)?).map_err(|error| {
                Error::Tool {
                    action,
                    output: error.to_string(),
                }
            })?;

        let member = metadata
            .packages
            .into_iter()
            .find(|member| member.manifest_path == manifest);
        let library = member.and_then(|member| member.targets.into_iter().find(Unit::is_library));
        Ok(Self {
            name: library.ok_or_else(no_crate)?.name,
            manifest,
            workspace: metadata.workspace_root,
            target_dir: metadata.target_directory,
        })
    }
}

/// Points a cargo subcommand at the library in `manifest`, compiled for `target` into `target_dir`.
pub(crate) fn configure(
    cargo: &mut Command,
    manifest: &Path,
    target: &Target,
    flags: &[String],
    target_dir: &Path,
) {
    cargo
        .args([
            "--lib",
            "--release",
            "--target",
            target.triple(),
            "--manifest-path",
        ])
        .arg(manifest)
        // Cargo looks for its configuration files from here.
        .current_dir(manifest.parent().unwrap_or(manifest))
        // These follow the flags of the user's profile, and so override them.
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_INCREMENTAL", "0")
        // Both, or a configured `build-dir` would have us wait for the lock of the cargo that waits for us.
        .env("CARGO_TARGET_DIR", target_dir)
        .env("CARGO_BUILD_BUILD_DIR", target_dir);
}

/// What one run of cargo built, or found fresh.
#[derive(Default)]
pub(crate) struct Report {
    pub(crate) artifacts: Vec<Artifact>,
    /// Where build scripts left native libraries, as arguments of `-L`.
    pub(crate) native_paths: Vec<String>,
    /// The compiler's messages, as it would print them.
    pub(crate) diagnostics: Vec<String>,
}

impl Report {
    /// Runs a cargo that was asked to `action`.
    pub(crate) fn of(cargo: &mut Command, action: String) -> Result<Self> {
        let output = cargo
            .args(["--quiet", "--message-format=json"])
            .output()
            .at(cargo.get_program())?;
        let mut report = Self::default();
        // A procedural macro may print lines of its own.
        for event in String::from_utf8_lossy(&output.stdout)
            .lines()
            .flat_map(serde_json::from_str)
        {
            match event {
                Event::CompilerArtifact(artifact) => report.artifacts.push(artifact),
                Event::BuildScriptExecuted { linked_paths } => {
                    report.native_paths.extend(linked_paths)
                }
                Event::CompilerMessage { message } if message.concerns_user() => {
                    report.diagnostics.push(message.rendered)
                }
                Event::CompilerMessage { .. } => {}
            }
        }
        if !output.status.success() {
            let output = report.diagnostics.concat() + &String::from_utf8_lossy(&output.stderr);
            return Err(Error::Tool { action, output });
        }
        Ok(report)
    }
}

#[derive(Deserialize)]
pub(crate) struct Artifact {
    pub(crate) manifest_path: PathBuf,
    pub(crate) filenames: Vec<PathBuf>,
}

impl Artifact {
    pub(crate) fn file(&self, extension: &str) -> Option<&Path> {
        self.filenames
            .iter()
            .map(PathBuf::as_path)
            .find(|file| file.extension().is_some_and(|its| its == extension))
    }
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Event {
    CompilerArtifact(Artifact),
    CompilerMessage { message: Diagnostic },
    BuildScriptExecuted { linked_paths: Vec<String> },
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    message: String,
    rendered: String,
}

impl Diagnostic {
    /// rustc warns in every crate that the target features which we pass are unstable.
    fn concerns_user(&self) -> bool {
        self.level != "warning" || !self.message.contains("`-Ctarget-feature`")
    }
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Member>,
    workspace_root: PathBuf,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Member {
    manifest_path: PathBuf,
    targets: Vec<Unit>,
}

#[derive(Deserialize)]
struct Unit {
    name: String,
    kind: Vec<String>,
}

impl Unit {
    fn is_library(&self) -> bool {
        self.kind.iter().any(|kind| kind.ends_with("lib"))
    }
}
