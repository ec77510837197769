//! Compiles the files in `hip/`, with no ROCm.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use wavelock_build::Toolchain;

/// Makes clang list the atomics.
pub(crate) const MARKS: &[&str] = &["-Xclang", "-fexperimental-sanitize-metadata=atomics"];

/// Links ROCm's device libraries from the folder whose path follows.
pub(crate) const LIBRARIES: &str = "--rocm-device-lib-path=";

pub(crate) struct Clang(PathBuf);

pub(crate) fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("hip")
}

impl Clang {
    /// `None` skips a test, except in CI.
    pub(crate) fn find() -> Option<Self> {
        let cached = Toolchain::cache_dir()
            .unwrap()
            .with_file_name("clang/bin/clang");
        let chosen = env::var_os("WAVELOCK_CLANG").map(PathBuf::from);
        let clang = chosen.or(cached.exists().then_some(cached));
        if clang.is_none() {
            let advice = "no clang: set WAVELOCK_CLANG to version 20 or later";
            assert!(env::var_os("CI").is_none(), "{advice}");
            // Unlike `eprintln!`, this is not swallowed when the test passes.
            let _ = writeln!(io::stderr(), "skipped, {advice}");
        }
        clang.map(Self)
    }

    /// The bytes of a linked code object.
    pub(crate) fn compile(&self, source: &Path, gfx: &str, flags: &[&str]) -> Vec<u8> {
        let thread = std::thread::current();
        let name = format!("checker-{}.hsaco", thread.name().unwrap().replace(':', "-"));
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let output = Command::new(&self.0)
            .args([
                "-x",
                "hip",
                "--offload-device-only",
                "--no-gpu-bundle-output",
            ])
            .args(["-nogpuinc", "-O2", "-w"])
            .args((!flags.iter().any(|it| it.starts_with(LIBRARIES))).then_some("-nogpulib"))
            .arg(format!("--offload-arch={gfx}"))
            .args(flags)
            .arg("-o")
            .args([&file, source])
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{errors}");
        std::fs::read(file).unwrap()
    }
}
