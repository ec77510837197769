//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

/// [`Toolchain::TESTED`](crate::Toolchain::TESTED).
pub(crate) const TESTED_RUST: &str = "1.96.0";

/// Why kernels could not be built. Each message names the cause and, where there is one, the fix.
///
/// ```
/// use wavelock_build::{Error, Target};
///
/// assert!(matches!("x86".parse::<Target>(), Err(Error::Target { .. })));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No compiler for device code is installed.
    #[error(
        "no Rust toolchain here can compile GPU code; that takes Rust 1.96 or later with rust-src\n\
         {rejected}\
         Install the tested one with\n    rustup toolchain install {tested} --component rust-src\n\
         or\n    micromamba create -c conda-forge \
         -p \"${{XDG_CACHE_HOME:-$HOME/.cache}}/wavelock/rust-{tested}\" rust={tested} rust-src={tested}\n\
         or set WAVELOCK_TOOLCHAIN to the sysroot of one",
        tested = TESTED_RUST
    )]
    #[non_exhaustive]
    NoToolchain {
        /// One line for each toolchain that was tried, with what it lacks.
        rejected: String,
    },

    /// `WAVELOCK_TOOLCHAIN` names something that cannot compile device code.
    #[error(
        "WAVELOCK_TOOLCHAIN names {}, which {problem}\n\
         Unset it, or set it to the sysroot of Rust 1.96 or later with rust-src",
        sysroot.display()
    )]
    #[non_exhaustive]
    Toolchain {
        /// The value of the variable.
        sysroot: PathBuf,
        /// What it lacks.
        problem: String,
    },

    /// A target's name is malformed, or unknown to the compiler.
    #[error("cannot build for `{name}`: {problem}")]
    #[non_exhaustive]
    Target {
        /// The name as it was given.
        name: String,
        /// What is wrong with it, and what would be right.
        problem: String,
    },

    /// The folder holds no kernel crate.
    #[error(
        "{} is not a library crate; give the folder that holds the kernel crate's Cargo.toml",
        dir.display()
    )]
    #[non_exhaustive]
    NoCrate {
        /// The folder.
        dir: PathBuf,
    },

    /// Cargo, the compiler or the linker failed.
    #[error("could not {action}\n\n{}", output.trim_end())]
    #[non_exhaustive]
    Tool {
        /// What the tool was asked to do.
        action: String,
        /// The tool's own messages.
        output: String,
    },

    /// A file could not be read or written, or a program could not be started.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or program.
        path: PathBuf,
        /// The operating system's answer.
        cause: io::Error,
    },
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Adds the path that `std`'s errors leave out.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::Io {
            path: path.as_ref().to_owned(),
            cause,
        })
    }
}
