//! Embeds the test kernels.

use std::path::Path;
use std::{env, fs};

use wavelock_build::Kernels;

fn main() {
    let ptx = cfg!(feature = "cuda").then_some("sm_90");
    let targets = ["gfx942", "gfx1100"].into_iter().chain(ptx);
    // The simulator is to run the very code that a GPU would.
    Kernels::new("kernels")
        .targets(targets.clone().chain(["gfx942-v6"]))
        .panic_messages(false)
        .embed();

    // A program embeds one crate, so this one is included by hand.
    println!("cargo::rerun-if-changed=debug");
    let out_dir = env::var_os("OUT_DIR").unwrap();
    let debugged = Kernels::new("debug/kernels")
        .debug_assertions(true)
        .overflow_checks(true)
        .panic_messages(true);
    let entries = String::from_iter(targets.map(|target| {
        let code = debugged.build(&target.parse().unwrap());
        let copy = Path::new(&out_dir).join(format!("debug-{target}"));
        fs::copy(code.unwrap_or_else(|error| panic!("{error}")), &copy).unwrap();
        format!("({target:?}, include_bytes!({copy:?})),")
    }));
    fs::write(
        Path::new(&out_dir).join("debug_kernels.rs"),
        format!("&[{entries}]"),
    )
    .unwrap();
}
