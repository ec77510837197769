//! Finding ROCm, and testing the HIP back end without an AMD GPU.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use wavelock_build::{Target, Toolchain};

use crate::backend::{Backend, Device};
use crate::runner::{self, SUITE};
use crate::test::Outcome;
use crate::{kernels, shell};

/// How to get ROCm, as the end of a sentence.
pub(crate) const INSTALL: &str =
    "install ROCm's HIP runtime and headers, and set ROCM_PATH if they are not in /opt/rocm";

/// An installation of the HIP runtime.
pub(crate) struct Rocm {
    root: PathBuf,
}

impl Rocm {
    /// Looks where the user says, then for AMD's packages, a distribution's, and `.ci/install-hip`'s.
    pub(crate) fn find() -> Option<Self> {
        let named = ["HIP_PATH", "ROCM_PATH"].map(|name| env::var_os(name).map(PathBuf::from));
        let usual = ["/opt/rocm", "/usr"].map(|root| Some(root.into()));
        let cached = Toolchain::cache_dir().map(|dir| dir.with_file_name("hip"));
        let mut roots = named.into_iter().chain(usual).chain([cached]).flatten();
        // The file by which `hip-runtime-sys` tells an installation.
        let root = roots.find(|root| root.join("include/hip/hip_runtime_api.h").is_file())?;
        Some(Self { root })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Lets a cargo that builds with the feature `hip`, or the program it built, find this installation.
    pub(crate) fn configure(&self, command: &mut Command) {
        let mut libraries = self.root.join("lib").into_os_string();
        if let Some(others) = env::var_os("LD_LIBRARY_PATH").filter(|paths| !paths.is_empty()) {
            libraries.extend([":".into(), others]);
        }
        command
            .env("HIP_PATH", &self.root)
            .env("LD_LIBRARY_PATH", libraries);
    }
}

/// Links the host's tests and the suite against the real runtime, and runs them with the stand-in
/// in front of it.
pub(crate) fn test() -> Result<Outcome> {
    let Some(rocm) = Rocm::find() else {
        return Ok(Outcome::Skipped(
            "ROCm was not found; `.ci/install-hip` installs enough of it".into(),
        ));
    };
    shell::run(&mut shell::cargo("build --quiet --package hip-stand-in"))?;
    let stand_in = shell::target_dir().join("debug/libhip_stand_in.so");
    let host_tests = |name: &str| {
        let mut cargo =
            shell::cargo("test --quiet --package host-tests --features hip,cuda --test");
        rocm.configure(cargo.arg(name));
        cargo
    };
    shell::run(host_tests("hip").args(["--test", "cuda"]))?;
    shell::run(
        host_tests("any_backend")
            // The stand-in runs one batch of kernels at a time.
            .args(["--", "--test-threads=1"])
            .env("LD_PRELOAD", &stand_in)
            .env("WAVELOCK_BACKEND", "hip"),
    )?;

    let program = SUITE.compile(Backend::Hip, &[])?;
    shell::in_parallel(&["gfx942", "gfx1100"], |gfx| {
        let target: Target = gfx.parse()?;
        let code = kernels::build(&SUITE.kernels(), &target)?;
        let backend = Backend::Hip;
        let mut suite = runner::command(&program, &Device { backend, target }, &code);
        shell::run_quietly(
            suite
                .env("LD_PRELOAD", &stand_in)
                .env("HIP_STAND_IN_GFX", gfx),
        )
    })?;
    Ok(Outcome::Passed)
}
