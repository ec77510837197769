//! What a build script that calls `wavelock-build` does, seen through cargo.

use crate::project::{Expect, Project, checkout};

/// `store` depends on a dependency, a feature and a variable. `twin` has the same body, and `compare` needs `memcmp`.
pub(crate) const KERNEL: &str = r#"#![no_std]

const FEATURE: u32 = if cfg!(feature = "more") { 200 } else { 100 };
const VARIABLE: u32 = if option_env!("KERNEL_EXTRA").is_some() { 20 } else { 10 };

#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn store(out: *mut u32) {
    unsafe { *out = 1000 + FEATURE + VARIABLE + helper::number() };
}

#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn twin(out: *mut u32) {
    unsafe { *out = 1000 + FEATURE + VARIABLE + helper::number() };
}

#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn compare(out: *mut bool, a: *const u8, b: *const u8, len: usize) {
    unsafe { *out = core::slice::from_raw_parts(a, len) == core::slice::from_raw_parts(b, len) };
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
"#;

/// Prints what is embedded: for each target its name, its format, and a hash.
const MAIN: &str = r#"use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

static KERNELS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/wavelock_kernels.rs"));

fn main() {
    for (name, code) in KERNELS {
        let has = |text: &[u8]| code.windows(text.len()).any(|window| window == text);
        let format = match code {
            [0x7f, b'E', b'L', b'F', _, _, _, _, abi, ..] if has(b"store.kd") && has(b"twin.kd") => {
                format!("v{}-wave{}", abi + 2, if has(b".wavefront_size\x40") { 64 } else { 32 })
            }
            _ if has(b".entry store(") && !has(b".extern") => "ptx".into(),
            _ => "unknown".into(),
        };
        println!("{name} {format} {:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(code));
    }
}
"#;

/// Writes a kernel crate, which is in no workspace, to `kernels/`.
pub(crate) fn write_kernels(project: &Project) {
    let manifest = |name, rest| format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}");
    project.write(
        "kernels/Cargo.toml",
        manifest(
            "kernels",
            "[features]\ndefault = []\nmore = []\n[dependencies]\nhelper.path = '../helper'",
        ),
    );
    project.write("kernels/src/lib.rs", KERNEL);
    project.write("helper/Cargo.toml", manifest("helper", ""));
    project.write(
        "helper/src/lib.rs",
        "#![no_std]\npub fn number() -> u32 { 1 }\n",
    );
}

/// A program whose build script calls `methods` before `embed`, and adds a mark to `runs` each time it runs.
pub(crate) fn program(name: &str, methods: &str) -> Project {
    let project = Project::new();
    let build = checkout().join("build");
    project.write("Cargo.toml", format!("[package]\nname = '{name}'\nedition = '2024'\n[build-dependencies]\nwavelock-build.path = {build:?}"));
    project.write(
        "build.rs",
        format!(
            r#"fn main() {{
                std::fs::write("runs", std::fs::read_to_string("runs").unwrap_or_default() + "x").unwrap();
                wavelock_build::Kernels::new("kernels"){methods}.embed();
            }}"#
        ),
    );
    project.write("src/main.rs", MAIN);
    project.lock_like_checkout();
    write_kernels(&project);
    project
}

pub(crate) fn formats(listing: &str) -> Vec<&str> {
    listing
        .lines()
        .map(|line| line.rsplit_once(' ').unwrap().0)
        .collect()
}

#[test]
fn each_target_is_embedded_under_its_name() {
    let project = program(
        "targets",
        r#".targets(["GFX942:xnack-", "gfx942-v6", "gfx1100", "gfx1100-wave64", "sm_90"])"#,
    );
    assert_eq!(
        formats(&project.cargo("run").succeeds().out),
        [
            "gfx942 v5-wave64",
            "gfx942-v6 v6-wave64",
            "gfx1100 v5-wave32",
            "gfx1100-wave64 v5-wave64",
            "sm_90 ptx"
        ]
    );
    assert_eq!(
        formats(
            &project
                .cargo("run")
                .env("WAVELOCK_GFX", "gfx1100")
                .succeeds()
                .out
        ),
        ["gfx1100 v5-wave32"]
    );
}

