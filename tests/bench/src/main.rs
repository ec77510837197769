//! The benchmark. `docs/performance.md` has its method and its current figures.

mod check;
mod collections;
mod collectives;
mod contender;
mod goals;
mod headline;
mod keys;
mod launches;
mod measure;
mod peers;
mod plot;
mod report;
mod workload;

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use wavelock_host::{Backend, Module};
use wavelock_suite::{DeviceArgs, Rig};

use crate::{
    collections::Inputs,
    contender::Contender,
    measure::Trial,
    report::{Outcome, Row},
    workload::{Job, Workload},
};

/// Times wavelock beside other locks, and checks every result.
///
/// On the simulator it runs each workload in miniature and reports counts, never times. Exits
/// with 0 if every result is right, 1 if one is wrong, and 2 on bad input.
#[derive(Debug, Parser)]
struct Args {
    #[command(flatten)]
    device: DeviceArgs,
    /// Run only the workloads with these names, or else those whose names contain one
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    workload: Vec<String>,
    /// Run only the contenders with these names, or else those whose names contain one
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    contender: Vec<String>,
    /// Time at most 5 launches, and only one of a slow contender
    #[arg(long)]
    quick: bool,
    /// Run nothing, and take the rows from saved `--json` output; a later file overrides an earlier
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Compile the peers for `--gfx` to a file beside this program, and run nothing
    #[arg(long, requires = "gfx")]
    compile_peers: bool,
    /// Leave out the C++ peers
    #[arg(long)]
    no_peers: bool,
    /// List the workloads, and run none
    #[arg(long)]
    list: bool,
    /// Print one JSON object a line; the table goes to standard error
    #[arg(long)]
    json: bool,
    /// Where a run on a GPU writes its plot; the short one goes beside it, as NAME-headline.svg
    #[arg(long, value_name = "FILE", default_value = "bench.svg")]
    svg: PathBuf,
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Returns whether nothing failed.
fn run(args: &Args) -> Result<bool> {
    let mut table: Box<dyn Write> = if args.json {
        Box::new(io::stderr())
    } else {
        Box::new(io::stdout())
    };
    let workloads = select(args)?;
    if args.list {
        workloads
            .iter()
            .try_for_each(|workload| writeln!(table, "{}", workload.name))?;
        return Ok(true);
    }

    if let Some(target) = args.device.gfx.as_ref().filter(|_| args.compile_peers) {
        writeln!(
            table,
            "{}",
            peers::prepare(&target.to_lowercase())?.display()
        )?;
        return Ok(true);
    }

    let mut rows = Vec::new();
    if args.from.is_empty() {
        rows = measure(args, workloads, &mut table)?;
    } else {
        let saved = report::read(&args.from)?;
        writeln!(table, "Saved from {}", saved[0].device)?;
        for row in saved.into_iter().filter(|row| is_chosen(row, &workloads)) {
            record(row, &mut rows, args, &mut table)?;
        }
    }

    if let Some(plot) = plot::draw(&rows) {
        goals::print(&rows, &mut table)?;
        let path = args.svg.display();
        svg::save(&args.svg, &plot).with_context(|| format!("cannot write {path}"))?;
        writeln!(table, "\nThe plot is in {path}.")?;
    }
    if let Some(plot) = headline::draw(&rows) {
        let mut name = args.svg.file_stem().unwrap_or_default().to_owned();
        name.push("-headline.svg");
        let file = args.svg.with_file_name(name);
        let path = file.display();
        svg::save(&file, &plot).with_context(|| format!("cannot write {path}"))?;
        writeln!(table, "The headline plot is in {path}.")?;
    }
    Ok(!rows
        .iter()
        .any(|row| matches!(row.outcome, Outcome::Failed { .. })))
}

fn measure(args: &Args, workloads: Vec<Workload>, table: &mut impl Write) -> Result<Vec<Row>> {
    let rig = args.device.open()?;
    let simulated = rig.backend() == Backend::Sim;
    ensure!(
        simulated || rig.is_hardware(),
        "{rig} has neither times nor counts; use `--backend sim`"
    );
    let unit = if simulated {
        "counts"
    } else {
        "median time and range"
    };
    writeln!(
        table,
        "wavelock {} on {rig}: {unit} per operation",
        env!("CARGO_PKG_VERSION")
    )?;
    // Without the peers, our own figures are still worth having.
    let skip = |error: &anyhow::Error| eprintln!("The peers are skipped: {error:#}");
    let mut contenders = workloads.iter().flat_map(|workload| &workload.contenders);
    let peers = (contenders.any(Contender::is_peer))
        .then(|| peers::load(&rig).inspect_err(skip).ok())
        .flatten();

    let mut rows = Vec::new();
    for workload in workloads {
        let workload = if simulated {
            workload.shrunk()
        } else {
            workload
        };
        let keys = workload.keys();
        let inputs = match workload.job {
            Job::Collection(task) => Some(Inputs::new(&rig.device, task, workload.ids())?),
            _ => None,
        };
        for contender in &workload.contenders {
            if workload.name == launches::WORKLOAD {
                let outcome = launches::measure(&rig, &args.device, &workload, contender);
                let row = Row::new(rig.to_string(), &workload, contender, outcome);
                record(row, &mut rows, args, table)?;
                continue;
            }
            let trial = |module| Trial {
                rig: &rig,
                module,
                workload: &workload,
                keys: &keys,
                inputs: inputs.as_ref(),
                contender,
                quick: args.quick,
            };
            let trial = entrant(&rig, peers.as_ref(), &workload, contender).map(trial);
            let outcome = match trial.map(|trial| trial.measure()) {
                Ok(Ok(cost)) => Outcome::Measured(cost),
                Ok(Err(error)) => Outcome::Failed {
                    error: format!("{error:#}"),
                },
                Err(reason) => Outcome::Skipped {
                    skipped: reason.into(),
                },
            };
            let row = Row::new(rig.to_string(), &workload, contender, outcome);
            record(row, &mut rows, args, table)?;
        }
    }
    Ok(rows)
}

/// Prints `row`, and adds it to `rows`.
fn record(row: Row, rows: &mut Vec<Row>, args: &Args, table: &mut impl Write) -> Result<()> {
    if rows.last().is_none_or(|last| last.workload != row.workload) {
        writeln!(table, "\n{}", row.heading())?;
    }
    row.print(table)?;
    if args.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&row)?)?;
    }
    rows.push(row);
    Ok(())
}

