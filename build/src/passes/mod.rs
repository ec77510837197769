//! From a program's unoptimised bitcode to an AMD code object.
//!
//! LLVM optimises each lane as if it were a thread of its own, and only its back end knows that
//! the lanes of a wave run in lock step. So the linker is run a step at a time, and between the
//! steps the passes here put in what the optimiser does not know, and repair what it leaves.
//!
//! | step | by |
//! |---|---|
//! | declare each kernel's largest workgroup | [`limits`] |
//! | keep the shape of each loop in which lanes meet | [`loops`] |
//! | simplify | LLVM |
//! | inline the scoped atomics and the ways to a panic | [`inlining`] |
//! | optimise | LLVM |
//! | make a panic end the wave where it happens | [`panics`] |
//! | generate code | LLVM |

mod graph;
mod inlining;
mod limits;
mod llvm;
mod loops;
mod panics;

use std::fs;
use std::path::Path;

pub(crate) use self::limits::declare_in_ptx;
use self::llvm::{Llvm, Module};
use crate::error::{At, Result};
use crate::toolchain::output_of;
use crate::{Target, Toolchain, flags};

/// Has the linker write the program as one module of bitcode, with only its dead code removed.
pub(crate) const MERGE_ONLY: [&str; 2] = ["--lto-emit-llvm", "--lto-newpm-passes=globaldce"];

/// Replaces the bitcode in `file`, which was linked with [`MERGE_ONLY`], with a code object.
pub(crate) fn compile(
    toolchain: &Toolchain,
    target: &Target,
    file: &Path,
    action: &str,
) -> Result<()> {
    let llvm = Llvm::load(&toolchain.llvm()?)?;
    let bitcode = file.with_extension("bc");
    let step = |edit: fn(&Module), passes: &str, more: &[&str]| {
        llvm.edit(file, &bitcode, edit)?;
        let mut linker = toolchain.linker();
        linker.args(["-flavor", "gnu", "-shared", "-plugin-opt=O3"]);
        linker.arg(format!("-plugin-opt=mcpu={}", target.processor()));
        linker.arg(format!("--lto-newpm-passes={passes}"));
        linker.args(flags::linker(target)).args(more);
        output_of(linker.arg(&bitcode).arg("-o").arg(file), action).map(drop)
    };

    step(
        |module| {
            limits::declare(module);
            loops::pin(module);
            inlining::defer_atomics(module);
        },
        "lto-pre-link<O3>",
        // rustc declares locals as byte arrays, which this pass would split over a register a byte.
        // It still runs later, on what is left once they have been scalarised.
        &[
            "--lto-emit-llvm",
            "-plugin-opt=-disable-promote-alloca-to-vector",
        ],
    )?;
    step(
        inlining::force,
        "lto<O3>,function(lower-switch)",
        &["--lto-emit-llvm"],
    )?;
    step(panics::run_in_place, "function(mem2reg)", &[])?;
    fs::remove_file(&bitcode).at(&bitcode)
}
