//! The `gpu-kernel` program of `docs/embedding.md`, built by that crate's own macro.

use std::env;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use wavelock_build::Toolchain;
use wavelock_sim::{Arg, Bundle, Check, FindingKind};

use crate::page;
use crate::plain_cargo::cargo_build;
use crate::project::{Expect, Project, checkout};

/// The macro runs `cargo build -m`, an option that cargo 1.96 has only in its long form.
const CARGO: &str = r#"#!/bin/sh
for word; do
    shift
    [ "$word" = -m ] && word=--manifest-path
    set -- "$@" "$word"
done
exec "$CARGO" "$@"
"#;

/// The folder that `variable` names, or else the one that `.ci/run` installs. `None` skips the test,
/// except in CI.
fn rocm_folder(variable: &str, in_cache: &str) -> Option<PathBuf> {
    let cached = Toolchain::cache_dir().unwrap().with_file_name(in_cache);
    let chosen = env::var_os(variable).map(PathBuf::from);
    let folder = chosen.or(cached.exists().then_some(cached));
    if folder.is_none() {
        let advice = format!("gpu-kernel needs ROCm: set {variable}");
        assert!(env::var_os("CI").is_none(), "{advice}");
        // Unlike `eprintln!`, this is not swallowed when the test passes.
        let _ = writeln!(io::stderr(), "skipped, {advice}");
    }
    folder
}

fn documented_project() -> Project {
    let project = Project::new();
    project.write("Cargo.toml", page::block_with("[package]"));
    project.write("src/main.rs", page::block_with("kernel_lib!"));
    project.write(".cargo/config.toml", page::block_with("rustflags"));
    let device = format!("path = {:?}", checkout().join("device"));
    project.replace("Cargo.toml", r#"version = "0.1""#, &device);
    project.replace("Cargo.toml", r#"kernel = "0.1""#, r#"kernel = "=0.1.0""#);
    project.lock_like_checkout();
    project.write("bin/cargo", CARGO);
    fs::set_permissions(project.path("bin/cargo"), Permissions::from_mode(0o755)).unwrap();
    project
}

#[test]
fn its_kernel_counts_under_our_lock_and_traps_on_a_panic() {
    let hip = rocm_folder("HIP_PATH", "hip");
    let bitcode = rocm_folder("HIP_DEVICE_LIB_PATH", "device-libs/lib/amdgcn/bitcode");
    let Some((hip, bitcode)) = hip.zip(bitcode) else {
        return;
    };
    let project = documented_project();
    let others = env::var_os("PATH").unwrap();
    let path = [project.path("bin")]
        .into_iter()
        .chain(env::split_paths(&others));
    cargo_build(&project)
        .env("PATH", env::join_paths(path).unwrap())
        .envs([("HIP_PATH", hip), ("HIP_DEVICE_LIB_PATH", bitcode)])
        .succeeds();

    let bundles = Bundle::open_all(project.path("target/release/tally")).unwrap();
    let code = bundles[0].code_for("gfx942").unwrap();
    let check = Check::new(&code, "tally_gpu_kernel").grid(4).block(128);
    let check = |step| check.clone().args([Arg::Zeroed(16), Arg::U32(step)]);
    for seed in 0..10 {
        let run = check(1).run(seed).unwrap();
        run.assert_clean();
        assert_eq!(run.words(0)[2], 2 * 4 * 128);

        // The sum overflows in one lane, while the others of its wave wait for their turns.
        let overflow = check(1 << 27).run(seed).unwrap();
        assert_eq!(overflow.report.findings[0].kind, FindingKind::Trap);
    }
}
