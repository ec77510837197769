//! The machine code that one call of a lock adds to a kernel.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol, SymbolKind};
use wavelock_build::{Kernels, Target};

use crate::{kernels, shell};

/// Each call, and its twin that does the same work with no lock.
const CALLS: [(&str, &str); 3] = [
    ("with", "bare"),
    ("combine", "bare"),
    ("with_both", "bare_both"),
];

/// Prints a table for each of `targets`. `file` stands in for a build of `tests/bench/sizes`.
pub(crate) fn report(targets: &[Target], file: Option<&Path>) -> Result<()> {
    ensure!(
        file.is_none() || targets.len() == 1,
        "`--code` needs `--gfx` with the one target that the file is for"
    );
    let crate_dir = shell::root().join("tests/bench/sizes");
    for target in targets {
        let path = match file {
            Some(file) => file.to_owned(),
            None => kernels::build(&Kernels::new(&crate_dir), target)?,
        };
        match machine_code(&path, target)? {
            Some(code) => print(target, &code)
                .with_context(|| format!("cannot measure {}", path.display()))?,
            None => println!("{target}: skipped, since ptxas is not on the PATH"),
        }
    }
    Ok(())
}

/// The ELF file that the GPU would run, or `None` if that takes a `ptxas` and there is none.
fn machine_code(path: &Path, target: &Target) -> Result<Option<Vec<u8>>> {
    let read =
        |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    if !target.is_nvidia() {
        return read(path).map(Some);
    }
    let cubin = tempfile::NamedTempFile::new()?;
    let mut ptxas = Command::new("ptxas");
    ptxas
        .arg(format!("-arch={target}"))
        .arg("-o")
        .args([cubin.path(), path]);
    let status = match ptxas.status() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        status => status.context("cannot start ptxas")?,
    };
    ensure!(status.success(), "ptxas refused {}", path.display());
    read(cubin.path()).map(Some)
}

fn print(target: &Target, code: &[u8]) -> Result<()> {
    let file = object::File::parse(code)?;
    let functions = file
        .symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text);
    let sizes = functions.map(|symbol| Ok((symbol.name()?, symbol.size() as i64)));
    let sizes: HashMap<&str, i64> = sizes.collect::<Result<_>>()?;
    let size = |name: &str, calls: u32| {
        let kernel = format!("{name}_{calls}");
        sizes
            .get(kernel.as_str())
            .with_context(|| format!("it has no kernel `{kernel}`"))
    };

    println!("{target}: bytes that a call adds to a kernel");
    println!("  {:<12}{:>10}{:>14}", "", "the first", "each further");
    let mut measured = 0;
    for (call, bare) in CALLS {
        let [first, four] = [
            size(call, 1)? - size(bare, 1)?,
            size(call, 4)? - size(bare, 4)?,
        ];
        println!("  {call:<12}{first:>10}{:>14}", (four - first) / 3);
        measured += size(call, 1)? + size(call, 4)?;
    }
    // ptxas puts a copy of each function inside every kernel that calls it.
    if !target.is_nvidia() {
        let twins = sizes.iter().filter(|(name, _)| name.starts_with("bare_"));
        let shared =
            sizes.values().sum::<i64>() - measured - twins.map(|(_, size)| size).sum::<i64>();
        println!("  and {shared} in functions that the kernels share");
    }
    Ok(())
}
