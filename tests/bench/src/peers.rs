//! Compiling the C++ peers, and keeping the result for the next run.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::ErrorKind,
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use wavelock_host::Module;
use wavelock_suite::Rig;

/// They travel inside the program, which may be the only file on its machine. The first is the root.
const SOURCES: [(&str, &str); 9] = [
    ("locks.cu", include_str!("../peers/locks.cu")),
    ("collections.h", include_str!("../peers/collections.h")),
    ("cub.h", include_str!("../peers/cub.h")),
    ("cuco.h", include_str!("../peers/cuco.h")),
    ("experts.h", include_str!("../peers/experts.h")),
    ("libcudacxx.h", include_str!("../peers/libcudacxx.h")),
    ("platform.h", include_str!("../peers/platform.h")),
    ("ticket.h", include_str!("../peers/ticket.h")),
    ("work.h", include_str!("../peers/work.h")),
];

/// Loads the peers, and compiles them first if no earlier run has.
pub(crate) fn load(rig: &Rig) -> Result<Module> {
    let target = &rig.device.info().target;
    let path = cache_path(target)?;
    if let Ok(module) = rig.device.load_file(&path) {
        return Ok(module);
    }
    let code = compile(target)?;
    // In a read-only folder, the next run just compiles them again.
    let _ = fs::write(path, &code);
    Ok(rig.device.load(&code)?)
}

/// Compiles the peers into the cache, and returns their path there.
pub(crate) fn prepare(target: &str) -> Result<PathBuf> {
    let path = cache_path(target)?;
    fs::write(&path, compile(target)?)
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// A file beside the program, so that the two travel together.
fn cache_path(target: &str) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (SOURCES, flags(target)).hash(&mut hasher);
    Ok(env::current_exe()?.with_file_name(format!("peers-{:016x}", hasher.finish())))
}

fn is_nvidia(target: &str) -> bool {
    target.starts_with("sm_")
}

fn compile(target: &str) -> Result<Vec<u8>> {
    // To look for on the `PATH`, best first.
    let compilers: &[&str] = match is_nvidia(target) {
        true => &["nvcc"],
        false => &["amdclang++", "hipcc", "clang"],
    };
    let folder = tempfile::tempdir()?;
    for (name, text) in SOURCES {
        fs::write(folder.path().join(name), text)?;
    }
    for compiler in compilers {
        let mut command = Command::new(compiler);
        command.current_dir(&folder).args(flags(target)).args([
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
        return Ok(fs::read(folder.path().join("peers"))?);
    }
    bail!("none of {} is on the PATH", compilers.join(", "))
}

fn flags(target: &str) -> Vec<String> {
    if is_nvidia(target) {
        return vec![
            "-cubin".into(),
            "--extended-lambda".into(),
            format!("-arch={target}"),
        ];
    }
    let fixed = "-xhip --offload-device-only --no-gpu-bundle-output -nogpulib -nogpuinc \
                 -mcode-object-version=5 -mllvm -amdgpu-scalarize-global-loads=false";
    let mut flags: Vec<String> = fixed.split_whitespace().map(String::from).collect();
    flags.push(format!("--offload-arch={target}"));
    flags
}
