//! The steps that use wavelock as another project does, on stable Rust.

use std::process::Command;

use anyhow::Result;

use super::outcome::Outcome;
use crate::shell::{self, cargo, packages_under, root};
use crate::stable;

pub(super) fn examples() -> Result<Outcome> {
    if !stable::is_installed() {
        return Ok(Outcome::without_stable());
    }
    let examples = root().join("examples");
    let mut projects = packages_under(&examples)?;
    projects.retain(|dir| dir.parent() == Some(&examples));
    for project in projects {
        eprintln!("{:>12} {}", "Checking", project.display());
        // On the simulator, whatever GPU this machine has.
        let settings = [("WAVELOCK_BACKEND", "sim"), ("WAVELOCK_GFX", "gfx942")];
        let run =
            |cargo: &mut Command| shell::run_quietly(cargo.current_dir(&project).envs(settings));
        let input = project.ends_with("word-count").then_some("src/main.rs");
        if project.join("src/main.rs").exists() {
            run(stable::cargo("run --").args(input))?;
        }
        run(&mut stable::cargo("test"))?;
        run(&mut stable::cargo(
            "clippy --workspace --all-targets -- -D warnings",
        ))?;
    }
    Ok(Outcome::Passed)
}

pub(super) fn embedding() -> Result<Outcome> {
    if !stable::is_installed() {
        return Ok(Outcome::without_stable());
    }
    // With the packages of the `unit` step, the simulator gets the same features, and is compiled once.
    shell::run(&mut cargo(
        "test --quiet --workspace --exclude codegen-tests --test embedding",
    ))?;
    Ok(Outcome::Passed)
}
