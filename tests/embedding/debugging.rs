//! What a panic says in a project with no settings, and with `WAVELOCK_DEBUG`.

use crate::project::{Expect, Project, checkout};

const KERNEL: &str = r#"#![no_std]

#[wavelock::kernel]
pub fn check(input: &[u8]) {
    let byte = input[wavelock::grid::thread_index()];
    debug_assert!(byte != 1, "a one");
    assert!(byte + 1 != 0, "it wrapped");
}
"#;

/// Prints whether a GPU would get code with a stack, and then how each launch ends.
const MAIN: &str = r#"use wavelock_host::{Backend, Options, Shape};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let code = wavelock_host::kernels!();
    println!("stack: {}", wavelock_sim::CodeObject::parse(code[0].1)?.kernel("check")?.dynamic_stack);
    let device = Options::new().backend(Backend::Sim).open(code)?;
    for (input, threads) in [(&[0; 100][..], 101), (&[1], 1), (&[255], 1)] {
        let input = device.buffer(input)?;
        match device.launch(debugged_kernels::check(&input), Shape::new(1, threads)) {
            Ok(_) => println!("ok"),
            Err(error) => println!("{}", error.to_string().split_once("src/").unwrap().1),
        }
    }
    Ok(())
}
"#;

fn project() -> Project {
    let project = Project::new();
    let [build, device, host, sim] =
        ["build", "device", "host", "sim"].map(|dir| checkout().join(dir));
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\n");
    project.write(
        "kernels/Cargo.toml",
        package("debugged-kernels") + &format!("wavelock.path = {device:?}"),
    );
    project.write(
        "Cargo.toml",
        package("debugged")
            + &format!(
                "debugged-kernels.path = 'kernels'\nwavelock-host.path = {host:?}\n\
                 wavelock-sim = {{ path = {sim:?}, default-features = false }}\n\
                 [build-dependencies]\nwavelock-build.path = {build:?}\n[workspace]"
            ),
    );
    project.write(
        "build.rs",
        r#"fn main() { wavelock_build::Kernels::new("kernels").targets(["gfx942"]).embed() }"#,
    );
    project.write("kernels/src/lib.rs", KERNEL);
    project.write("src/main.rs", MAIN);
    project.lock_like_checkout();
    project
}

#[test]
fn the_simulator_has_messages_by_default_and_a_variable_turns_every_check_on() {
    const OUT_OF_BOUNDS: &str = "lib.rs:5, in thread 100 of workgroup 0: index out of bounds: the len is 100 but the index is 100";
    let project = project();
    let by_default = project
        .cargo("run")
        .env_remove("WAVELOCK_DEBUG")
        .succeeds()
        .out;
    assert_eq!(
        Vec::from_iter(by_default.lines()),
        [
            "stack: false",
            OUT_OF_BOUNDS,
            "ok",
            "lib.rs:7, in thread 0 of workgroup 0: it wrapped"
        ]
    );

    // On a GPU that kernel needs no stack, so its messages must not depend on the setting.
    let cramped = project
        .cargo("run")
        .env_remove("WAVELOCK_DEBUG")
        .env("WAVELOCK_STACK", "16")
        .succeeds();
    assert_eq!(cramped.out, by_default);

    let debugged = project
        .cargo("run")
        .env("WAVELOCK_DEBUG", "1")
        .succeeds()
        .out;
    assert_eq!(
        Vec::from_iter(debugged.lines()),
        [
            "stack: true",
            OUT_OF_BOUNDS,
            "lib.rs:6, in thread 0 of workgroup 0: a one",
            "lib.rs:7, in thread 0 of workgroup 0: attempt to add with overflow"
        ]
    );

    let refused = project.cargo("run").env("WAVELOCK_DEBUG", "yes").fails();
    refused.says("WAVELOCK_DEBUG").says("set it to 1 or 0");
}
