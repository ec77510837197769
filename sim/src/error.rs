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
    /// The bytes are something other than a linked AMD code object of version 4 to 6.
    #[error(
        "not a usable AMD code object: {0}; give the linked .hsaco file, version 4 to 6, of a \
         build for amdgcn-amd-amdhsa, or a linked program that holds one"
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
    /// A bundle has no code that runs on this GPU.
    #[error("there is no code for {gpu}, only for [{}]; build it for {gpu}", targets.join(", "))]
    NoCodeFor {
        /// The GPU that was asked for.
        gpu: String,
        /// What the bundle has code for.
        targets: Vec<String>,
    },
    /// The code object has no kernel of this name.
    #[error("no kernel is named `{name}`; {}", some_kernels(name, available))]
    UnknownKernel {
        /// The name that was asked for.
        name: String,
        /// The names of its kernels.
        available: Vec<String>,
    },
    /// The shape or the arguments of a launch do not suit its kernel.
    #[error("cannot launch `{}`: {reason}", crate::source::demangle(kernel))]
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
    /// The host could not supply this many more bytes.
    #[error(
        "out of memory: the host cannot supply another {} MiB; use smaller buffers or a smaller grid",
        .0.div_ceil(1 << 20)
    )]
    OutOfMemory(u64),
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

/// The kernels whose names are most like `name`, and the first few of all.
fn some_kernels(name: &str, all: &[String]) -> String {
    const SUGGESTED: usize = 3;
    const LISTED: usize = 8;
    let letters = |name: &str| name.to_lowercase().replace('_', "");
    let wanted = letters(name);
    let is_alike = |kernel: &&String| {
        let kernel = letters(kernel);
        kernel.contains(&wanted) || strsim::normalized_levenshtein(&kernel, &wanted) > 0.7
    };
    let mut alike: Vec<_> = all
        .iter()
        .filter(is_alike)
        .map(|it| format!("`{it}`"))
        .collect();
    alike.sort_by_key(String::len);
    alike.truncate(SUGGESTED);
    let mut text = match alike.join(" or ") {
        names if names.is_empty() => "the".to_owned(),
        names => format!("did you mean {names}? The"),
    };
    text += &format!(
        " code object has: {}",
        all[..all.len().min(LISTED)].join(", ")
    );
    if all.len() > LISTED {
        text += &format!(", and {} more", all.len() - LISTED);
    }
    text
}

fn target_names() -> String {
    let names: Vec<_> = Target::ALL.iter().map(|target| target.name()).collect();
    names.join(", ")
}
