//! Getting the compiler for device code.

use std::env;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};
use wavelock_build::Toolchain;

use crate::shell;

const VERSION: &str = Toolchain::TESTED;

/// What installs the tested toolchain.
#[derive(Clone, Copy)]
pub(crate) enum Installer {
    Micromamba,
    Rustup,
}

/// The toolchain that `WAVELOCK_TOOLCHAIN` names, or else the tested one, which is installed if it is
/// missing or damaged. If that fails, any other that will do.
pub(crate) fn get() -> Result<&'static Toolchain> {
    static FOUND: OnceLock<Result<Toolchain>> = OnceLock::new();
    let found = FOUND.get_or_init(find_or_install);
    found.as_ref().map_err(|error| anyhow!("{error:#}"))
}

fn find_or_install() -> Result<Toolchain> {
    let found = Toolchain::find();
    let Some(installer) = Installer::needed_for(found.as_ref().ok()) else {
        return Ok(found?);
    };
    match (installer.install(), found) {
        (Ok(tested), _) => Ok(tested),
        (Err(error), Ok(untested)) => {
            eprintln!("warning: cannot install Rust {VERSION}: {error:#}");
            Ok(untested)
        }
        (Err(error), Err(missing)) => bail!("cannot install Rust {VERSION}: {error:#}\n{missing}"),
    }
}

impl Installer {
    /// What [`get`] will run, given the toolchain that there is now.
    pub(crate) fn needed_for(found: Option<&Toolchain>) -> Option<Self> {
        let is_named = env::var_os("WAVELOCK_TOOLCHAIN").is_some_and(|value| !value.is_empty());
        if is_named || found.is_some_and(Toolchain::is_tested) {
            return None;
        }
        let mut installers = [Self::Micromamba, Self::Rustup].into_iter();
        installers.find(|installer| shell::works(installer.program(), &["--version"]))
    }

    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Micromamba => "micromamba",
            Self::Rustup => "rustup",
        }
    }

    fn install(self) -> Result<Toolchain> {
        let dir = Toolchain::cache_dir().context("there is no home folder; set XDG_CACHE_HOME")?;
        let _lock = lock(&dir).with_context(|| {
            let dir = dir.display();
            format!("cannot write beside {dir}; set XDG_CACHE_HOME to a folder of yours")
        })?;
        let tested = || Toolchain::find().ok().filter(Toolchain::is_tested);
        // Another xtask may have installed it while this one waited.
        if let Some(toolchain) = tested() {
            return Ok(toolchain);
        }

        let program = self.program();
        eprintln!(
            "{:>12} Rust {VERSION} with {program}, for GPU code",
            "Installing"
        );
        match self {
            Self::Micromamba => micromamba_create(&dir)?,
            Self::Rustup => {
                rustup_install()?;
                // rustup trusts its own records, and does not notice that files are gone.
                if tested().is_none() {
                    eprintln!("{:>12} Rust {VERSION}, which is damaged", "Replacing");
                    shell::run(Command::new("rustup").args(["toolchain", "uninstall", VERSION]))?;
                    rustup_install()?;
                }
            }
        }
        tested().with_context(|| format!("what {program} installed cannot compile GPU code"))
    }
}

fn lock(dir: &Path) -> std::io::Result<File> {
    fs::create_dir_all(dir.parent().unwrap_or(dir))?;
    let file = File::create(dir.with_added_extension("lock"))?;
    file.lock().map(|()| file)
}

fn micromamba_create(dir: &Path) -> Result<()> {
    // micromamba refuses a folder that holds part of an installation.
    if dir.exists() {
        fs::remove_dir_all(dir).with_context(|| format!("cannot remove {}", dir.display()))?;
    }
    shell::run(
        Command::new("micromamba")
            .args("create --yes --quiet --override-channels --channel conda-forge".split(' '))
            .arg("--prefix")
            .arg(dir)
            .args(["rust", "rust-src"].map(|package| format!("{package}={VERSION}"))),
    )
}

/// `cargo xtask test` also lints device code and disassembles it.
fn rustup_install() -> Result<()> {
    let components = ["rust-src", "clippy", "llvm-tools"].map(|name| ["--component", name]);
    shell::run(
        Command::new("rustup")
            .args(["toolchain", "install", VERSION])
            .args(["--profile", "minimal", "--no-self-update"])
            .args(components.as_flattened()),
    )
}
