//! What this machine has, and how to get what it lacks.

use std::fmt::Display;
use std::fs::File;

use wavelock_build::{Error, Target, Toolchain};

use crate::backend::{self, Choice};
use crate::hip::{self, Rocm};
use crate::{kernels, shell};

/// Installs and builds nothing.
pub(crate) fn report() {
    let gpus = Target::present();
    toolchain(&gpus);
    tools();
    rocm(&gpus);
    amd_gpus(&gpus);
    line(
        "NVIDIA GPU",
        if backend::has_nvidia_gpu() {
            "present; `cargo xtask run --backend cuda` uses it"
        } else {
            "none"
        },
    );
    match Choice::default().for_suite() {
        Ok(device) => line(
            "back end",
            format!(
                "`cargo xtask run` will use {}, for {}",
                device.backend, device.target
            ),
        ),
        Err(error) => line("back end", error),
    }
}

fn toolchain(gpus: &[Target]) {
    match Toolchain::find() {
        Ok(toolchain) => {
            line(
                "toolchain",
                format!(
                    "Rust {} in {}",
                    toolchain.version(),
                    toolchain.sysroot().display()
                ),
            );
            for error in gpus.iter().filter_map(|gpu| toolchain.check(gpu).err()) {
                line("", error);
                fix("rustup update nightly");
            }
        }
        Err(error) => {
            line("toolchain", &error);
            if matches!(error, Error::NoToolchain { .. }) && kernels::can_install() {
                line(
                    "",
                    "or run `cargo xtask build`, which installs conda-forge's with micromamba",
                );
            }
        }
    }
}

fn tools() {
    let tools = [
        (
            "linker",
            shell::works("cc", &["--version"]),
            "install a C compiler, as with `sudo apt install gcc`",
        ),
        (
            "rustfmt",
            shell::works("cargo", &["fmt", "--version"]),
            "rustup component add rustfmt",
        ),
        (
            "clippy",
            shell::works("cargo", &["clippy", "--version"]),
            "rustup component add clippy",
        ),
        (
            "stable Rust",
            crate::test::has_stable(),
            "rustup toolchain install stable",
        ),
    ];
    for (name, is_present, remedy) in tools {
        line(
            name,
            if is_present {
                "present"
            } else {
                "missing; `cargo xtask test` needs it"
            },
        );
        if !is_present {
            fix(remedy);
        }
    }
}

fn rocm(gpus: &[Target]) {
    if let Some(rocm) = Rocm::find() {
        return line("ROCm", rocm.root().display());
    }
    line(
        "ROCm",
        if gpus.is_empty() {
            "not found; only AMD GPUs need it"
        } else {
            "not found, so the GPU cannot be used"
        },
    );
    fix(hip::INSTALL);
}

fn amd_gpus(gpus: &[Target]) {
    if gpus.is_empty() {
        return line(
            "AMD GPU",
            "none; if there is one, load its driver with `sudo modprobe amdgpu`",
        );
    }
    line(
        "AMD GPU",
        gpus.iter()
            .map(Target::to_string)
            .collect::<Vec<_>>()
            .join(", "),
    );
    if let Err(error) = File::options().read(true).write(true).open("/dev/kfd") {
        line("", format!("cannot open /dev/kfd: {error}"));
        fix(
            "`sudo usermod -aG render,video $USER`, then log in again; give a container `--device /dev/kfd --device /dev/dri`",
        );
    }
}

fn line(topic: &str, text: impl Display) {
    for (i, text) in text.to_string().lines().enumerate() {
        println!("{:<13}{text}", if i == 0 { topic } else { "" });
    }
}

fn fix(remedy: &str) {
    line("", format!("fix: {remedy}"));
}
