//! The mutation check: without any one of the device crate's orderings, the suite must fail.

mod scratch;
mod site;
mod table;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use wavelock_build::Target;

use self::scratch::Scratch;
use self::site::Site;
use self::table::{NOT_LOCKS, Proof, TABLE};
use crate::backend::{Backend, Device};
use crate::runner::{self, SUITE};
use crate::shell::{self, root};

/// If this is set, only the sites whose description contains it are tried.
const FILTER: &str = "WAVELOCK_MUTANTS";

pub(crate) fn check() -> Result<()> {
    let (mut plan, filter) = (plan()?, env::var(FILTER).unwrap_or_default());
    plan.retain(|(site, _)| site.to_string().contains(&filter));
    ensure!(
        !plan.is_empty(),
        "no ordering fits {FILTER}={filter}; give part of a path, such as `rwlock/`"
    );
    let program = SUITE.compile(Backend::Sim, &[])?;
    pass_unmutated(&program, &plan)?;
    // Last out, first back in: there are only ever as many copies in use as there are workers.
    let idle = Mutex::new((0..plan.len()).rev().map(Scratch::new).collect::<Vec<_>>());
    let idle = || idle.lock().expect("no worker panics with the list");
    let survivors = shell::in_parallel(&plan, |(site, proof)| {
        let scratch = idle().pop().context("a copy for each site")?;
        let (verdict, by) = match **proof {
            Proof::Unseen(why) => ("Exempt", why.into()),
            Proof::Model(name) => (verdict(scratch.model_fails(site, name)?), name.into()),
            Proof::Fails { module, case, on } => {
                let target = on.parse()?;
                let code = scratch.build(site, module, &target)?;
                let caught = fails(&program, &code, target, case)?;
                (verdict(caught), format!("{case} on {on}"))
            }
        };
        idle().push(scratch);
        eprintln!("{verdict:>12} {site}: {by}");
        Ok((verdict == MISSED).then(|| site.to_string()))
    })?;
    let survivors: Vec<_> = survivors.into_iter().flatten().collect();
    ensure!(
        survivors.is_empty(),
        "the suite passes without {}; add a case that needs it, and name that in {}",
        survivors.join(", "),
        table::PATH
    );
    Ok(())
}

const MISSED: &str = "MISSED";

fn verdict(caught: bool) -> &'static str {
    if caught { "Caught" } else { MISSED }
}

/// A case that fails anyway would seem to catch every mutant.
fn pass_unmutated(program: &Path, plan: &[(Site, &Proof)]) -> Result<()> {
    let runs = plan.iter().filter_map(|(_, proof)| match **proof {
        Proof::Fails { case, on, .. } => Some((case, on)),
        Proof::Model(_) | Proof::Unseen(_) => None,
    });
    let runs = Vec::from_iter(runs.collect::<BTreeSet<_>>());
    let passed = shell::in_parallel(&runs, |&(case, on)| {
        let target = on.parse()?;
        let code = SUITE.kernels().build(&target)?;
        ensure!(
            !fails(program, &code, target, case)?,
            "{case} fails on {on} with nothing removed"
        );
        Ok(())
    });
    passed.map(drop)
}

/// Each ordering in the device crate, with the first row of the table that fits it.
fn plan() -> Result<Vec<(Site, &'static Proof)>> {
    let (dir, mut plan) = (Path::new("device/src"), Vec::new());
    let mut unused: Vec<_> = TABLE.iter().map(|&(file, name, _)| (file, name)).collect();
    for path in scratch::files_under(dir)? {
        let file = path.strip_prefix(dir)?.to_string_lossy().replace('\\', "/");
        if NOT_LOCKS.iter().any(|other| file.starts_with(other)) {
            continue;
        }
        for site in site::find(&file, &fs::read_to_string(root().join(&path))?) {
            let mut rows = TABLE.iter().filter(|row| row.0 == file);
            let row = rows.find(|row| site.name.contains(row.1));
            let (file, name, proof) = row.with_context(|| {
                format!("name a case that fails without {site} in {}", table::PATH)
            })?;
            unused.retain(|row| *row != (*file, *name));
            plan.push((site, proof));
        }
    }
    ensure!(
        unused.is_empty(),
        "no ordering fits the rows {unused:?}; remove them from {}",
        table::PATH
    );
    Ok(plan)
}

/// Whether `case` fails on `code`, within as many seeds as a broken lock is given.
fn fails(program: &Path, code: &Path, target: Target, case: &str) -> Result<bool> {
    let backend = Backend::Sim;
    let mut suite = runner::command(program, &Device { backend, target }, code);
    let output = suite.args(["--seeds=20", "--case", case]).output()?;
    match output.status.code() {
        Some(code @ (0 | 1)) => Ok(code == 1),
        _ => bail!("{}", String::from_utf8_lossy(&output.stderr)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_and_the_device_crate_agree() {
        super::plan().unwrap();
    }
}
