//! A user's project in a temporary folder, and the tools that run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// The top of the repository.
pub(crate) fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

/// One target folder serves all projects and the examples, so their common dependencies are compiled once.
pub(crate) fn shared_target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("stable")
}

/// A folder outside the checkout, with spaces in its path.
pub(crate) struct Project(TempDir);

impl Project {
    pub(crate) fn new() -> Self {
        Self(TempDir::with_prefix("a user's project ").unwrap())
    }

    pub(crate) fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(file)
    }

    pub(crate) fn write(&self, file: impl AsRef<Path>, text: impl AsRef<[u8]>) {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub(crate) fn replace(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "{file} lacks `{old}`");
        self.write(file, text.replace(old, new));
    }

    /// Starts from the versions that the checkout has locked, which are downloaded and compiled already.
    pub(crate) fn lock_like_checkout(&self) {
        fs::copy(checkout().join("Cargo.lock"), self.path("Cargo.lock")).unwrap();
    }

    /// Stable's cargo, in this project. `words` are split at spaces.
    pub(crate) fn cargo(&self, words: &str) -> Command {
        let mut cargo = Command::new("rustup");
        cargo
            .args(["run", "stable", "cargo"])
            .args(words.split(' '))
            .current_dir(self.path(""));
        cargo
            .env("CARGO_TARGET_DIR", shared_target_dir())
            .env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo
            .env("CARGO_TERM_COLOR", "never")
            .env_remove("WAVELOCK_GFX");
        cargo
    }
}

/// What a command printed.
pub(crate) struct Printed {
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Printed {
    #[track_caller]
    pub(crate) fn says(&self, text: &str) -> &Self {
        assert!(
            self.err.contains(text),
            "expected `{text}` in:\n{}",
            self.err
        );
        self
    }
}

pub(crate) trait Expect {
    fn ends(&mut self, in_success: bool) -> Printed;

    #[track_caller]
    fn succeeds(&mut self) -> Printed {
        self.ends(true)
    }

    #[track_caller]
    fn fails(&mut self) -> Printed {
        self.ends(false)
    }
}

impl Expect for Command {
    #[track_caller]
    fn ends(&mut self, in_success: bool) -> Printed {
        let output = self.output().unwrap();
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert_eq!(
            output.status.success(),
            in_success,
            "{self:?} ended with {}\n{out}{err}",
            output.status
        );
        Printed { out, err }
    }
}
