//! What this machine has, and how to get what it lacks.

use std::fmt::Display;
use std::fs::File;

use wavelock_build::{Error, Target, Toolchain};

use crate::backend::{self, Choice};
use crate::hip::{self, Rocm};
use crate::{kernels, shell};

/// Installs and builds nothing.
pub(crate) fn report() -> String {
    let gpus = Target::present();
    let nvidia = if backend::has_nvidia_gpu() {
        "present; `cargo xtask run --backend cuda` uses it"
    } else {
        "none"
    };
    let backend = match Choice::default().for_suite() {
        Ok(device) => format!(
            "`cargo xtask run` will use {}, for {}",
            device.backend, device.target
        ),
        Err(error) => error.to_string(),
    };
    [
        topic("toolchain", toolchain(&gpus)),
        tool(
            "linker",
            shell::works("cc", &["--version"]),
            "install a C compiler, as with `sudo apt install gcc`",
        ),
        tool(
            "rustfmt",
            shell::works("cargo", &["fmt", "--version"]),
            "rustup component add rustfmt",
        ),
        tool(
            "clippy",
            shell::works("cargo", &["clippy", "--version"]),
            "rustup component add clippy",
        ),
        tool(
            "stable Rust",
            crate::test::has_stable(),
            "rustup toolchain install stable",
        ),
        topic("ROCm", rocm(&gpus)),
        topic("AMD GPU", amd_gpus(&gpus)),
        topic("NVIDIA GPU", nvidia),
        topic("back end", backend),
    ]
    .concat()
}

fn toolchain(gpus: &[Target]) -> String {
    match Toolchain::find() {
        Ok(toolchain) => {
            let found = format!(
                "Rust {} in {}",
                toolchain.version(),
                toolchain.sysroot().display()
            );
            match gpus.iter().try_for_each(|gpu| toolchain.check(gpu)) {
                Ok(()) => found,
                Err(error) => format!("{found}\n{error}\nfix: rustup update nightly"),
            }
        }
        Err(error @ Error::NoToolchain { .. }) if kernels::can_install() => {
            format!(
                "{error}\nor run `cargo xtask build`, which installs conda-forge's with micromamba"
            )
        }
        Err(error) => error.to_string(),
    }
}

fn tool(name: &str, is_present: bool, fix: &str) -> String {
    if is_present {
        topic(name, "present")
    } else {
        topic(
            name,
            format!("missing; `cargo xtask test` needs it\nfix: {fix}"),
        )
    }
}

fn rocm(gpus: &[Target]) -> String {
    let consequence = if gpus.is_empty() {
        "only AMD GPUs need it"
    } else {
        "the GPU cannot be used"
    };
    match Rocm::find() {
        Some(rocm) => rocm.root().display().to_string(),
        None => format!("not found; {consequence}\nfix: {}", hip::INSTALL),
    }
}

fn amd_gpus(gpus: &[Target]) -> String {
    if gpus.is_empty() {
        return "none; if there is one, load its driver with `sudo modprobe amdgpu`".into();
    }
    let names = gpus
        .iter()
        .map(Target::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    match File::options().read(true).write(true).open("/dev/kfd") {
        Ok(_) => names,
        Err(error) => format!(
            "{names}, but /dev/kfd cannot be opened: {error}\n\
             fix: `sudo usermod -aG render,video $USER`, then log in again\n\
             fix, in a container: `--device /dev/kfd --device /dev/dri`"
        ),
    }
}

fn topic(name: &str, text: impl Display) -> String {
    format!(
        "{name:<13}{}\n",
        text.to_string().replace('\n', &format!("\n{:13}", ""))
    )
}
