//! Letting a program find the HIP runtime that it was linked with.

use std::env;

/// In a build script: lets the package's programs start without `LD_LIBRARY_PATH`, wherever ROCm is.
///
/// It gives them a run path to the ROCm that `wavelock-host/hip` links with, and does nothing if there is
/// none. [`Kernels::embed`](crate::Kernels::embed) calls it. Cargo applies a run path only to the package
/// that asks for it, so call it yourself in a package that has programs and embeds no kernels.
///
/// ```no_run
/// // In `main` of build.rs:
/// wavelock_build::link_rocm();
/// ```
pub fn link_rocm() {
    for variable in ["HIP_PATH", "ROCM_PATH"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let is_linux = env::var_os("CARGO_CFG_TARGET_OS").is_some_and(|os| os == "linux");
    // The loader looks in /usr anyway, and a run path would put it before /usr/local.
    if let Some(root) = wavelock_gfx::rocm_root(None).filter(|root| is_linux && root != "/usr") {
        // `-Wl,` would split the path at its commas.
        println!("cargo::rustc-link-arg=-Xlinker");
        println!(
            "cargo::rustc-link-arg=-rpath={}",
            root.join("lib").display()
        );
    }
}
