//! The step that runs HIP programs under `wavelock-check`.

use anyhow::Result;
use wavelock_build::Toolchain;

use super::hip;
use super::outcome::Outcome;
use crate::shell::{self, cargo};

pub(super) fn test() -> Result<Outcome> {
    let has = |path| Toolchain::cache_dir().is_some_and(|dir| dir.with_file_name(path).exists());
    if !has("hip-sdk/debian") || !has("hip/lib") {
        return Ok(Outcome::Skipped(
            "HIP's headers or runtime are missing; `.ci/install-hip-sdk` and `.ci/install-hip` install them".into(),
        ));
    }
    hip::build_stand_in()?;
    shell::run(&mut cargo("test --quiet --package check-tests"))?;
    Ok(Outcome::Passed)
}
