//! Links the command as a shared library that can also be run, as `libc.so.6` can.
//!
//! Cargo installs only executables, and the loader refuses an ordinary one as a library.

use std::path::PathBuf;
use std::{env, fs, io};

/// What Rust and the C start-up code define. It must not take the place of a program's own symbols.
const HIDDEN: &str =
    "_R*; _ZN*; __rust*; rust_*; anon.*; main; _start; _IO_stdin_used; *data_start;";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("TARGET").as_deref() != Ok("x86_64-unknown-linux-gnu") {
        return Ok(());
    }
    // The loader wants each symbol version that a program names to exist. HIP's functions
    // themselves get none here, and so match whichever is asked for.
    let mut script = format!("hip_profiler_ext {{ local: {HIDDEN} }};\n");
    for (major, minors) in [(4, 2..6), (5, 0..8), (6, 0..6), (7, 0..40)] {
        script.extend(minors.map(|minor| format!("hip_{major}.{minor} {{}};\n")));
    }
    let path = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("versions.map");
    fs::write(&path, script)?;

    let script = format!("--version-script={}", path.display());
    // `Scrt1.o` has the entry point, which `-shared` leaves out.
    for argument in [
        "-shared",
        "-l:Scrt1.o",
        "-Wl,-Bsymbolic",
        "-Xlinker",
        &script,
    ] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}
