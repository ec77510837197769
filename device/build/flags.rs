//! Stops a build that would produce a racy or hanging kernel.

use std::env;

use crate::{Result, rustc};

/// Older compilers omit LLVM's `convergent` attribute, so the optimiser may move a ballot into
/// a branch.
const OLDEST_MINOR_VERSION: u32 = 96;

/// The text to look for among the flags, the whole flag, and what goes wrong without it.
type Flag = (&'static str, &'static str, &'static str);

const EVERY_GPU: [Flag; 1] = [(
    "-JumpThreading",
    "-Zmir-enable-passes=-JumpThreading",
    "rustc would copy ballots and barriers into both arms of a branch",
)];

pub(crate) const AMDGPU: [Flag; 4] = [
    (
        "target-cpu=gfx",
        "-Ctarget-cpu=gfxNNN",
        "each generation of GPU needs its own fences",
    ),
    (
        "linker-plugin-lto",
        "-Clinker-plugin-lto",
        "the scoped atomics are bitcode, which only the linker can inline",
    ),
    (
        "-plugin-opt=-amdgpu-scalarize-global-loads=false",
        "-Clink-arg=-plugin-opt=-amdgpu-scalarize-global-loads=false",
        "LLVM would read locked data through the scalar cache, which no acquire invalidates",
    ),
    (
        "--no-undefined",
        "-Clink-arg=--no-undefined",
        "a missing symbol would link silently and fail on the GPU",
    ),
];

fn check_compiler() -> Result<()> {
    let version = rustc("--version")?;
    let minor: u32 = version.split('.').nth(1).unwrap_or_default().parse()?;
    if minor < OLDEST_MINOR_VERSION {
        return Err(format!(
            "GPU code needs rustc 1.{OLDEST_MINOR_VERSION} or later, and this is {version}: \
             run `rustup toolchain install 1.96.0 --component rust-src`"
        )
        .into());
    }
    Ok(())
}

/// Checks the compiler, the flags that every GPU needs, and `more`.
pub(crate) fn check(more: &[Flag]) -> Result<()> {
    check_compiler()?;
    let rustflags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let missing: String = EVERY_GPU
        .iter()
        .chain(more)
        .filter(|(text, ..)| !rustflags.contains(text))
        .map(|(_, flag, reason)| format!("add `{flag}` to the target's rustflags: {reason}\n"))
        .collect();
    if missing.is_empty() {
        Ok(())
    } else {
        Err(missing.into())
    }
}

/// Builds that lack these flags have always worked for most kernels, so they only get a warning.
pub(crate) fn warn_of_loops(rustflags: &str) {
    if !["--cfg=wavelock_build", "-keep-loops"]
        .iter()
        .any(|text| rustflags.contains(text))
    {
        println!(
            "cargo::warning=the optimiser may split a loop that has a barrier in it: build with \
             wavelock-build, or add the flags in docs/embedding.md"
        );
    }
}
