//! The kernels in `hip/`, whose reference is the same files compiled as C++ into a shared library.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use conformance_kernels::Row;
use libloading::Library;
use wavelock_build::Toolchain;

use crate::{Variant, compare, is_exhaustive};

const ALL_LEVELS: &[&str] = &["-O0", "-O1", "-O2", "-O3", "-Os"];
/// Leaves the compiler no freedom in what the source means.
const LANGUAGE: &[&str] = &[
    "-std=c++20",
    "-ffp-contract=off",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-w",
];

type Reference = unsafe extern "C" fn(input: *const Row, output: *mut Row, rows: u32, lanes: u32);

pub(crate) fn check(variant: Variant, levels: &[&str]) {
    let Some(clang) = find() else { return };
    static REFERENCE: OnceLock<Library> = OnceLock::new();
    let library = REFERENCE.get_or_init(|| build_reference(&clang));
    let reference = |name: &str, input: &[Row], output: &mut [Row]| {
        // SAFETY: `ENTRY` in `case.h` gives each case this signature, and it stays within the rows.
        unsafe {
            let case = library.get::<Reference>(name).unwrap();
            case(
                input.as_ptr(),
                output.as_mut_ptr(),
                input.len() as u32,
                variant.lanes,
            );
        }
    };

    let mut failures = Vec::new();
    for level in if is_exhaustive() { ALL_LEVELS } else { levels } {
        for source in sources() {
            let file = build_kernels(&clang, &source, variant, level);
            failures.extend(compare::disagreements(&file, variant, reference));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn find() -> Option<PathBuf> {
    if let Some(chosen) = env::var_os("WAVELOCK_CLANG") {
        return Some(chosen.into());
    }
    let prefix = Toolchain::cache_dir().unwrap().with_file_name("clang");
    let clang = prefix.join("bin/clang");
    if clang.exists() {
        return Some(clang);
    }
    let advice = format!(
        "no clang: set WAVELOCK_CLANG to version 20 or later, or run \
         `micromamba create -p {} -c conda-forge clang`",
        prefix.display()
    );
    assert!(env::var_os("CI").is_none(), "{advice}");
    // Unlike `eprintln!`, this is not swallowed when the test passes.
    let _ = writeln!(io::stderr(), "skipped, {advice}");
    None
}

fn sources() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("hip");
    let files = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    files
        .filter(|file| file.extension().is_some_and(|extension| extension == "hip"))
        .collect()
}

fn build_reference(clang: &Path) -> Library {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("reference.so");
    // Without the first flag, the CPU would keep `f16` intermediates as `f32`.
    let flags = [
        "-fexcess-precision=16",
        "-x",
        "c++",
        "-O1",
        "-shared",
        "-fPIC",
        "-lm",
        "-o",
    ];
    run(Command::new(clang)
        .args(LANGUAGE)
        .args(flags)
        .arg(&file)
        .args(sources()));
    // SAFETY: the library was just built from our sources, and has no initialisers.
    unsafe { Library::new(&file) }.unwrap()
}

fn build_kernels(
    clang: &Path,
    source: &Path,
    Variant {
        gfx,
        lanes,
        version,
    }: Variant,
    level: &str,
) -> PathBuf {
    let name = format!(
        "{}-{gfx}-wave{lanes}{level}.o",
        source.file_stem().unwrap().display()
    );
    let object = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    run(Command::new(clang)
        .args(LANGUAGE)
        .args([
            "-x",
            "hip",
            "--offload-device-only",
            "--no-gpu-bundle-output",
            "-nogpulib",
            "-nogpuinc",
        ])
        // With `-c`, the driver would go on to link with an lld of its own.
        .args(["-S", "-Xclang", "-emit-obj", level])
        .args([
            format!("--offload-arch={gfx}"),
            format!("-mcode-object-version={version}"),
        ])
        // This makes the compiler write scans across lanes, in each target's own instructions.
        .args(["-mllvm", "-amdgpu-atomic-optimizer-strategy=DPP"])
        .args((lanes == 64).then_some("-mwavefrontsize64"))
        .arg("-o")
        .args([&object, source]));

    let file = object.with_extension("hsaco");
    run(Command::new(rust_lld())
        .args(["-flavor", "gnu", "-shared", "--no-undefined", "-o"])
        .args([&file, &object]));
    file
}

fn rust_lld() -> &'static Path {
    static LINKER: OnceLock<PathBuf> = OnceLock::new();
    LINKER.get_or_init(|| {
        let hosts = Toolchain::find()
            .unwrap()
            .sysroot()
            .join("lib/rustlib")
            .read_dir()
            .unwrap();
        let mut candidates = hosts.map(|host| host.unwrap().path().join("bin/rust-lld"));
        candidates
            .find(|linker| linker.exists())
            .expect("the device toolchain has rust-lld")
    })
}

fn run(command: &mut Command) {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
