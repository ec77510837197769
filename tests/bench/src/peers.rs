//! Compiling the C++ peers, on the machine that runs them.

use std::{fs, io::ErrorKind, process::Command};

use anyhow::{Context, Result, bail, ensure};
use wavelock_host::{Backend, Module};
use wavelock_suite::Rig;

/// They travel inside the program, which may be the only file on its machine. The first is the root.
const SOURCES: [(&str, &str); 4] = [
    ("locks.cu", include_str!("../peers/locks.cu")),
    ("libcudacxx.h", include_str!("../peers/libcudacxx.h")),
    ("platform.h", include_str!("../peers/platform.h")),
    ("work.h", include_str!("../peers/work.h")),
];

/// The compilers to look for on the `PATH`, best first.
fn compilers(rig: &Rig) -> &'static [&'static str] {
    match rig.backend() {
        Backend::Cuda => &["nvcc"],
        _ => &["amdclang++", "hipcc", "clang"],
    }
}

/// Builds and loads the peers.
pub(crate) fn load(rig: &Rig) -> Result<Module> {
    let folder = tempfile::tempdir()?;
    for (name, text) in SOURCES {
        fs::write(folder.path().join(name), text)?;
    }
    for compiler in compilers(rig) {
        let mut command = Command::new(compiler);
        command.current_dir(&folder).args(flags(rig)).args([
            "-O3",
            "-std=c++17",
            "-o",
            "peers",
            SOURCES[0].0,
        ]);
        let output = match command.output() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            output => output.with_context(|| format!("cannot start {compiler}"))?,
        };
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{compiler} could not build the peers:\n{errors}"
        );
        return Ok(rig.device.load(&fs::read(folder.path().join("peers"))?)?);
    }
    bail!("none of {} is on the PATH", compilers(rig).join(", "))
}

fn flags(rig: &Rig) -> Vec<String> {
    let target = &rig.device.info().target;
    if rig.backend() == Backend::Cuda {
        return vec!["-cubin".into(), format!("-arch={target}")];
    }
    let fixed = "-xhip --offload-device-only --no-gpu-bundle-output -nogpulib -nogpuinc \
                 -mcode-object-version=5 -mllvm -amdgpu-scalarize-global-loads=false";
    let mut flags: Vec<String> = fixed.split_whitespace().map(String::from).collect();
    flags.push(format!("--offload-arch={target}"));
    flags
}
