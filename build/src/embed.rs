//! The build script's side: which targets to build, and what to tell cargo.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, panic, thread};

use wavelock_gfx::Name;

use crate::debug::{self, Debugging};
use crate::error::{At, Result};
use crate::kernels::{Built, Job};
use crate::{Error, Kernels, Target, Toolchain, files, link_rocm, target};

/// Writes `wavelock_kernels.rs`: one expression of type `&[(&str, &[u8])]`, each target's name and code.
pub(crate) fn run(kernels: &Kernels) -> Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or_else(|| Error::Tool {
        action: "embed kernels".into(),
        output: "OUT_DIR is not set: call `embed` from a build script, and `build` from anywhere else".into(),
    })?);
    for variable in [
        "DOCS_RS",
        "WAVELOCK_GFX",
        "WAVELOCK_TOOLCHAIN",
        debug::VARIABLE,
    ] {
        println!("cargo::rerun-if-env-changed={variable}");
    }

    let mut entries = String::new();
    if env::var_os("DOCS_RS").is_none() {
        link_rocm();
        let job = kernels.prepare(Some(outer_target_dir(&out_dir)))?;
        if let Some(warning) = job.toolchain.warning() {
            println!("cargo::warning={warning}");
        }
        let variable = env::var_os("WAVELOCK_GFX").unwrap_or_default();
        let targets = choose_targets(&variable.to_string_lossy(), &kernels.targets, || {
            present_and_known(&job.toolchain)
        })?;
        let builds = build_all(&job, &targets, &out_dir)?;
        tell_cargo(&builds);
        for target in &targets {
            entries += &format!(
                r#"("{target}", include_bytes!(concat!(env!("OUT_DIR"), "/wavelock-{target}")).as_slice()),"#
            );
        }
    }
    let path = out_dir.join("wavelock_kernels.rs");
    fs::write(
        &path,
        format!("{{ const KERNELS: &[(&str, &[u8])] = &[{entries}]; KERNELS }}\n"),
    )
    .at(&path)
}

fn choose_targets(
    variable: &str,
    given: &[String],
    present: impl FnOnce() -> Vec<Target>,
) -> Result<Vec<Target>> {
    let mut names: Vec<_> = variable
        .split([',', ';', ' '])
        .filter(|name| !name.is_empty())
        .collect();
    if names.is_empty() {
        names.extend(given.iter().map(String::as_str));
    }
    let mut targets = match names.is_empty() {
        true => present(),
        false => names.into_iter().map(str::parse).collect::<Result<_>>()?,
    };
    // Without a simulated target, tests would fail on a machine with an older or newer GPU.
    let only_ptx = !targets.is_empty() && targets.iter().all(Target::is_nvidia);
    if !only_ptx && !targets.iter().any(|target| target.0.is_simulated()) {
        targets.push(Target(Name::default()));
    }
    Ok(target::distinct(targets))
}

