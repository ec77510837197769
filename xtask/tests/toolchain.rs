//! Which toolchain `cargo xtask` takes or installs, on machines that have only the scripts in `mocks/`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

const MOCKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mocks");
const OF_RUSTUP: &str = "toolchains/1.96.0";
const IN_CACHE: &str = ".cache/wavelock/rust-1.96.0";
const SOURCE: &str = "lib/rustlib/src/rust/library/core/src/cell.rs";
const INSTALL: &str = "rustup toolchain install 1.96.0 --profile minimal --no-self-update \
                       --component rust-src --component clippy --component llvm-tools";
const CREATE: &str = "micromamba rust=1.96.0 rust-src=1.96.0";

/// A home folder, whose `bin` is the whole of the `PATH`.
struct Machine(TempDir);

impl Machine {
    fn with(installers: &[&str]) -> Self {
        let machine = Self(TempDir::with_prefix("a user's home ").unwrap());
        fs::create_dir(machine.path("bin")).unwrap();
        for name in installers {
            symlink(format!("{MOCKS}/{name}"), machine.path("bin").join(name)).unwrap();
        }
        machine
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn and_toolchain(self, sysroot: &str, version: &str) -> Self {
        let mut make = self.command(&format!("{MOCKS}/make-toolchain"));
        make.arg(self.path(sysroot)).arg(version);
        assert!(make.status().unwrap().success());
        self
    }

    fn and_nightly(self) -> Self {
        self.and_toolchain("toolchains/nightly", "1.101.0-nightly")
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("MOCKS", MOCKS);
        command.env("HOME", self.0.path());
        command.env("PATH", self.path("bin"));
        command.env("RUSTC", self.path("active/bin/rustc"));
        command
    }

    fn xtask(&self, task: &str) -> Command {
        let mut xtask = self.command(env!("CARGO_BIN_EXE_xtask"));
        xtask.args(task.split(' '));
        xtask
    }

    /// A mock compiler knows no processor, so a build ends by naming the release that it took.
    #[track_caller]
    fn builds_with(&self, version: &str) -> String {
        let expected = format!("Rust {version} knows no such processor");
        says(&mut self.xtask("build --gfx gfx942"), &expected)
    }

    /// What the installers have been asked to do.
    fn log(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        log.lines().map(String::from).collect()
    }
}

#[track_caller]
fn says(command: &mut Command, expected: &str) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(text.contains(expected), "expected `{expected}` in:\n{text}");
    text
}

#[test]
fn rustup_installs_the_tested_release_once_even_beside_a_nightly() {
    let machine = Machine::with(&["rustup"]).and_nightly();
    machine.builds_with("1.96.0");
    machine.builds_with("1.96.0");
    assert_eq!(machine.log(), [INSTALL]);
}

#[test]
fn micromamba_is_preferred_to_rustup() {
    let machine = Machine::with(&["rustup", "micromamba"]);
    machine.builds_with("1.96.0");
    assert_eq!(machine.log(), [CREATE]);
}

#[test]
fn the_tested_release_wins_wherever_it_is() {
    for sysroot in [OF_RUSTUP, IN_CACHE] {
        let machine = Machine::with(&["rustup", "micromamba"])
            .and_nightly()
            .and_toolchain("active", "1.99.0")
            .and_toolchain(sysroot, "1.96.0");
        machine.builds_with("1.96.0");
        assert_eq!(machine.log(), [""; 0]);
    }
}

#[test]
fn a_toolchain_that_has_lost_a_file_is_installed_again() {
    for file in [SOURCE, "bin/rustc", "bin/cargo"] {
        let conda = Machine::with(&["micromamba"]).and_toolchain(IN_CACHE, "1.96.0");
        fs::remove_file(conda.path(IN_CACHE).join(file)).unwrap();
        conda.builds_with("1.96.0");
        assert_eq!(conda.log(), [CREATE]);

        let rustup = Machine::with(&["rustup"]).and_toolchain(OF_RUSTUP, "1.96.0");
        fs::remove_file(rustup.path(OF_RUSTUP).join(file)).unwrap();
        rustup.builds_with("1.96.0");
        let uninstall = "rustup toolchain uninstall 1.96.0";
        assert_eq!(rustup.log(), [INSTALL, uninstall, INSTALL]);
    }
}

#[test]
fn offline_another_toolchain_serves_and_without_one_the_fix_is_named() {
    let machine = Machine::with(&["rustup"]).and_toolchain("active", "1.95.0");
    fs::write(machine.path("offline"), "").unwrap();
    let message = says(&mut machine.xtask("build"), "is Rust 1.95.0, too old");
    assert!(message.contains("rustup toolchain install 1.96.0 --component rust-src"));

    let message = machine.and_nightly().builds_with("1.101.0-nightly");
    assert!(message.contains("warning: cannot install Rust 1.96.0"));
}

#[test]
fn nothing_is_installed_for_a_named_toolchain_or_by_the_doctor() {
    let machine = Machine::with(&["rustup"]).and_nightly();
    let mut build = machine.xtask("build");
    build.env("WAVELOCK_TOOLCHAIN", machine.path("toolchains/nightly"));
    says(&mut build, "Rust 1.101.0-nightly knows");

    let report = says(&mut machine.xtask("doctor"), "untested");
    assert!(report.contains("installs Rust 1.96.0 with rustup"));
    assert_eq!(machine.log(), [""; 0]);
}
