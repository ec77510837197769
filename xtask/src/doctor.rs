//! What this machine has, and how to get what it lacks.

use std::env;
use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use wavelock_build::{Target, Toolchain};

use crate::backend::{self, Choice};
use crate::rocm::{self, Rocm};
use crate::toolchain::Installer;
use crate::{shell, stable};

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
            stable::is_installed(),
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
    let found = Toolchain::find();
    let mut lines = Vec::new();
    match &found {
        Ok(toolchain) => {
            let (version, sysroot) = (toolchain.version(), toolchain.sysroot().display());
            lines.push(format!("Rust {version} in {sysroot}"));
            if !toolchain.is_tested() {
                lines.push(format!(
                    "untested: only Rust {} is tested",
                    Toolchain::TESTED
                ));
            }
            if let Err(error) = gpus.iter().try_for_each(|gpu| toolchain.check(gpu)) {
                lines.push(error.to_string());
                lines.push("fix: set WAVELOCK_TOOLCHAIN to the sysroot of a newer Rust".into());
            }
        }
        Err(error) => lines.push(error.to_string()),
    }
    if let Some(installer) = Installer::needed_for(found.as_ref().ok()) {
        let (version, program) = (Toolchain::TESTED, installer.program());
        lines.push(format!(
            "fix: `cargo xtask build` installs Rust {version} with {program}"
        ));
    }
    lines.join("\n")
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
        None => format!("not found; {consequence}\nfix: {}", rocm::INSTALL),
    }
}

fn amd_gpus(gpus: &[Target]) -> String {
    let is_wsl = Path::new("/dev/dxg").exists();
    let mut lines = vec![match gpus {
        [] if is_wsl => "none that HIP opens; under WSL2 that takes ROCm for WSL".into(),
        [] => "none visible; if there is one, load its driver with `sudo modprobe amdgpu`".into(),
        _ => Vec::from_iter(gpus.iter().map(Target::to_string)).join(", "),
    }];
    for name in wavelock_gfx::VARIABLES {
        lines.extend(env::var_os(name).map(|value| format!("with {name}={}", value.display())));
    }
    if !gpus.is_empty()
        && !is_wsl
        && let Err(error) = File::options().read(true).write(true).open("/dev/kfd")
    {
        lines.push(format!(
            "/dev/kfd cannot be opened: {error}\n\
             fix: `sudo usermod -aG render,video $USER`, then log in again\n\
             fix, in a container: `--device /dev/kfd --device /dev/dri`"
        ));
    }
    lines.join("\n")
}

fn topic(name: &str, text: impl Display) -> String {
    format!(
        "{name:<13}{}\n",
        text.to_string().replace('\n', &format!("\n{:13}", ""))
    )
}
