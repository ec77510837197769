//! Finding ROCm.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use wavelock_build::Toolchain;

/// How to get ROCm, as the end of a sentence.
pub(crate) const INSTALL: &str =
    "install ROCm's HIP runtime and headers, and set ROCM_PATH if they are not in /opt/rocm";

/// An installation of the HIP runtime.
pub(crate) struct Rocm {
    root: PathBuf,
}

impl Rocm {
    /// Looks where `hip-runtime-sys` does, then for a distribution's packages and `.ci/install-hip`'s.
    pub(crate) fn find() -> Option<Self> {
        let cached = Toolchain::cache_dir().map(|dir| dir.with_file_name("hip"));
        let root = wavelock_gfx::rocm_root([PathBuf::from("/usr")].into_iter().chain(cached))?;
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
