//! Stable Rust, which is what users' programs are built with.

use std::process::Command;

use crate::shell;

pub(crate) fn is_installed() -> bool {
    shell::works("rustup", &["run", "stable", "cargo", "--version"])
}

/// All projects on stable share a target folder, so the simulator is compiled once for them.
pub(crate) fn cargo(words: &str) -> Command {
    let mut cargo = Command::new("rustup");
    cargo
        .args(["run", "stable", "cargo"])
        .args(words.split(' '));
    cargo
        .current_dir(shell::root())
        .env("CARGO_TARGET_DIR", shell::target_dir().join("stable"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}
