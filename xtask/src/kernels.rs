//! Compiling kernels into `target/gpu/`.

use std::path::PathBuf;
use std::{fs, process};

use anyhow::{Context, Result};
use wavelock_build::{Kernels, Target};

use crate::{shell, toolchain};

/// Builds `target/gpu/TARGET/CRATE.hsaco`, or `.ptx`, and returns its path.
pub(crate) fn build(kernels: &Kernels, target: &Target) -> Result<PathBuf> {
    toolchain::get()?.check(target)?;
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
    let toolchain = toolchain::get()?;
    targets
        .iter()
        .try_for_each(|target| toolchain.check(target))?;
    shell::in_parallel(targets, |target| build(kernels, target))
}
