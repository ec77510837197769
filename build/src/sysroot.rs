//! `core` and `compiler_builtins`, compiled once for each compiler and target and shared by all projects.
//!
//! `-Zbuild-std` would compile them again in each target folder, and again for clippy.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::cargo::{self, Report};
use crate::error::{At, Result};
use crate::{Error, Target, Toolchain, files, flags};

/// The size and path of each of a sysroot's files, one a line.
const CONTENTS: &str = "contents";

/// The sysroot for `target`, built if any of it is missing: in the user's cache, or else under `fallback`.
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
    (toolchain.identity(), toolchain.sysroot(), &flags).hash(&mut key);
    let name = format!(
        "{}-{}-{:016x}",
        target.processor(),
        toolchain.version(),
        key.finish()
    );

    let ensure_in = |cache: &Path| {
        let sysroot = cache.join("sysroots").join(&name);
        if !is_whole(&sysroot) {
            let _lock = files::lock(&sysroot)?;
            if !is_whole(&sysroot) {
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

/// Cache cleaners delete single files.
fn is_whole(sysroot: &Path) -> bool {
    let is_there = |line: &str| {
        let (size, file) = line.split_once(' ')?;
        Some(fs::metadata(sysroot.join(file)).ok()?.len() == size.parse::<u64>().ok()?)
    };
    fs::read_to_string(sysroot.join(CONTENTS))
        .is_ok_and(|list| !list.is_empty() && list.lines().all(|line| is_there(line) == Some(true)))
}

/// Builds beside `sysroot` and renames, so that no other build sees half of it.
fn build(toolchain: &Toolchain, target: &Target, flags: &[String], sysroot: &Path) -> Result<()> {
    let scratch = sysroot.with_added_extension("partial");
    for remains in [sysroot, &scratch].into_iter().filter(|dir| dir.exists()) {
        fs::remove_dir_all(remains).at(remains)?;
    }
    let staged = scratch.join("sysroot");
    let libraries = Path::new("lib/rustlib").join(target.triple()).join("lib");
    fs::create_dir_all(staged.join(&libraries)).at(&staged)?;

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
    let mut contents = String::new();
    // Newer cargos leave the metadata out of the rlib.
    let files = dependencies.flat_map(|artifact| ["rlib", "rmeta"].map(|kind| artifact.file(kind)));
    for file in files.flatten() {
        let place = libraries.join(file.file_name().unwrap_or_default());
        contents += &format!(
            "{} {}\n",
            fs::metadata(file).at(file)?.len(),
            place.display()
        );
        fs::rename(file, staged.join(place)).at(file)?;
    }
    fs::write(staged.join(CONTENTS), contents).at(&staged)?;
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
