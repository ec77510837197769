//! The steps that read the code and run none of it.

use anyhow::Result;
use wavelock_build::Kernels;

use super::outcome::Outcome;
use crate::rocm::Rocm;
use crate::shell::{self, cargo, packages_under, root};
use crate::stable;

pub(super) fn fmt() -> Result<Outcome> {
    // Not `--all`, which would go through the library again for each project that depends on it.
    let packages = packages_under(root())?;
    shell::in_parallel(&packages, |package| {
        shell::run_quietly(cargo("fmt --check").current_dir(package))
    })?;
    Ok(Outcome::Passed)
}

pub(super) fn clippy() -> Result<Outcome> {
    let clippy = |features| {
        cargo(&format!(
            "clippy --quiet --keep-going --workspace --all-targets {features} -- -D warnings"
        ))
    };
    shell::run(&mut clippy("--features=default"))?;
    let Some(rocm) = Rocm::find() else {
        shell::run(&mut clippy("--features=cuda"))?;
        return Ok(Outcome::Skipped(
            "the feature `hip` needs ROCm; all else is clean".into(),
        ));
    };
    let mut with_all = clippy("--all-features");
    rocm.configure(&mut with_all);
    shell::run(&mut with_all)?;
    Ok(Outcome::Passed)
}

pub(super) fn clippy_gpu() -> Result<Outcome> {
    let mut crates = vec![root().join("device")];
    crates.extend(
        packages_under(root())?
            .into_iter()
            .filter(|dir| dir.ends_with("kernels")),
    );
    shell::in_parallel(&["gfx942", "sm_90"], |target| {
        for dir in &crates {
            let mut clippy = Kernels::new(dir).clippy(&target.parse()?)?;
            shell::run_quietly(clippy.args(["--", "-D", "warnings"]))?;
        }
        Ok(())
    })?;
    Ok(Outcome::Passed)
}

pub(super) fn doc() -> Result<Outcome> {
    shell::run(
        cargo("doc --quiet --workspace --lib --no-deps").env("RUSTDOCFLAGS", "-D warnings"),
    )?;
    Ok(Outcome::Passed)
}

pub(super) fn stable() -> Result<Outcome> {
    if !stable::is_installed() {
        return Ok(Outcome::without_stable());
    }
    // Unless another toolchain runs us, the dependencies there have been checked for clippy.
    let mut check = stable::cargo("check --quiet --workspace");
    shell::run(check.env("CARGO_TARGET_DIR", shell::target_dir()))?;
    Ok(Outcome::Passed)
}
