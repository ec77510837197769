//! The step that tests the HIP back end without an AMD GPU.

use std::path::PathBuf;

use anyhow::Result;
use wavelock_build::Target;

use super::outcome::Outcome;
use crate::backend::{Backend, Device};
use crate::rocm::Rocm;
use crate::runner::{self, SUITE};
use crate::{kernels, shell};

/// Links the host's tests and the suite against the real runtime, and runs them with the stand-in
/// in front of it.
pub(super) fn test() -> Result<Outcome> {
    let Some(rocm) = Rocm::find() else {
        return Ok(Outcome::Skipped(
            "ROCm was not found; `.ci/install-hip` installs enough of it".into(),
        ));
    };
    let stand_in = build_stand_in()?;
    let host_tests = |name: &str| {
        let mut cargo =
            shell::cargo("test --quiet --package host-tests --features hip,cuda --test");
        rocm.configure(cargo.arg(name));
        cargo
    };
    let mut units = shell::cargo("test --quiet --package wavelock-host --features hip,cuda --lib");
    rocm.configure(&mut units);
    shell::run(&mut units)?;
    shell::run(host_tests("hip").args(["--test", "cuda"]))?;
    shell::run(
        host_tests("any_backend")
            .env("LD_PRELOAD", &stand_in)
            .env("WAVELOCK_BACKEND", "hip"),
    )?;
    // Correct Rust on several streams is clean when the stand-in checks it, too.
    let runner = format!("target.'cfg(all())'.runner = [{stand_in:?}]");
    shell::run(
        host_tests("any_backend")
            .args(["--config", &runner, "streams::"])
            .env("WAVELOCK_BACKEND", "hip"),
    )?;

    let program = SUITE.compile(Backend::Hip, &[])?;
    // HIP 6.3 refuses a cooperative launch of more than half of what an RDNA GPU holds.
    shell::in_parallel(
        &[("gfx942", "7.0"), ("gfx1100", "6.3")],
        |&(gfx, version)| {
            let target: Target = gfx.parse()?;
            let code = kernels::build(&SUITE.kernels(), &target)?;
            let backend = Backend::Hip;
            let mut suite = runner::command(&program, &Device { backend, target }, &code);
            shell::run_quietly(
                suite
                    .env("LD_PRELOAD", &stand_in)
                    .env("HIP_STAND_IN_GFX", gfx)
                    .env("HIP_STAND_IN_VERSION", version),
            )
        },
    )?;
    Ok(Outcome::Passed)
}

/// Builds `wavelock-check`, which is also the stand-in, and returns its path.
pub(super) fn build_stand_in() -> Result<PathBuf> {
    // With the host, the simulator gets the same features as in its tests, and is compiled once.
    shell::run(&mut shell::cargo(
        "build --quiet --package wavelock-check --package wavelock-host",
    ))?;
    Ok(shell::target_dir().join("debug/wavelock-check"))
}
