//! Telling whether part of a toolchain has been deleted, as cache cleaners and interrupted installers do.

use std::fs;
use std::path::{Path, PathBuf};

/// A file that a device build may need and that `sysroot`, a toolchain that runs on `host`, has lost.
///
/// Rust's installer lists each component's files, under rustup and conda alike. Without those lists,
/// only the largest gaps are found.
pub(crate) fn missing_file(sysroot: &Path, host: &str) -> Option<PathBuf> {
    let rustlib = sysroot.join("lib/rustlib");
    let components = [
        "rustc".into(),
        format!("rustc-{host}"),
        format!("rust-std-{host}"),
        "rust-src".into(),
    ];
    let lists = components.map(|name| fs::read_to_string(rustlib.join(format!("manifest-{name}"))));
    // conda's lists have absolute paths from the machine that built the package.
    let listed = (lists.iter().flatten())
        .flat_map(|list| list.lines())
        .filter_map(|line| Some(line.rsplit_once("lib/rustlib/")?.1))
        .filter(|file| file.starts_with(host) || file.starts_with("src/rust/library/"));
    let host_libraries = format!("{host}/lib");
    let always = [
        &host_libraries,
        "src/rust/library/core/src/lib.rs",
        "src/rust/library/compiler-builtins",
    ];
    let mut files = always.into_iter().chain(listed);
    let missing = files.find(|file| !rustlib.join(file).exists())?;
    Some(Path::new("lib/rustlib").join(missing))
}
