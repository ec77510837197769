//! Compiling kernels into `target/gpu/`, and getting a compiler that can.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{self, Command};

use anyhow::{Context, Result};
use wavelock_build::{Error, Kernels, Target, Toolchain};

use crate::shell;

/// Builds `target/gpu/TARGET/CRATE.hsaco`, or `.ptx`, and returns its path.
pub(crate) fn build(kernels: &Kernels, target: &Target) -> Result<PathBuf> {
    toolchain()?.check(target)?;
    eprintln!("{:>12} kernels for {target}", "Building");
    let built = kernels.build(target)?;

    let dir = shell::root().join("target/gpu").join(target.to_string());
    let path = dir.join(built.file_name().unwrap_or_default());
    // An unchanged file keeps its date, so that what embeds it is not rebuilt; a changed one is never half there.
    if fs::read(&path).ok() != Some(fs::read(&built)?) {
        let partial = path.with_extension(process::id().to_string());
        (fs::create_dir_all(&dir)
            .and_then(|()| fs::copy(&built, &partial))
            .and_then(|_| fs::rename(&partial, &path)))
        .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(path)
}

/// Builds for several targets side by side.
pub(crate) fn build_all(kernels: &Kernels, targets: &[Target]) -> Result<Vec<PathBuf>> {
    let toolchain = toolchain()?;
    targets
        .iter()
        .try_for_each(|target| toolchain.check(target))?;
    shell::in_parallel(targets, |target| build(kernels, target))
}

/// The compiler for device code. If there is none, and micromamba is here, installs conda-forge's.
pub(crate) fn toolchain() -> Result<Toolchain> {
    match (Toolchain::find(), Toolchain::cache_dir()) {
        (Err(Error::NoToolchain { .. }), Some(dir)) if can_install() => install(dir),
        (found, _) => Ok(found?),
    }
}

pub(crate) fn can_install() -> bool {
    shell::works("micromamba", &["--version"])
}

fn install(dir: PathBuf) -> Result<Toolchain> {
    let lock = (fs::create_dir_all(&dir)
        .and_then(|()| File::create(dir.with_added_extension("lock"))))
    .with_context(|| {
        format!(
            "cannot write to {}; set XDG_CACHE_HOME to a folder of yours",
            dir.display()
        )
    })?;
    lock.lock()?;
    // Another xtask may have installed it while this one waited.
    if let Ok(toolchain) = Toolchain::find() {
        return Ok(toolchain);
    }
    eprintln!(
        "{:>12} conda-forge's Rust 1.96.0 into {}: no toolchain here can compile GPU code",
        "Installing",
        dir.display()
    );
    // micromamba refuses what an interrupted run leaves behind.
    fs::remove_dir_all(&dir).or_else(|error| if dir.exists() { Err(error) } else { Ok(()) })?;
    let mut micromamba = Command::new("micromamba");
    micromamba
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(&dir);
    shell::run(micromamba.args(["rust=1.96.0", "rust-src=1.96.0"]))
        .context("no toolchain for GPU code; `rustup toolchain install nightly --component rust-src` also gives one")?;
    Ok(Toolchain::find()?)
}
