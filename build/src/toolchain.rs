//! Finding a compiler for device code, and running it clear of the build that called us.

use std::env::{self, consts::EXE_SUFFIX};
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use crate::error::{At, Result, TESTED_RUST};
use crate::{Error, Target, files, installation};

/// Older compilers omit LLVM's `convergent` attribute, so the optimiser may break cross-lane code.
const OLDEST_MINOR: u32 = 96;

/// A Rust toolchain that can compile device code: version 1.96 or later, with `rust-src`.
///
/// Only [one release](Self::TESTED) is tested. It need not be a nightly:
/// `RUSTC_BOOTSTRAP` is set, for the device build alone.
///
/// ```
/// match wavelock_build::Toolchain::find() {
///     Ok(toolchain) => println!("Rust {} in {}", toolchain.version(), toolchain.sysroot().display()),
///     Err(missing) => println!("{missing}"),
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Toolchain {
    sysroot: PathBuf,
    version: String,
    /// All of `rustc -vV`, which tells one build of the compiler from another.
    identity: String,
    /// The triple of the machine that it runs on.
    host: String,
}

impl Toolchain {
    /// The release that wavelock is tested with, 1.96.0. Its flags work around what this release's optimiser does to
    /// locks and barriers, and another release may need others.
    pub const TESTED: &str = TESTED_RUST;

    /// The toolchain that `WAVELOCK_TOOLCHAIN` names. Without that variable, the first that will do of
    /// rustup's [`TESTED`](Self::TESTED), the one in [`cache_dir`](Self::cache_dir), the active toolchain,
    /// and rustup's nightly.
    ///
    /// # Errors
    /// If there is none. The message says what each candidate lacks.
    pub fn find() -> Result<Self> {
        if let Some(sysroot) = env::var_os("WAVELOCK_TOOLCHAIN").filter(|value| !value.is_empty()) {
            let sysroot = path::absolute(&sysroot).at(&sysroot)?;
            return Self::open(&sysroot).map_err(|problem| Error::Toolchain { sysroot, problem });
        }
        let candidates: [fn() -> Option<PathBuf>; 4] = [
            || sysroot_of(Command::new("rustup").args(["run", Self::TESTED, "rustc"])),
            || Self::cache_dir().filter(|dir| dir.exists()),
            || {
                sysroot_of(&mut Command::new(
                    env::var_os("RUSTC").unwrap_or("rustc".into()),
                ))
            },
            || sysroot_of(Command::new("rustup").args(["run", "nightly", "rustc"])),
        ];
        let mut rejected = String::new();
        for sysroot in candidates.iter().filter_map(|candidate| candidate()) {
            match Self::open(&sysroot) {
                Ok(toolchain) => return Ok(toolchain),
                Err(problem) => {
                    let line = format!("  {} {problem}\n", sysroot.display());
                    if !rejected.contains(&line) {
                        rejected += &line;
                    }
                }
            }
        }
        Err(Error::NoToolchain { rejected })
    }

    /// Where [`find`](Self::find) looks for a toolchain from elsewhere than rustup: `wavelock/rust-1.96.0` in the user's cache.
    pub fn cache_dir() -> Option<PathBuf> {
        Some(files::user_cache()?.join(format!("rust-{}", Self::TESTED)))
    }

    /// The folder that holds the toolchain's `bin` and `lib`.
    pub fn sysroot(&self) -> &Path {
        &self.sysroot
    }

    /// The compiler's release, such as `1.96.0` or `1.97.0-nightly`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether this is the [`TESTED`](Self::TESTED) release. A build with any other warns.
    pub fn is_tested(&self) -> bool {
        self.version == Self::TESTED
    }

    /// What a build tells its user about this toolchain.
    pub(crate) fn warning(&self) -> Option<String> {
        let (version, tested) = (&self.version, Self::TESTED);
        (!self.is_tested()).then(|| {
            format!(
                "GPU code is compiled by Rust {version}, which is untested and may miscompile locks and \
                 barriers; install the tested one with `rustup toolchain install {tested} --component rust-src`"
            )
        })
    }

