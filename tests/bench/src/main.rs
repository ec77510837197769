//! The benchmark. `docs/performance.md` has its method and its current figures.

mod check;
mod contender;
mod goals;
mod measure;
mod peers;
mod plot;
mod report;
mod workload;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use wavelock_host::{Backend, Module};
use wavelock_suite::{DeviceArgs, Rig};

use crate::{
    contender::Contender,
    measure::Trial,
    report::{Outcome, Row},
    workload::Workload,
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
    /// Leave out the C++ peers
    #[arg(long)]
    no_peers: bool,
    /// List the workloads, and run none
    #[arg(long)]
    list: bool,
    /// Print one JSON object a line; the table goes to standard error
    #[arg(long)]
    json: bool,
    /// Where a run on a GPU writes its plot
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
    let workloads = select(&args.workload)?;
    if args.list {
        workloads
            .iter()
            .try_for_each(|workload| writeln!(table, "{}", workload.name))?;
        return Ok(true);
    }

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
    let peers = (!args.no_peers)
        .then(|| peers::load(&rig).inspect_err(skip).ok())
        .flatten();

    let mut rows = Vec::new();
    for workload in workloads {
        let workload = if simulated {
            workload.shrunk()
        } else {
            workload
        };
        let contenders = workload
            .contenders
            .iter()
            .filter(|contender| !(args.no_peers && contender.is_peer()));
        for (index, contender) in contenders.enumerate() {
            let row = compete(&rig, peers.as_ref(), &workload, contender);
            if index == 0 {
                writeln!(table, "\n{}", row.heading())?;
            }
            row.print(&mut table)?;
            if args.json {
                writeln!(io::stdout(), "{}", serde_json::to_string(&row)?)?;
            }
            rows.push(row);
        }
    }

    if let Some(plot) = plot::draw(&rows) {
        goals::print(&rows, &mut table)?;
        let path = args.svg.display();
        svg::save(&args.svg, &plot).with_context(|| format!("cannot write {path}"))?;
        writeln!(table, "\nThe plot is in {path}.")?;
    }
    Ok(!rows
        .iter()
        .any(|row| matches!(row.outcome, Outcome::Failed { .. })))
}

fn select(names: &[String]) -> Result<Vec<Workload>> {
    let all = workload::all();
    let known: Vec<&str> = all.iter().map(|workload| workload.name).collect();
    let admits = |name: &String, workload: &str| match known.contains(&name.as_str()) {
        true => workload == name,
        false => workload.contains(name),
    };
    for name in names {
        let found = known.iter().any(|workload| admits(name, workload));
        ensure!(
            found,
            "no workload is called `{name}`; there are {}",
            known.join(", ")
        );
    }
    let chosen = |workload: &Workload| {
        names.is_empty() || names.iter().any(|name| admits(name, workload.name))
    };
    Ok(all.into_iter().filter(chosen).collect())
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
            return Err("NVIDIA only");
        }
    }
    let resident = || module.max_resident_workgroups(&kernel, workload.block);
    if contender.cooperative && resident().is_ok_and(|fit| fit < workload.grid) {
        return Err("the grid does not fit on this device at once");
    }
    Ok(module)
}

fn compete(rig: &Rig, peers: Option<&Module>, workload: &Workload, contender: &Contender) -> Row {
    let measure = |module| {
        Trial {
            rig,
            module,
            workload,
            contender,
        }
        .measure()
    };
    let outcome = match entrant(rig, peers, workload, contender).map(measure) {
        Ok(Ok(cost)) => Outcome::Measured(cost),
        Ok(Err(error)) => Outcome::Failed {
            error: format!("{error:#}"),
        },
        Err(reason) => Outcome::Skipped {
            skipped: reason.into(),
        },
    };
    Row {
        workload: workload.name,
        contender: contender.label,
        peer: contender.is_peer(),
        device: rig.to_string(),
        grid: workload.grid,
        block: workload.block,
        locks: workload.locks,
        operations: workload.units(),
        ok: matches!(outcome, Outcome::Measured(_)),
        outcome,
    }
}
