//! Builds with a toolchain, or a cache, that is not as we left it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use wavelock_build::Toolchain;

use crate::build_script::program;
use crate::project::{Expect, Project};

/// What nightly cargo has done by default since August 2026.
const NEWER_CARGO: &str = "[unstable]\nno-embed-metadata = true\nbuild-dir-new-layout = true\n";

/// The tested toolchain, made to call itself a nightly.
fn renamed_toolchain(project: &Project) -> PathBuf {
    let real = Toolchain::find().unwrap().sysroot().to_owned();
    let script = r#"#!/bin/sh
        rustc="${0%/*}/real-rustc"
        [ "$1" = -vV ] || exec "$rustc" "$@"
        "$rustc" -vV | sed 's/^release: .*/release: 1.101.0-nightly/'"#;
    project.write("nightly/bin/rustc", script);
    let sysroot = project.path("nightly");
    fs::set_permissions(sysroot.join("bin/rustc"), PermissionsExt::from_mode(0o755)).unwrap();
    for (file, link) in [
        ("bin/rustc", "bin/real-rustc"),
        ("bin/cargo", "bin/cargo"),
        ("lib", "lib"),
    ] {
        symlink(real.join(file), sysroot.join(link)).unwrap();
    }
    sysroot
}

/// One test, because each stage compiles `core`.
#[test]
fn a_newer_toolchain_works_with_a_warning_and_a_damaged_sysroot_is_rebuilt() {
    let project = program("newer", r#".targets(["gfx942"])"#);
    // The cache lies below this file, so it applies to `core` too.
    project.write(".cargo/config.toml", NEWER_CARGO);
    let toolchain = renamed_toolchain(&project);
    let run = || {
        let mut cargo = project.cargo("run");
        cargo.env("WAVELOCK_TOOLCHAIN", &toolchain);
        cargo
            .env("XDG_CACHE_HOME", project.path("cache"))
            .succeeds()
    };
    let first = run();
    first.says("Rust 1.101.0-nightly, which is untested");
    assert!(first.out.starts_with("gfx942 v5-wave64"), "{}", first.out);

    let entries = |dir: PathBuf| dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let sysroot = entries(project.path("cache/wavelock/sysroots")).find(|path| path.is_dir());
    let core = entries(sysroot.unwrap().join("lib/rustlib/amdgcn-amd-amdhsa/lib"))
        .find(|file| {
            file.to_string_lossy().contains("libcore") && file.extension().unwrap() == "rmeta"
        })
        .unwrap();
    let size = |file: PathBuf| file.metadata().unwrap().len();
    assert!(
        size(core.with_extension("rlib")) < size(core.clone()),
        "the rlib has its metadata, so cargo did not act as a newer one"
    );

    fs::remove_file(&core).unwrap();
    project.replace("kernels/src/lib.rs", "1000", "2000");
    assert_ne!(run().out, first.out);
    assert!(core.exists());
}
