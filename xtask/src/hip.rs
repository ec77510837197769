//! Finding ROCm.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// How to get ROCm, as the end of a sentence.
pub(crate) const INSTALL: &str =
    "install ROCm's HIP runtime, and set ROCM_PATH if it is not in /opt/rocm";

/// An installation of the HIP runtime.
pub(crate) struct Rocm {
    root: PathBuf,
}

impl Rocm {
    pub(crate) fn find() -> Option<Self> {
        let root = env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
        root.join("lib/libamdhip64.so")
            .exists()
            .then_some(Self { root })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Lets a cargo that builds with the feature `hip`, or the program it built, find this installation.
    pub(crate) fn configure(&self, command: &mut Command) {
        command
            .env("ROCM_PATH", &self.root)
            .env("LD_LIBRARY_PATH", self.root.join("lib"));
    }
}
