//! Turning a compiled library into one code object.
//!
//! Cargo could do this for a `cdylib`, but it gives those no hash in their name, so the targets would
//! overwrite each other, and it would hold its lock throughout. Linking here lets all targets share one
//! target folder, with one copy of the procedural macros, and still link side by side.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::cargo::Report;
use crate::error::{At, Result};
use crate::toolchain::output_of;
use crate::{Target, Toolchain, files, passes};

/// The crate that is linked, which exports whatever the kernel crate does.
///
/// PTX meets no linker, so it gets nothing from `compiler_builtins`. NVIDIA's back end expands all of that
/// inline except `memcmp`, which comparing slices calls.
const ROOT: &str = r#"#![no_std]
extern crate kernels;

#[cfg(target_arch = "nvptx64")]
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    let mut differences = (0..len).map(|i| unsafe { i32::from(*left.add(i)) - i32::from(*right.add(i)) });
    differences.find(|&difference| difference != 0).unwrap_or(0)
}
"#;

/// A kernel crate as bitcode.
pub(crate) struct Library<'a> {
    pub(crate) name: &'a str,
    /// Its name has a hash of the flags and features, and it is rewritten when any dependency changes.
    pub(crate) rlib: PathBuf,
    pub(crate) built_at: SystemTime,
    pub(crate) report: &'a Report,
}

impl Library<'_> {
    /// The path of the code, which is linked unless it is up to date.
    pub(crate) fn link(
        &self,
        toolchain: &Toolchain,
        target: &Target,
        flags: &[String],
        target_dir: &Path,
    ) -> Result<PathBuf> {
        let dir = target_dir
            .join("code")
            .join(self.rlib.file_stem().unwrap_or_default());
        let code =
            dir.join(self.name)
                .with_extension(if target.is_nvidia() { "ptx" } else { "hsaco" });
        let _lock = files::lock(&code)?;
        let root = dir.join("root.rs");
        let source = format!("{ROOT}// Passes: {:x}\n", passes::fingerprint());
        if files::modified(&code).is_ok_and(|time| time == self.built_at)
            && fs::read(&root).is_ok_and(|text| text == source.as_bytes())
        {
            return Ok(code);
        }

        fs::write(&root, source).at(&root)?;
        let mut rustc = toolchain.command("rustc");
        rustc
            .arg(&root)
            .args([
                "--crate-name=wavelock_code",
                "--edition=2024",
                "-Clto=fat",
                "--target",
                target.triple(),
            ])
            .args(flags);
        // Newer cargos leave the metadata out of the rlib.
        for file in [&self.rlib, &self.rlib.with_extension("rmeta")] {
            rustc.arg("--extern").arg(assignment("kernels", file));
        }
        for dir in self.dependency_dirs() {
            rustc.arg("-L").arg(assignment("dependency", dir));
        }
        for path in &self.report.native_paths {
            rustc.args(["-L", path]);
        }
        let partial = code.with_extension("partial");
        if target.is_nvidia() {
            // After fat LTO the one module's assembly is loadable PTX. rustc keeps the kernels in it only
            // if it writes the archive too.
            rustc
                .arg("--crate-type=staticlib")
                .arg("--emit")
                .arg(assignment("asm", &partial));
            rustc.arg("--emit=link").arg("--out-dir").arg(&dir);
        } else {
            rustc.arg("--crate-type=cdylib").arg("-o").arg(&partial);
            rustc.args(passes::MERGE_ONLY.map(|arg| format!("-Clink-arg={arg}")));
        }
        let action = format!("link `{}` for {target}", self.name);
        output_of(&mut rustc, &action)?;
        if target.is_nvidia() {
            let ptx = fs::read_to_string(&partial).at(&partial)?;
            fs::write(&partial, passes::declare_in_ptx(&ptx)).at(&partial)?;
        } else {
            passes::compile(toolchain, target, &partial, &action)?;
        }

        files::set_modified(&partial, self.built_at)?;
        fs::rename(&partial, &code).at(&code)?;
        Ok(code)
    }

    fn dependency_dirs(&self) -> BTreeSet<&Path> {
        let files = self.report.artifacts.iter().filter_map(|artifact| {
            artifact
                .file("rmeta")
                .or(artifact.file(std::env::consts::DLL_EXTENSION))
        });
        files.filter_map(Path::parent).collect()
    }
}

fn assignment(key: &str, path: &Path) -> OsString {
    let mut assignment = OsString::from(format!("{key}="));
    assignment.push(path);
    assignment
}
