//! Supplies the AMDGPU operations that Rust cannot spell.
//!
//! `core`'s atomics are always system scope, and this target has neither `asm!` nor address
//! spaces. So the script writes those operations as LLVM IR, assembles them with the compiler's
//! own LLVM, and links the bitcode; link-time optimisation inlines each call.

mod flags;
mod ir;
mod lds;
mod llvm;
#[path = "../src/arch/ops.rs"]
#[allow(dead_code, unreachable_pub)]
mod ops;

use std::{env, error::Error, fs, path::PathBuf, process::Command};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BITCODE: &str = "wavelock.bc";

fn main() {
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rustc-check-cfg=cfg(llvm_intrinsic_abi, loom, wavelock_build)");
    let outcome = match env::var("CARGO_CFG_TARGET_ARCH").as_deref() {
        Ok("amdgpu") => amdgpu(),
        Ok("nvptx64") => nvptx(),
        _ => Ok(()),
    };
    if let Err(error) = outcome {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

fn amdgpu() -> Result<()> {
    let rustflags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    flags::check(&flags::AMDGPU)?;
    flags::warn_of_loops(&rustflags);
    // Of several, the last counts.
    let named = rustflags.rsplit("target-cpu=").next().unwrap_or_default();
    let module = ir::module(named.split('\x1f').next().unwrap_or_default());

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let sysroot = PathBuf::from(rustc("--print=sysroot")?);
    llvm::assemble(&sysroot, &module, &out.join(BITCODE))?;
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-lib=static:-bundle,+verbatim={BITCODE}");
    Ok(())
}

fn nvptx() -> Result<()> {
    flags::check(&[])?;
    if rustc("--print=calling-conventions")?.contains("llvm-intrinsic") {
        println!("cargo::rustc-cfg=llvm_intrinsic_abi");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    Ok(fs::write(out.join("lds.ptx"), lds::ptx())?)
}

/// What the compiler that builds this crate prints when given `flag`.
fn rustc(flag: &str) -> Result<String> {
    let output = Command::new(env::var("RUSTC")?).arg(flag).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
