//! Why a kernel could not be loaded or run. What a kernel does wrong is a `Finding` instead.

use std::io;
use std::path::PathBuf;

use crate::Target;

/// Why a kernel could not be loaded or run.
///
/// ```
/// use wavelock_sim::{CodeObject, Error};
///
/// let error = CodeObject::parse(b"#!/bin/sh").unwrap_err();
/// assert!(matches!(error, Error::Foreign(_)));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The bytes are something other than a linked AMD code object of version 5 or 6.
    #[error(
        "not a usable AMD code object: {0}; give the linked .hsaco file, version 5 or 6, of a \
         build for amdgcn-amd-amdhsa"
    )]
    Foreign(String),
    /// The code object is empty, cut short or inconsistent.
    #[error("the code object is damaged: {0}; build or copy it again")]
    Damaged(String),
    /// A size is over one of the simulator's limits.
    #[error("{what} is too large: the limit is {} MiB", limit >> 20)]
    TooLarge {
        /// What was measured.
        what: &'static str,
        /// The limit, in bytes.
        limit: u64,
    },
    /// The simulator has no model of this GPU.
    #[error("the simulator has no target `{0}`; use one of {all}", all = target_names())]
    UnknownTarget(String),
    /// The code object was built for another GPU.
    #[error("the code object is for {found}, but the GPU is a {expected}; build it for {expected}")]
    WrongTarget {
        /// The code object's target.
        found: String,
        /// The simulated GPU.
        expected: Target,
    },
    /// The code object has no kernel of this name.
    #[error("no kernel is named `{name}`; the code object has: {}", available.join(", "))]
    UnknownKernel {
        /// The name that was asked for.
        name: String,
        /// The names of its kernels.
        available: Vec<String>,
    },
    /// The shape or the arguments of a launch do not suit its kernel.
    #[error("cannot launch `{kernel}`: {reason}")]
    Launch {
        /// The kernel's name.
        kernel: String,
        /// What is wrong, and what would be right.
        reason: String,
    },
    /// The host named memory that is not inside one allocation.
    #[error("no allocation holds the {len} bytes at {address:#x}; check the address and the size")]
    BadAddress {
        /// The first byte.
        address: u64,
        /// The number of bytes.
        len: u64,
    },
    /// There are too many allocations at once.
    #[error("the simulated GPU holds at most {0} allocations; free some, or use fewer and larger")]
    TooManyAllocations(usize),
    /// Host memory could not be mapped.
    #[error("cannot map the host memory at {0:#x}: the GPU already uses that address")]
    AlreadyMapped(u64),
    /// LLVM's disassembler could not be loaded.
    #[error("{0}")]
    Disassembler(String),
    /// The kernel needs an instruction or a feature that the simulator lacks.
    #[error("{0}")]
    Unsupported(String),
}

fn target_names() -> String {
    let names: Vec<_> = Target::ALL.iter().map(|target| target.name()).collect();
    names.join(", ")
}
