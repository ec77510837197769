//! A copy of the device crate and the suite's kernels, to be damaged.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wavelock_build::{Kernels, Target};

use super::site::Site;
use crate::shell::{self, root};

const KERNELS: &str = "tests/suite/kernels";

/// A workspace under `target/mutants`. It is reused, so that cargo compiles only what changed.
pub(super) struct Scratch(PathBuf);

impl Scratch {
    pub(super) fn new(number: usize) -> Self {
        Self(shell::target_dir().join("mutants").join(number.to_string()))
    }

    /// Builds one `module` of the kernels on a device crate that lacks the ordering at `site`.
    pub(super) fn build(&self, site: &Site, module: &str, target: &Target) -> Result<PathBuf> {
        self.copy(site, module)?;
        Ok(Kernels::new(self.0.join(KERNELS)).build(target)?)
    }

    /// Whether the loom model `name` fails on a device crate that lacks the ordering at `site`.
    pub(super) fn model_fails(&self, site: &Site, name: &str) -> Result<bool> {
        self.copy(site, "")?;
        let mut cargo = shell::cargo("test --package wavelock --lib --test loom");
        // A folder of its own: with the workspace's, this copy's tests would replace the real ones.
        cargo.env("CARGO_TARGET_DIR", self.0.join("target"));
        cargo.arg(name).env("RUSTFLAGS", "--cfg loom");
        let output = cargo.current_dir(&self.0).output()?;
        // A mutant that does not compile, or a name that fits nothing, proves nothing.
        ensure!(
            String::from_utf8_lossy(&output.stdout).contains("running 1 test"),
            "the model {name} did not run:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(!output.status.success())
    }

    fn copy(&self, site: &Site, module: &str) -> Result<()> {
        let mutated = Path::new("device/src").join(&site.file);
        let mut files = vec![PathBuf::from("Cargo.toml")];
        for package in ["device", "macros", KERNELS] {
            files.extend(files_under(Path::new(package))?);
        }
        for file in files {
            let text = match file == mutated {
                true => site.mutated.clone(),
                false => fs::read_to_string(root().join(&file))?,
            };
            self.write(&file, &adapt(&file, text, module)?)?;
        }
        // With the same versions and target folder, the copy shares the macros' dependencies.
        fs::copy(root().join("Cargo.lock"), self.0.join("Cargo.lock"))?;
        self.write(
            Path::new(".cargo/config.toml"),
            "build.target-dir = \"../..\"",
        )
    }

    /// Leaves a file that already holds `text` with its date.
    fn write(&self, file: &Path, text: &str) -> Result<()> {
        let path = self.0.join(file);
        if fs::read_to_string(&path).is_ok_and(|old| old == text) {
            return Ok(());
        }
        fs::create_dir_all(path.parent().unwrap_or(&self.0))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Cuts the workspace down to the kernels, and those to one module. Both leave code unused.
fn adapt(file: &Path, text: String, module: &str) -> Result<String> {
    if file == Path::new("Cargo.toml") {
        let members = text.split_once("members = [");
        let members = members.and_then(|(before, rest)| Some((before, rest.split_once(']')?.1)));
        let (before, after) = members.context("Cargo.toml lists no members")?;
        let lints = "[workspace.lints.rust]";
        let after = after.replace(lints, &format!("{lints}\nwarnings = \"allow\""));
        Ok(format!("{before}members = [{KERNELS:?}]{after}"))
    } else if file == Path::new(KERNELS).join("src/lib.rs") {
        let wanted = format!("pub mod {module};");
        let is_kept = |line: &&str| !line.starts_with("pub mod ") || *line == wanted;
        Ok(text.lines().filter(is_kept).collect::<Vec<_>>().join("\n"))
    } else {
        Ok(text)
    }
}

/// The files below a folder of the repository, as paths from its top.
pub(super) fn files_under(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(root().join(dir))? {
        let path = dir.join(entry?.file_name());
        if root().join(&path).is_dir() {
            files.extend(files_under(&path)?);
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
