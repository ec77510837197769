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
//! | prepare for generating code | LLVM |
//! | keep the next pass from a wrong optimisation | [`hoisting`] |
//! | generate code | LLVM |

mod graph;
mod hoisting;
mod inlining;
mod limits;
mod llvm;
mod loops;
mod panics;

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

pub(crate) use self::limits::declare_in_ptx;
use self::llvm::{Llvm, Module};
use crate::error::{At, Result};
use crate::toolchain::output_of;
use crate::{Target, Toolchain, flags};

/// Has the linker write the program as one module of bitcode, with only its dead code removed.
pub(crate) const MERGE_ONLY: [&str; 2] = ["--lto-emit-llvm", "--lto-newpm-passes=globaldce"];

/// The text of these passes. Cargo does not know that device code depends on it.
const SOURCES: [&str; 11] = [
    include_str!("mod.rs"),
    include_str!("graph.rs"),
    include_str!("hoisting.rs"),
    include_str!("inlining.rs"),
    include_str!("limits.rs"),
    include_str!("loops.rs"),
    include_str!("panics.rs"),
    include_str!("llvm/mod.rs"),
    include_str!("llvm/api.rs"),
    include_str!("llvm/block.rs"),
    include_str!("llvm/function.rs"),
];

/// Changes when the passes do, so that code from an older `wavelock-build` is linked again.
pub(crate) fn fingerprint() -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(SOURCES)
}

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
            inlining::outline_formatting(module);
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
    step(panics::run_in_place, "function(mem2reg)", &hoisting::STOP)?;
    hoisting::fetch_stopped_module(file)?;
    step(hoisting::prevent, "no-op-module", &hoisting::RESUME)?;
    fs::remove_file(&bitcode).at(&bitcode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fingerprint_covers_every_file() {
        let passes = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/passes");
        let folders = [passes.join("llvm"), passes];
        for entry in folders.iter().flat_map(|dir| fs::read_dir(dir).unwrap()) {
            let file = entry.unwrap().path();
            if let Ok(text) = fs::read_to_string(&file) {
                assert!(SOURCES.contains(&&*text), "add {file:?} to `SOURCES`");
            }
        }
    }
}