    /// Checks that the compiler knows the target's processor, which every build also does.
    ///
    /// # Errors
    /// If it does not. The message lists those that it knows.
    pub fn check(&self, target: &Target) -> Result<()> {
        let mut rustc = self.command("rustc");
        rustc.args(["--print", "target-cpus", "--target", target.triple()]);
        let list = output_of(&mut rustc, "list the compiler's processors")?;
        let known: Vec<_> = (list
            .lines()
            .filter_map(|line| line.split_whitespace().next()))
        .filter(|name| name.parse::<Target>().is_ok())
        .collect();
        if known.contains(&target.processor()) {
            return Ok(());
        }
        let problem = format!(
            "Rust {} knows no such processor; choose one of {}",
            self.version,
            known.join(", ")
        );
        Err(Error::Target {
            name: target.to_string(),
            problem,
        })
    }

    /// On failure, says what the toolchain lacks, as the rest of a sentence about it.
    fn open(sysroot: &Path) -> std::result::Result<Self, String> {
        let identity = output_of(
            Command::new(program(sysroot, "rustc")).arg("-vV"),
            "run rustc",
        )
        .map_err(|_| "has no bin/rustc that runs")?;
        let field = |name| identity.lines().find_map(|line| line.strip_prefix(name));
        let version = field("release: ")
            .unwrap_or("of no known version")
            .to_owned();
        let host = field("host: ").unwrap_or_default().to_owned();
        let toolchain = Self {
            sysroot: sysroot.to_owned(),
            version,
            identity,
            host,
        };
        if !is_recent(&toolchain.version) {
            Err(format!("is Rust {}, too old", toolchain.version))
        } else if !toolchain.library().join("core").is_dir() {
            Err("lacks rust-src (`rustup component add rust-src` adds it)".into())
        } else if !program(sysroot, "cargo").is_file() {
            Err("has no bin/cargo".into())
        } else if let Some(file) = installation::missing_file(sysroot, &toolchain.host) {
            Err(format!("is damaged: it lacks {}", file.display()))
        } else {
            Ok(toolchain)
        }
    }

    pub(crate) fn identity(&self) -> &str {
        &self.identity
    }

    /// The sources of the standard library.
    pub(crate) fn library(&self) -> PathBuf {
        self.sysroot.join("lib/rustlib/src/rust/library")
    }

    /// The compiler's own LLVM, `libLLVM.so.VERSION`. The `libLLVM-VERSION.so` beside it is a linker script.
    pub(crate) fn llvm(&self) -> Result<PathBuf> {
        let dir = self.sysroot.join("lib");
        let mut files = std::fs::read_dir(&dir).at(&dir)?.flatten();
        let llvm = files.find(|file| {
            file.file_name()
                .as_encoded_bytes()
                .starts_with(b"libLLVM.so")
        });
        llvm.map(|file| file.path())
            .ok_or_else(|| Error::Toolchain {
                sysroot: self.sysroot.clone(),
                problem: "has no lib/libLLVM.so".into(),
            })
    }

    /// The linker that rustc runs for AMD code.
    pub(crate) fn linker(&self) -> Command {
        let tools = self.sysroot.join("lib/rustlib").join(&self.host);
        Command::new(program(&tools, "rust-lld"))
    }

    /// One of the toolchain's programs, without the settings of any cargo that is running us.
    pub(crate) fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(&self.sysroot, name));
        for (variable, _) in env::vars_os().filter(|(variable, _)| belongs_to_outer_build(variable))
        {
            command.env_remove(variable);
        }
        command
            .env("CARGO", program(&self.sysroot, "cargo"))
            .env("RUSTC", program(&self.sysroot, "rustc"))
            .env("RUSTC_BOOTSTRAP", "1")
            // Empty, not absent, so that they also override cargo's configuration files.
            .env("RUSTC_WRAPPER", "")
            .env("RUSTC_WORKSPACE_WRAPPER", "");
        command
    }
}

