//! The steps that are a run of `cargo test`.

use std::fs;

use anyhow::Result;

use super::outcome::Outcome;
use crate::shell::{self, cargo};
use crate::toolchain;

pub(super) fn unit() -> Result<Outcome> {
    let mut tests = cargo(
        "test --quiet --workspace --exclude check-tests --exclude codegen-tests --exclude embedding-tests --no-fail-fast",
    );
    shell::run(tests.env("RUSTDOC", shell::root().join("xtask/rustdoc")))?;
    Ok(Outcome::Passed)
}

pub(super) fn codegen() -> Result<Outcome> {
    let hosts = fs::read_dir(toolchain::get()?.sysroot().join("lib/rustlib"))?;
    if !hosts
        .flatten()
        .any(|host| host.path().join("bin/llvm-objdump").exists())
    {
        return Ok(Outcome::Skipped(
            "llvm-objdump is missing; `rustup component add llvm-tools` adds it".into(),
        ));
    }
    shell::run(&mut cargo("test --quiet --package codegen-tests"))?;
    Ok(Outcome::Passed)
}

pub(super) fn loom() -> Result<Outcome> {
    // Models of private steps are unit tests, in modules of that name.
    for tests in ["--test loom", "--lib models::"] {
        let mut models = cargo(&format!("test --quiet --package wavelock {tests}"));
        shell::run(models.env("RUSTFLAGS", "--cfg loom"))?;
    }
    Ok(Outcome::Passed)
}