/// A GPU that is newer than the compiler must not keep its owner from building for the simulator.
fn present_and_known(toolchain: &Toolchain) -> Vec<Target> {
    for variable in wavelock_gfx::VARIABLES {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let mut targets = Target::present();
    targets.retain(|target| {
        let warn = |error: &Error| println!("cargo::warning={error}");
        toolchain.check(target).inspect_err(warn).is_ok()
    });
    targets
}

/// The target folder of the running cargo, in which debug and release builds, `check` and clippy can share
/// the kernels. Cargo does not name it to build scripts, but leaves these files at its top.
fn outer_target_dir(out_dir: &Path) -> &Path {
    let is_top = |dir: &&Path| {
        [".rustc_info.json", "CACHEDIR.TAG"]
            .iter()
            .any(|file| dir.join(file).exists())
    };
    // `OUT_DIR` is at most `TRIPLE/PROFILE/build/PACKAGE/HASH/out` below it.
    out_dir.ancestors().take(7).find(is_top).unwrap_or(out_dir)
}

/// Builds for `target`, and copies the code to `out_dir`, since another profile's build script may link the
/// original again.
fn build_into(job: &Job, target: &Target, out_dir: &Path) -> Result<Built> {
    /// Code without this global has nowhere to put a message.
    const CONSOLE: &[u8] = b"WAVELOCK_CONSOLE";

    let built = job.build(target, job.debugging)?;
    let mut code = fs::read(&built.code).at(&built.code)?;
    if job.debugging.panic_messages.is_none()
        && target.0.is_simulated()
        && code.windows(CONSOLE.len()).any(|bytes| bytes == CONSOLE)
    {
        let debugging = Debugging {
            panic_messages: Some(true),
            ..job.debugging
        };
        let copy = job.build(target, debugging)?.code;
        code = wavelock_gfx::bundle(&code, &fs::read(&copy).at(&copy)?);
    }
    let path = out_dir.join(format!("wavelock-{target}"));
    fs::write(&path, code).at(&path)?;
    Ok(built)
}

fn build_all(job: &Job, targets: &[Target], out_dir: &Path) -> Result<Vec<Built>> {
    targets
        .iter()
        .try_for_each(|target| job.toolchain.check(target))?;
    let lock_file = job.package.workspace.join("Cargo.lock");
    let locked_at = files::modified(&lock_file).ok();

    let jobs = env::var("NUM_JOBS")
        .ok()
        .and_then(|jobs| jobs.parse().ok())
        .unwrap_or(1);
    let mut builds = Vec::new();
    for batch in targets.chunks(usize::max(jobs, 1)) {
        thread::scope(|scope| {
            let threads: Vec<_> = batch
                .iter()
                .map(|target| scope.spawn(|| build_into(job, target, out_dir)))
                .collect();
            for thread in threads {
                builds.push(
                    thread
                        .join()
                        .unwrap_or_else(|payload| panic::resume_unwind(payload))?,
                );
            }
            Ok(())
        })?;
    }

    // A kernel crate outside the program's workspace has a lock file of its own. If this build wrote it,
    // cargo would take it for a change made since the script started, and run the script once more.
    if files::modified(&lock_file).ok() != locked_at {
        files::set_modified(&lock_file, files::modified(&job.package.manifest)?)?;
    }
    Ok(builds)
}

fn tell_cargo(builds: &[Built]) {
    for file in builds
        .iter()
        .flat_map(|built| &built.inputs.files)
        .collect::<BTreeSet<_>>()
    {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    for variable in builds
        .iter()
        .flat_map(|built| &built.inputs.variables)
        .collect::<BTreeSet<_>>()
    {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let mut seen = BTreeSet::new();
    let warnings = builds
        .iter()
        .flat_map(|built| &built.warnings)
        .filter(|warning| seen.insert(*warning));
    for line in warnings.flat_map(|warning| warning.trim_end().lines()) {
        println!("cargo::warning={line}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(variable: &str, given: &[&str]) -> Vec<String> {
        let given: Vec<_> = given.iter().map(ToString::to_string).collect();
        choose_targets(variable, &given, || vec!["gfx1010".parse().unwrap()])
            .unwrap()
            .iter()
            .map(Target::to_string)
            .collect()
    }

    #[test]
    fn the_variable_overrides_the_script_which_overrides_the_default() {
        assert_eq!(
            names("gfx90a, GFX1100;gfx90a:xnack-", &["gfx950"]),
            ["gfx90a", "gfx1100"]
        );
        assert_eq!(names("", &["gfx950", "sm_90"]), ["gfx950", "sm_90"]);
        assert_eq!(names("", &[])[0], "gfx1010");
    }

    #[test]
    fn amd_targets_that_are_not_simulated_get_one_that_is() {
        assert_eq!(names("", &[]), ["gfx1010", "gfx942"]);
        assert_eq!(names("gfx906,sm_90", &[]), ["gfx906", "sm_90", "gfx942"]);
        assert_eq!(
            names("gfx906,gfx11-generic", &[]),
            ["gfx906", "gfx11-generic"]
        );
        assert_eq!(names("sm_90", &[]), ["sm_90"]);
        assert_eq!(
            choose_targets("", &[], Vec::new).unwrap(),
            ["gfx942".parse().unwrap()]
        );
    }
}
