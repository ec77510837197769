//! What a kernel's code depends on, so that a build script runs again exactly when one of them changes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::cargo::{Package, Report};
use crate::error::{At, Result};

#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) files: BTreeSet<PathBuf>,
    /// The variables that the code reads with `env!`.
    pub(crate) variables: BTreeSet<String>,
}

impl Inputs {
    /// `dep_info` is the `.d` file in which cargo lists the sources of `package` and of its local dependencies.
    pub(crate) fn of(
        package: &Package,
        report: &Report,
        dep_info: &Path,
        target_dir: &Path,
    ) -> Result<Self> {
        let mut files: BTreeSet<_> =
            prerequisites(&fs::read_to_string(dep_info).at(dep_info)?).collect();
        files.extend(
            report
                .artifacts
                .iter()
                .map(|artifact| artifact.manifest_path.clone()),
        );
        files.extend(["Cargo.toml", "Cargo.lock"].map(|file| package.workspace.join(file)));
        // Cargo takes a file that this very build wrote, or one that is missing, for a change.
        files.retain(|file| !file.starts_with(target_dir) && file.exists());

        // Only rustc's own `.d` files, one beside each crate's metadata, list variables.
        let mut variables = BTreeSet::new();
        for rmeta in report
            .artifacts
            .iter()
            .filter_map(|artifact| artifact.file("rmeta"))
        {
            let stem = rmeta.file_stem().unwrap_or_default().to_string_lossy();
            let path = rmeta
                .with_file_name(stem.strip_prefix("lib").unwrap_or(&stem))
                .with_extension("d");
            variables
                .extend(variables_read(&fs::read_to_string(&path).at(&path)?).map(String::from));
        }
        Ok(Self { files, variables })
    }
}

/// The files after the colon of a make rule, in which a backslash escapes a space.
fn prerequisites(rule: &str) -> impl Iterator<Item = PathBuf> {
    let (_, list) = rule
        .lines()
        .next()
        .and_then(|line| line.split_once(": "))
        .unwrap_or_default();
    let files: Vec<_> = list
        .replace("\\ ", "\0")
        .split(' ')
        .map(|file| file.replace('\0', " ").into())
        .collect();
    files.into_iter()
}

/// Leaves out those that cargo sets itself.
fn variables_read(dep_info: &str) -> impl Iterator<Item = &str> {
    let names = dep_info
        .lines()
        .filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next());
    names.filter(|name| !name.starts_with("CARGO") && *name != "OUT_DIR")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaped_space_stays_in_its_path() {
        let files: Vec<_> =
            prerequisites("/my\\ work/libk.rlib: /my\\ work/lib.rs /b.rs\n").collect();
        assert_eq!(files, ["/my work/lib.rs", "/b.rs"].map(PathBuf::from));
    }

    #[test]
    fn variables_that_cargo_sets_are_no_inputs() {
        let text = "k.d: lib.rs\n\n# env-dep:CARGO_PKG_NAME=k\n# env-dep:OUT_DIR=/o\n# env-dep:SIZE=4\n# env-dep:UNSET\n";
        assert_eq!(variables_read(text).collect::<Vec<_>>(), ["SIZE", "UNSET"]);
    }
}