/// Runs a tool that was asked to `action`, and returns its standard output.
pub(crate) fn output_of(command: &mut Command, action: &str) -> Result<String> {
    let output = command.output().at(command.get_program())?;
    if !output.status.success() {
        return Err(Error::Tool {
            action: action.to_owned(),
            output: String::from_utf8_lossy(&output.stderr).into(),
        });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn program(sysroot: &Path, name: &str) -> PathBuf {
    sysroot.join("bin").join(format!("{name}{EXE_SUFFIX}"))
}

fn sysroot_of(rustc: &mut Command) -> Option<PathBuf> {
    // Otherwise rustup would download a toolchain that a `rust-toolchain.toml` names.
    rustc
        .args(["--print", "sysroot"])
        .env("RUSTUP_AUTO_INSTALL", "0");
    Some(output_of(rustc, "find the sysroot").ok()?.trim_end().into())
}

/// A nightly of 1.96 may be older than the change that 1.96 is needed for.
fn is_recent(version: &str) -> bool {
    let minor = version
        .split('.')
        .nth(1)
        .and_then(|minor| minor.parse::<u32>().ok());
    minor.is_some_and(|minor| {
        minor > OLDEST_MINOR || (minor == OLDEST_MINOR && !version.contains("nightly"))
    })
}

/// Whether a variable says how to compile, as opposed to how to reach crates or share the processors.
fn belongs_to_outer_build(variable: &OsStr) -> bool {
    const OUTER: [&str; 7] = [
        "CARGO_",
        "__CARGO_",
        "RUSTC",
        "RUSTDOC",
        "RUSTFLAGS",
        "CLIPPY_",
        "OUT_DIR",
    ];
    const SHARED: [&str; 7] = [
        "CARGO_HOME",
        "CARGO_MAKEFLAGS",
        "CARGO_BUILD_JOBS",
        "CARGO_NET_",
        "CARGO_HTTP_",
        "CARGO_REGISTR",
        "CARGO_TERM_",
    ];
    let variable = variable.to_string_lossy();
    let is_in = |prefixes: &[&str]| prefixes.iter().any(|prefix| variable.starts_with(prefix));
    // Build scripts and macros still need the host's linker.
    let is_linker = variable.starts_with("CARGO_TARGET_") && variable.ends_with("_LINKER");
    is_in(&OUTER) && !is_in(&SHARED) && !is_linker
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compilers_that_may_omit_convergent_are_too_old() {
        for version in ["1.96.0", "1.96.1", "1.97.0-nightly", "1.100.0"] {
            assert!(is_recent(version), "{version}");
        }
        for version in ["1.95.0", "1.96.0-nightly", "1.9.0", "unknown"] {
            assert!(!is_recent(version), "{version}");
        }
    }

    #[test]
    fn only_the_way_to_crates_and_processors_is_inherited() {
        for variable in [
            "RUSTFLAGS",
            "CARGO_ENCODED_RUSTFLAGS",
            "RUSTC_WORKSPACE_WRAPPER",
            "CARGO_PROFILE_RELEASE_LTO",
            "CARGO_BUILD_TARGET",
            "CARGO_FEATURE_HIP",
            "CLIPPY_ARGS",
        ] {
            assert!(belongs_to_outer_build(variable.as_ref()), "{variable}");
        }
        for variable in [
            "PATH",
            "CARGO_HOME",
            "CARGO_MAKEFLAGS",
            "CARGO_NET_OFFLINE",
            "CARGO_REGISTRIES_OURS_INDEX",
            "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER",
        ] {
            assert!(!belongs_to_outer_build(variable.as_ref()), "{variable}");
        }
    }
}