/// The workloads that the options choose, each with the contenders that they choose.
fn select(args: &Args) -> Result<Vec<Workload>> {
    let mut all = workload::all();
    let contenders = all.iter().flat_map(|workload| &workload.contenders);
    let labels = matching(
        "contender",
        &args.contender,
        contenders.map(|who| who.label),
    )?;
    let names = matching(
        "workload",
        &args.workload,
        all.iter().map(|workload| workload.name),
    )?;
    all.retain_mut(|workload| {
        let chosen =
            |who: &Contender| labels.contains(who.label) && !(args.no_peers && who.is_peer());
        workload.contenders.retain(chosen);
        names.contains(workload.name) && !workload.contenders.is_empty()
    });
    ensure!(
        !all.is_empty(),
        "none of those contenders runs in those workloads"
    );
    Ok(all)
}

/// For each of `wanted`, the known name that equals it, or else those that contain it. With
/// nothing wanted, all of them.
fn matching<'a>(
    kind: &str,
    wanted: &[String],
    known: impl Iterator<Item = &'a str>,
) -> Result<BTreeSet<&'a str>> {
    let known: BTreeSet<&str> = known.collect();
    let mut chosen = BTreeSet::new();
    for name in wanted.iter().map(String::as_str) {
        let admits = |other: &&str| match known.contains(name) {
            true => *other == name,
            false => other.contains(name),
        };
        let found: Vec<&str> = known.iter().copied().filter(admits).collect();
        ensure!(
            !found.is_empty(),
            "no {kind} is called `{name}`; there are {known:?}"
        );
        chosen.extend(found);
    }
    Ok(if wanted.is_empty() { known } else { chosen })
}

fn is_chosen(row: &Row, workloads: &[Workload]) -> bool {
    let named = workloads
        .iter()
        .filter(|workload| workload.name == row.workload);
    named
        .flat_map(|workload| &workload.contenders)
        .any(|who| who.label == row.contender)
}

/// The module that has `contender`'s kernel, or why it must sit this workload out.
fn entrant<'a>(
    rig: &'a Rig,
    peers: Option<&'a Module>,
    workload: &Workload,
    contender: &Contender,
) -> Result<&'a Module, &'static str> {
    let kernel = contender.kernel(workload);
    let mut module = rig.module();
    if contender.is_peer() {
        module = peers.ok_or("the peers were not built")?;
        if module.kernels().all(|name| name != kernel) {
            return Err(match kernel.contains("cuco") {
                true => "NVIDIA only, with its headers on CPATH",
                false => "NVIDIA only",
            });
        }
    }
    let resident = || module.max_resident_workgroups(&kernel, workload.block);
    if contender.cooperative && resident().is_ok_and(|fit| fit < workload.grid) {
        return Err("the grid does not fit on this device at once");
    }
    Ok(module)
}
