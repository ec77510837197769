//! Builds the programs as their authors would, with what `.ci/install-hip-sdk` has installed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use wavelock_build::Toolchain;

pub(crate) static API: LazyLock<PathBuf> = LazyLock::new(|| link("api", &API_OBJECT, &hip_5()));
pub(crate) static BUGS: LazyLock<PathBuf> = LazyLock::new(|| {
    build(
        "bugs",
        "bugs",
        "--offload-arch=gfx942 --offload-arch=gfx1030",
    )
});

static API_OBJECT: LazyLock<PathBuf> = LazyLock::new(|| {
    let flags = "-c --offload-arch=gfx942 --offload-arch=gfx1100 --offload-compress";
    compile("api", "api.o", flags)
});

pub(crate) fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("programs")
        .join(name)
}

/// A program that is linked against Debian's HIP 5.
pub(crate) fn build(source: &str, name: &str, flags: &str) -> PathBuf {
    let object = compile(source, &format!("{name}.o"), &format!("-c {flags}"));
    link(name, &object, &hip_5())
}

/// [`API`], with the `RPATH` of conda-forge's HIP 6.
pub(crate) fn api_on_hip_6() -> PathBuf {
    link("api 6", &API_OBJECT, &hip_6())
}

/// [`API`], for a machine that has no runtime to link against.
pub(crate) fn api_on(library: &Path) -> PathBuf {
    link("api alone", &API_OBJECT, library)
}

/// A program built with `-fgpu-rdc`, whose GPU code the linker compiles in several partitions.
pub(crate) fn relocatable(name: &str) -> PathBuf {
    let mut clang = compiler(name, "-fgpu-rdc --offload-arch=gfx942 -no-hip-rt");
    clang.args(["-x", "none", "-Wl,--allow-shlib-undefined"]);
    run(clang.arg(hip_5()), &format!("{name} relocatable"))
}

pub(crate) fn compile(name: &str, output: &str, flags: &str) -> PathBuf {
    run(&mut compiler(name, flags), output)
}

fn compiler(name: &str, flags: &str) -> Command {
    let debian = installed("hip-sdk/debian/usr");
    let libraries = installed("hip-sdk/lib/amdgcn/bitcode");
    let mut clang = clang();
    clang
        .args("-x hip -std=c++17 -O2 -gline-tables-only -w".split(' '))
        .args(flags.split(' '))
        .arg(format!("--rocm-path={}", debian.display()))
        .arg(format!("--rocm-device-lib-path={}", libraries.display()))
        .args(["-isystem".into(), debian.join("include")])
        .args(["-include".into(), source("old-headers.h")])
        .arg(source(&format!("{name}.hip")));
    clang
}

pub(crate) fn link(output: &str, object: &Path, runtime: &Path) -> PathBuf {
    let mut clang = clang();
    clang.args([object, runtime]);
    // The real runtime's own libraries need not be there.
    clang.arg("-Wl,--allow-shlib-undefined,--disable-new-dtags");
    clang
        .args(["-Xlinker", "-rpath", "-Xlinker"])
        .args(runtime.parent());
    run(&mut clang, output)
}

pub(crate) fn library(output: &str, object: &Path, runtime: &Path) -> PathBuf {
    run(clang().arg("-shared").args([object, runtime]), output)
}

fn hip_5() -> PathBuf {
    installed("hip-sdk/debian/usr/lib/x86_64-linux-gnu/libamdhip64.so")
}

pub(crate) fn hip_6() -> PathBuf {
    installed("hip/lib/libamdhip64.so")
}

fn installed(path: &str) -> PathBuf {
    Toolchain::cache_dir().unwrap().with_file_name(path)
}

/// It uses the machine's C++ library, and not conda-forge's.
fn clang() -> Command {
    let mut clang = Command::new(installed("hip-sdk/bin/clang"));
    clang.args("--driver-mode=g++ --no-default-config --target=x86_64-linux-gnu".split(' '));
    clang.args(["--gcc-toolchain=/usr", "--sysroot=/", "-pthread"]);
    clang
}

fn run(clang: &mut Command, output: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("check {output}"));
    let done = clang.arg("-o").arg(&path).output();
    let done = done.expect("`.ci/install-hip-sdk` installs clang");
    assert!(
        done.status.success(),
        "{}",
        String::from_utf8_lossy(&done.stderr)
    );
    path
}
