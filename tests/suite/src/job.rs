//! Running one case with one lock at one shape, and judging what came of it.

use anyhow::Result;
use serde_json::Value;
use wavelock_host::{Backend, Error, Shape};
use wavelock_suite::Rig;

use crate::Args;
use crate::case::{Case, Run, Symptom};
use crate::row::Row;
use crate::trial::{Skip, Tally, Trial};

/// A control must be caught within this many seeds.
const CONTROL_SEEDS: u32 = 20;

/// What gives one row of the results.
pub(crate) struct Job {
    pub(crate) case: &'static Case,
    pub(crate) lock: Option<&'static str>,
    pub(crate) run: Run,
    pub(crate) shape: Shape,
}

impl Job {
    /// Fails only on bad input, which ends the whole run.
    pub(crate) fn run(&self, args: &Args, rig: &Rig) -> Result<Row> {
        if self.case.simulator_only && rig.backend() != Backend::Sim {
            let why = "it runs only on the simulator; add `--backend sim`";
            return Ok(Row::new(self, rig, args.seed).skipped(why));
        }
        let processor = rig.device.info().target.as_str();
        match self.case.control {
            Some(control) if !control.clean_on.contains(&processor) => {
                self.run_control(control.symptom, args, rig)
            }
            _ => self.run_seeds(args, rig),
        }
    }

    /// The row of the first seed that fails, or else of the last.
    fn run_seeds(&self, args: &Args, rig: &Rig) -> Result<Row> {
        let mut row = Row::new(self, rig, args.seed);
        for seed in seeds(args.seed, args.seeds) {
            let (blank, result) = self.attempt(args, rig, seed)?;
            row = judge(blank, result)?;
            if !row.ok || row.skipped {
                break;
            }
        }
        Ok(row)
    }

    fn run_control(&self, symptom: Symptom, args: &Args, rig: &Rig) -> Result<Row> {
        let expected = Value::from(symptom.name());
        for seed in seeds(args.seed, CONTROL_SEEDS) {
            let (row, result) = self.attempt(args, rig, seed)?;
            let cause = result.as_ref().err().and_then(anyhow::Error::downcast_ref);
            if let Some(Error::Findings(findings)) = cause
                && let Some(finding) = findings.iter().find(|found| symptom.covers(found.kind))
            {
                return Ok(row.compared(&expected, &expected).detailed(finding));
            }
            // A broken kernel may well get a wrong result, but must not end in some other error.
            let ended_in_error = result.is_err();
            let row = judge(row, result)?;
            if row.skipped || ended_in_error && self.case.shapes.contains(&self.shape) {
                return Ok(row);
            }
        }
        let row = Row::new(self, rig, args.seed);
        Ok(if self.case.shapes.contains(&self.shape) {
            row.compared(&expected, &"clean".into())
                .detailed(format!("{CONTROL_SEEDS} seeds raised no finding"))
        } else {
            let usual = self.case.shapes[0];
            row.skipped(format!("this shape does not expose the bug; {usual} does"))
        })
    }

    fn attempt(&self, args: &Args, rig: &Rig, seed: u64) -> Result<(Row, Result<Tally>)> {
        // A new simulator has the same addresses each time, so a seed replays whatever ran before.
        let is_simulator = rig.backend() == Backend::Sim;
        let fresh = is_simulator.then(|| args.device.open()).transpose()?;
        let trial = Trial::new(fresh.as_ref().unwrap_or(rig), self.shape, seed);
        let result = (self.run)(&trial);
        let mut row = Row::new(self, rig, seed);
        row.counts = is_simulator.then(|| trial.counts().into());
        Ok((row, result))
    }
}

fn seeds(first: u64, count: u32) -> impl Iterator<Item = u64> {
    (0..count).map(move |offset| first.wrapping_add(offset.into()))
}

fn judge(row: Row, result: Result<Tally>) -> Result<Row> {
    let error = match result {
        Ok(tally) => {
            let row = row.compared(&tally.expected.into(), &tally.actual.into());
            let detail = tally.detail;
            return Ok(Row { detail, ..row });
        }
        Err(error) => error,
    };
    match error.downcast_ref() {
        _ if error.is::<Skip>() => Ok(row.skipped(error)),
        Some(Error::Unsupported(_) | Error::NotResident { .. } | Error::BadShape { .. }) => {
            Ok(row.skipped(error))
        }
        Some(Error::UnknownKernel { name, .. }) => anyhow::bail!(
            "the code has no kernel `{name}`; build this suite's with `cargo xtask build`"
        ),
        Some(Error::BadArguments { .. } | Error::BadCode(_) | Error::Simulator(_)) => Err(error),
        _ => Ok(row.failed(format!("{error:#}"))),
    }
}