#[test]
fn a_change_to_the_kernel_or_its_inputs_rebuilds_and_nothing_else_does() {
    let project = program("rebuilds", r#".targets(["gfx942"])"#);
    let state = |extra: Option<&str>| {
        let code = project
            .cargo("run")
            .envs(extra.map(|value| ("KERNEL_EXTRA", value)))
            .succeeds()
            .out;
        (project.read("runs").len(), code)
    };

    let mut before = state(None);
    assert_eq!(state(None), before, "a second build");
    project.replace("src/main.rs", "fn main", "\nfn main");
    project.write("kernels/notes.txt", "not source");
    project.write("kernels/src/unused.rs", "// no module");
    assert_eq!(
        state(None),
        before,
        "files that the kernel is not made from"
    );

    for (file, old, new) in [
        ("kernels/src/lib.rs", "1000", "2000"),
        ("helper/src/lib.rs", "{ 1 }", "{ 2 }"),
        ("kernels/Cargo.toml", "default = []", "default = ['more']"),
        ("build.rs", ".embed()", ".no_default_features().embed()"),
        ("build.rs", ".embed()", r#".features(["more"]).embed()"#),
    ] {
        project.replace(file, old, new);
        let after = state(None);
        assert!(
            after.0 == before.0 + 1 && after.1 != before.1,
            "{new} in {file}: {before:?}, then {after:?}"
        );
        before = after;
    }
    assert_eq!(state(None), before, "a build after the changes");
    assert_ne!(
        state(Some("1")).1,
        before.1,
        "a variable that the kernel reads"
    );
}

#[test]
fn the_compilers_warnings_and_errors_show_and_can_be_mended() {
    let project = program("diagnostics", r#".targets(["gfx942", "gfx1100-wave64"])"#);
    project.replace(
        "kernels/src/lib.rs",
        "const FEATURE",
        "fn idle() {}\nconst FEATURE",
    );
    let warned = project.cargo("check").succeeds();
    assert_eq!(
        warned.err.matches("function `idle` is never used").count(),
        1,
        "{}",
        warned.err
    );
    assert!(!warned.err.contains("target-feature"), "{}", warned.err);

    project.replace("kernels/src/lib.rs", "1000 +", "true +");
    project
        .cargo("check")
        .fails()
        .says("error[E0369]")
        .says("src/lib.rs:9:")
        .says("for gfx942");
    project.replace("kernels/src/lib.rs", "true +", "1000 +");
    project.cargo("check").succeeds();
}

#[test]
fn an_undefined_symbol_stops_the_build() {
    let project = program("undefined", r#".targets(["gfx942"])"#);
    project.write(
        "helper/src/lib.rs",
        r#"#![no_std] unsafe extern "C" { pub safe fn number() -> u32; }"#,
    );
    project
        .cargo("check")
        .fails()
        .says("undefined symbol: number");
}

#[test]
fn clippy_and_the_programs_flags_do_not_reach_the_kernel() {
    let project = program("leaks", "");
    project.replace(
        "kernels/src/lib.rs",
        "const FEATURE",
        "#[cfg(any(clippy, debug_assertions))] compile_error!(\"leaked\");\nconst FEATURE",
    );
    // Cargo's own way to set these would compile the build script's dependencies again.
    let settings = r#"unsafe {
        std::env::set_var("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-cpu=x86-64");
        std::env::set_var("CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS", "true");
        std::env::set_var("RUSTC_WRAPPER", "no-such-wrapper");
    }
    wavelock_build"#;
    project.replace("build.rs", "wavelock_build", settings);
    project.cargo("clippy -- -D warnings").succeeds();
}

#[test]
fn docs_rs_needs_no_toolchain_and_others_are_told_what_is_wrong() {
    let project = program("mistakes", "");
    let without_toolchain = || {
        let mut cargo = project.cargo("run");
        cargo.env("WAVELOCK_TOOLCHAIN", project.path("nowhere"));
        cargo
    };
    assert_eq!(without_toolchain().env("DOCS_RS", "1").succeeds().out, "");
    without_toolchain()
        .fails()
        .says("WAVELOCK_TOOLCHAIN names")
        .says("has no bin/rustc");
    project
        .cargo("run")
        .env("WAVELOCK_GFX", "gfx999")
        .fails()
        .says("`gfx999`")
        .says("gfx950");
    project.replace("build.rs", r#""kernels""#, r#""kernel""#);
    project
        .cargo("run")
        .fails()
        .says("kernel is not a library crate");
}
