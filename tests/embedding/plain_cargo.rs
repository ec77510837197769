//! The device crate in someone else's build, with the flags that `docs/embedding.md` gives.

use std::fs;
use std::process::Command;

use wavelock_build::Toolchain;

use crate::page;
use crate::project::{Expect, Project, checkout};

const KERNEL: &str = "#![no_std]
#![feature(abi_gpu_kernel)]

#[wavelock::kernel]
pub fn count(total: &wavelock::Mutex<u64>) {
    total.with(|total| *total += 1);
}
";

pub(crate) fn cargo_build(project: &Project) -> Command {
    let bin = Toolchain::find().unwrap().sysroot().join("bin");
    let mut cargo = Command::new(bin.join("cargo"));
    cargo
        .args(["build", "--release"])
        .current_dir(project.path(""));
    cargo
        .env("RUSTC", bin.join("rustc"))
        .env("RUSTC_BOOTSTRAP", "1")
        .env_remove("RUSTFLAGS");
    cargo.env("CARGO_TARGET_DIR", project.path("target"));
    cargo
}

#[test]
fn the_documented_flags_build_a_kernel_and_a_missing_one_stops_the_build() {
    let project = Project::new();
    let device = checkout().join("device");
    project.write("Cargo.toml", format!("[package]\nname = 'alone'\nedition = '2024'\n[lib]\ncrate-type = ['cdylib']\n[dependencies]\nwavelock.path = {device:?}"));
    project.write("src/lib.rs", KERNEL);
    let (flags, target) = (page::block_with("rustflags"), page::block_with("[build]"));
    project.write(".cargo/config.toml", [flags, target].concat());
    project.lock_like_checkout();

    cargo_build(&project).succeeds();
    let code = fs::read(project.path("target/amdgcn-amd-amdhsa/release/alone.elf")).unwrap();
    assert!(code.windows(8).any(|name| name == b"count.kd"));

    // The check comes before `core` is needed, and each set of flags would compile `core` again.
    let config = [flags, &target[target.find("[build]").unwrap()..]].concat();
    let required: Vec<_> = config
        .lines()
        .filter(|line| line.ends_with("# required"))
        .collect();
    assert_eq!(required.len(), 5);
    for line in required {
        project.write(".cargo/config.toml", config.replace(line, ""));
        let flag = line.split('"').nth(1).unwrap().replace("gfx942", "gfxNNN");
        cargo_build(&project).fails().says(&format!("add `{flag}`"));
    }
}
