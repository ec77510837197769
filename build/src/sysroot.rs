//! `core` and `compiler_builtins`, compiled once for each compiler and target and shared by all projects.
//!
//! `-Zbuild-std` would compile them again in each target folder, and again for clippy.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::cargo::{self, Report};
use crate::error::{At, Result};
use crate::{Error, Target, Toolchain, files, flags};

/// The sysroot for `target`, built if it is missing: in the user's cache, or else under `fallback`.
pub(crate) fn ensure(toolchain: &Toolchain, target: &Target, fallback: &Path) -> Result<PathBuf> {
    let mut flags = flags::codegen(target);
    flags.extend(
        [
            "-Zforce-unstable-if-unmarked",
            "--cap-lints=warn",
            "-Awarnings",
        ]
        .map(String::from),
    );

    let mut key = DefaultHasher::new();
    (toolchain.identity(), &flags).hash(&mut key);
    let name = format!(
        "{}-{}-{:016x}",
        target.processor(),
        toolchain.version(),
        key.finish()
    );

    let ensure_in = |cache: &Path| {
        let sysroot = cache.join("sysroots").join(&name);
        if !sysroot.exists() {
            let _lock = files::lock(&sysroot)?;
            if !sysroot.exists() {
                build(toolchain, target, &flags, &sysroot)?;
            }
        }
        Ok(sysroot)
    };
    match files::user_cache().map(|cache| ensure_in(&cache)) {
        None | Some(Err(Error::Io { .. })) => ensure_in(fallback),
        Some(outcome) => outcome,
    }
}

/// Builds beside `sysroot` and renames, so that a sysroot which exists is whole.
fn build(toolchain: &Toolchain, target: &Target, flags: &[String], sysroot: &Path) -> Result<()> {
    let scratch = sysroot.with_added_extension("partial");
    let staged = scratch.join("sysroot");
    let libraries = staged.join("lib/rustlib").join(target.triple()).join("lib");
    fs::create_dir_all(&libraries).at(&libraries)?;

    let manifest = scratch.join("Cargo.toml");
    fs::write(&manifest, manifest_text(toolchain)).at(&manifest)?;
    fs::write(
        scratch.join("lib.rs"),
        "#![feature(no_core)]\n#![no_core]\n",
    )
    .at(&scratch)?;
    let mut build = toolchain.command("cargo");
    build.args(["build", "--offline"]);
    cargo::configure(
        &mut build,
        &manifest,
        target,
        flags,
        &scratch.join("target"),
    );
    let report = Report::of(&mut build, format!("compile `core` for {target}"))?;

    let dependencies = report
        .artifacts
        .iter()
        .filter(|artifact| artifact.manifest_path != manifest);
    for rlib in dependencies.filter_map(|artifact| artifact.file("rlib")) {
        fs::rename(rlib, libraries.join(rlib.file_name().unwrap_or_default())).at(rlib)?;
    }
    fs::rename(&staged, sysroot).at(sysroot)?;
    fs::remove_dir_all(&scratch).at(&scratch)
}

/// A package that depends on the two crates by path, so that no registry is asked for the rest of `std`.
///
/// `mem` supplies `memcmp`, which comparing slices calls, and which no GPU's C library is here to give.
fn manifest_text(toolchain: &Toolchain) -> String {
    let builtins = toolchain
        .library()
        .join("compiler-builtins/compiler-builtins");
    // A JSON string is also a TOML string.
    let builtins = serde_json::Value::from(builtins.to_string_lossy());
    format!(
        r#"[package]
name = "wavelock-sysroot"
edition = "2024"

[lib]
path = "lib.rs"

[dependencies]
compiler_builtins = {{ path = {builtins}, features = ["compiler-builtins", "mem"] }}

[workspace]
"#
    )
}
