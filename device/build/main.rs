//! Supplies the AMDGPU operations that Rust cannot spell.
//!
//! `core`'s atomics are always system scope, and this target has neither `asm!` nor address
//! spaces. So the script writes those operations as LLVM IR, assembles them with the compiler's
//! own LLVM, and links the bitcode; link-time optimisation inlines each call.

mod flags;
mod ir;
mod lds;
mod llvm;
mod marks;
#[path = "../src/arch/ops.rs"]
#[allow(dead_code, unreachable_pub)]
mod ops;

use std::{env, error::Error, fs, path::PathBuf, process::Command};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BITCODE: &str = "wavelock.bc";

fn main() {
    println!("cargo::rerun-if-changed=build");
    println!(
        "cargo::rustc-check-cfg=cfg(llvm_intrinsic_abi, loom, one_way_fences, wavelock_build)"
    );
    println!("cargo::rustc-check-cfg=cfg(wavelock_panic_messages)");
    println!(r#"cargo::rustc-check-cfg=cfg(gfx, values("9", "10", "11", "12"))"#);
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
    let processor = processor(&rustflags);
    println!(r#"cargo::rustc-cfg=gfx="{}""#, generation(processor));
    let module = marks::add(&ir::module(processor));

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let sysroot = PathBuf::from(rustc("--print=sysroot")?);
    llvm::assemble(&sysroot, &module, &out.join(BITCODE))?;
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-lib=static:-bundle,+verbatim={BITCODE}");
    Ok(())
}

/// What `-Ctarget-cpu` names. Of several, the last counts.
fn processor(rustflags: &str) -> &str {
    let named = rustflags.rsplit("target-cpu=").next().unwrap_or_default();
    named.split('\x1f').next().unwrap_or_default()
}

/// The major version of an AMD processor: 9 for gfx942, and 11 for gfx1100 or gfx11-generic.
fn generation(processor: &str) -> &str {
    let digits = if processor.starts_with("gfx1") { 2 } else { 1 };
    processor.get(3..3 + digits).unwrap_or_default()
}

fn nvptx() -> Result<()> {
    flags::check(&[])?;
    let rustflags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let capability = processor(&rustflags).strip_prefix("sm_");
    match capability.and_then(|digits| digits.trim_end_matches(char::is_alphabetic).parse().ok()) {
        Some(old @ ..80_u32) => {
            return Err(format!("sm_{old} is too old: wavelock needs sm_80 or later").into());
        }
        Some(90..) => println!("cargo::rustc-cfg=one_way_fences"),
        _ => {}
    }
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
