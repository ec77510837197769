//! Builds on a machine whose ROCm is in an unusual place, and knows GPUs that the driver does not list.

use std::env;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::build_script::{formats, program};
use crate::project::{Expect, Project, shared_target_dir};

/// A HIP 6 runtime with the GPUs that `HIP_VISIBLE_DEVICES` picks of two. No compiler knows the second.
const RUNTIME: &str = r#"
fn gpus() -> Vec<&'static str> {
    let all = ["gfx1100\0", "gfx9999:sramecc+:xnack-\0"];
    let visible = std::env::var("HIP_VISIBLE_DEVICES").unwrap();
    visible.split(',').map(|index| all[index.parse::<usize>().unwrap()]).collect()
}

#[no_mangle]
extern "C" fn hipRuntimeGetVersion(version: &mut i32) -> i32 {
    *version = 60_342_134;
    0
}

#[no_mangle]
extern "C" fn hipGetDeviceCount(count: &mut i32) -> i32 {
    *count = gpus().len() as i32;
    0
}

#[no_mangle]
extern "C" fn hipGetDevicePropertiesR0600(properties: &mut [u8; 1472], device: i32) -> i32 {
    let name = gpus()[device as usize];
    properties[1160..][..name.len()].copy_from_slice(name.as_bytes());
    0
}
"#;

const ROOT: &str = "ROCm, moved";

fn install_runtime(project: &Project) {
    project.write(format!("{ROOT}/include/hip/hip_runtime_api.h"), "");
    project.write(format!("{ROOT}/lib/amdhip64.rs"), RUNTIME);
    symlink("/bin/false", project.path(ROOT).join("hipconfig")).unwrap();
    Command::new("rustup")
        .args("run stable rustc --crate-type=cdylib amdhip64.rs".split(' '))
        .current_dir(project.path(ROOT).join("lib"))
        .succeeds();
}

fn cargo(project: &Project, words: &str, visible: &str) -> Command {
    let mut cargo = project.cargo(words);
    cargo.env("ROCM_PATH", project.path(ROOT));
    cargo.env("HIP_VISIBLE_DEVICES", visible);
    // A real ROCm on this machine must not win, by its variable or its `hipconfig`.
    let path = env::var_os("PATH").unwrap();
    let path = [project.path(ROOT)]
        .into_iter()
        .chain(env::split_paths(&path));
    cargo.env("PATH", env::join_paths(path).unwrap());
    cargo.env_remove("HIP_PATH");
    cargo
}

#[test]
fn the_gpus_that_hip_opens_are_embedded_or_else_a_simulated_one() {
    let project = program("asks", "");
    install_runtime(&project);
    let run = |visible| cargo(&project, "run", visible).succeeds();
    assert_eq!(formats(&run("0").out), ["gfx1100 v5-wave32"]);
    let unknown = run("1");
    assert_eq!(formats(&unknown.out), ["gfx942 v5-wave64"]);
    unknown.says("cannot build for `gfx9999`");
}

#[test]
fn a_program_finds_the_runtime_that_it_was_linked_with() {
    let project = program("run-path", r#".targets(["gfx942"])"#);
    install_runtime(&project);
    let search =
        r#"println!("cargo::rustc-link-search={}/lib", env!("ROCM_PATH")); wavelock_build"#;
    project.replace("build.rs", "wavelock_build", search);
    project.write(
        "src/main.rs",
        r#"#[link(name = "amdhip64")]
        unsafe extern "C" { safe fn hipRuntimeGetVersion(version: &mut i32) -> i32; }
        fn main() { let mut version = 0; hipRuntimeGetVersion(&mut version); print!("{version}"); }"#,
    );
    cargo(&project, "build", "0").succeeds();
    let mut program = Command::new(shared_target_dir().join("debug/run-path"));
    assert_eq!(program.env_clear().succeeds().out, "60342134");
}
