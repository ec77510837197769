//! The results as rows, and as a table.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    collections::block_of,
    contender::Contender,
    measure::Cost,
    workload::{Job, Workload},
};

/// One contender in one workload; a line of `--json`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Row {
    pub(crate) workload: String,
    pub(crate) contender: String,
    pub(crate) peer: bool,
    pub(crate) device: String,
    pub(crate) grid: u32,
    pub(crate) block: u32,
    pub(crate) locks: u32,
    /// What the cost of a launch was divided by.
    pub(crate) operations: u32,
    /// The memory of a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bytes: Option<usize>,
    /// Whether it ran, and every launch gave the right result.
    pub(crate) ok: bool,
    #[serde(flatten)]
    pub(crate) outcome: Outcome,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged)]
pub(crate) enum Outcome {
    Measured(Cost),
    Skipped { skipped: String },
    Failed { error: String },
}

impl Row {
    pub(crate) fn new(
        device: String,
        workload: &Workload,
        contender: &Contender,
        outcome: Outcome,
    ) -> Self {
        Self {
            workload: workload.name.into(),
            contender: contender.label.into(),
            peer: contender.is_peer(),
            device,
            grid: workload.grid,
            block: workload.block,
            locks: workload.locks,
            operations: workload.units(),
            bytes: matches!(workload.job, Job::Collection(_))
                .then(|| block_of(contender, workload).0),
            ok: matches!(outcome, Outcome::Measured(_)),
            outcome,
        }
    }

    pub(crate) fn median_ns(&self) -> Option<f64> {
        match self.outcome {
            Outcome::Measured(Cost::Time { median_ns, .. }) => Some(median_ns),
            _ => None,
        }
    }

    pub(crate) fn heading(&self) -> String {
        let Self {
            workload,
            grid,
            block,
            ..
        } = self;
        format!("{workload} ({grid} x {block} threads)")
    }

    pub(crate) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "  {:<32}", self.contender)?;
        match &self.outcome {
            Outcome::Measured(Cost::Time {
                median_ns,
                min_ns,
                max_ns,
                unfairness,
                ..
            }) => {
                let [median, min, max] = [*median_ns, *min_ns, *max_ns].map(figure);
                write!(out, "{median:>9} ns  ({min} to {max})")?;
                if let Some(ratio) = unfairness {
                    write!(out, "  longest wait {}x the median", figure(*ratio))?;
                }
                writeln!(out)
            }
            Outcome::Measured(Cost::Counts {
                hand_overs,
                agent_rmws,
                polls,
                invalidates,
                write_backs,
                instructions,
            }) => {
                let [rmws, polls, invalidates, write_backs, instructions] = [
                    *agent_rmws,
                    *polls,
                    *invalidates,
                    *write_backs,
                    *instructions,
                ]
                .map(figure);
                write!(
                    out,
                    "{rmws:>7} updates {polls:>7} polls {invalidates:>7} invalidates \
                     {write_backs:>7} write-backs {instructions:>7} instructions"
                )?;
                if let Some(hand_overs) = hand_overs {
                    write!(out, " {:>7} hand-overs", figure(*hand_overs))?;
                }
                writeln!(out)
            }
            Outcome::Skipped { skipped } => writeln!(out, "skipped: {skipped}"),
            Outcome::Failed { error } => writeln!(out, "FAILED: {error}"),
        }
    }
}

/// The rows of saved `--json` runs on one device. A later row replaces an earlier one of its name.
pub(crate) fn read(files: &[PathBuf]) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = Vec::new();
    for file in files {
        let name = file.display();
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {name}"))?;
        ensure!(!text.trim().is_empty(), "{name} has no rows");
        for row in serde_json::Deserializer::from_str(&text).into_iter() {
            let row: Row = row.with_context(|| format!("{name} is not the output of `--json`"))?;
            let (first, this) = (&rows.first().unwrap_or(&row).device, &row.device);
            ensure!(
                first == this,
                "{name} has a row from {this}, and the others are from {first}"
            );
            let same_workload = |old: &Row| old.workload == row.workload;
            let same = |old: &Row| same_workload(old) && old.contender == row.contender;
            match (
                rows.iter().position(same),
                rows.iter().rposition(same_workload),
            ) {
                (Some(at), _) => rows[at] = row,
                (None, Some(last)) => rows.insert(last + 1, row),
                (None, None) => rows.push(row),
            }
        }
    }
    Ok(rows)
}

/// The quickest of the timed rows of `workload` that `admits` lets in, and its time.
pub(crate) fn fastest<'a>(
    rows: &'a [Row],
    workload: &str,
    admits: impl Fn(&Row) -> bool,
) -> Option<(&'a Row, f64)> {
    let rows = rows
        .iter()
        .filter(|row| row.workload == workload && admits(row));
    rows.filter_map(|row| Some((row, row.median_ns()?)))
        .min_by(|a, b| a.1.total_cmp(&b.1))
}

/// `x` to three significant digits, or to the unit.
pub(crate) fn figure(x: f64) -> String {
    let decimals = if x > 0.0 {
        2 - x.log10().floor() as i32
    } else {
        0
    };
    format!("{x:.*}", decimals.max(0) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads one file for each list of a device, a workload, a contender and a time.
    fn saved(files: &[&[(&str, &str, &str, f64)]]) -> Result<Vec<Row>> {
        let folder = tempfile::tempdir()?;
        let line = |&(device, workload, contender, ns): &(&str, &str, &str, f64)| {
            let row = serde_json::json!({
                "workload": workload, "contender": contender, "peer": contender.contains("expert"),
                "device": device, "grid": 1, "block": 1, "locks": 1, "operations": 1, "ok": true,
                "median_ns": ns, "min_ns": ns, "max_ns": ns, "launches": 3,
            });
            format!("{row}\n")
        };
        let mut paths = Vec::new();
        for (index, rows) in files.iter().enumerate() {
            paths.push(folder.path().join(index.to_string()));
            fs::write(&paths[index], rows.iter().map(line).collect::<String>())?;
        }
        read(&paths)
    }

    #[test]
    fn a_later_run_is_held_to_the_peers_of_an_earlier_one() {
        let first = [
            ("GPU", "keys_zipf", "combine", 35.0),
            ("GPU", "keys_zipf", "expert, in turn", 40.0),
            ("GPU", "keys_zipf", "expert, in register", 30.0),
        ];
        let rows = saved(&[&first, &[("GPU", "keys_zipf", "combine", 6.0)]]).unwrap();
        let mut table = Vec::new();
        crate::goals::print(&rows, &mut table).unwrap();
        let table = String::from_utf8(table).unwrap();
        let words = table.split_whitespace().collect::<Vec<_>>().join(" ");
        let goal = "keys_zipf combine 5.00x expert, in register goal 4.00x met; aim 20.0x missed";
        assert!(words.ends_with(goal), "{table}");
        let plot = crate::headline::draw(&rows).unwrap().to_string();
        assert!(plot.contains("5.00x"), "{plot}");
    }

    #[test]
    fn runs_on_two_devices_are_not_mixed() {
        let error = saved(&[&[("H100", "a", "b", 1.0)], &[("H200", "a", "c", 1.0)]]).unwrap_err();
        assert!(error.to_string().contains("H200"), "{error}");
    }

    #[test]
    fn figures_keep_three_digits() {
        let printed = [0.0, 0.03125, 1.0, 46.27, 4590.4].map(figure);
        assert_eq!(printed, ["0", "0.0312", "1.00", "46.3", "4590"]);
    }
}
