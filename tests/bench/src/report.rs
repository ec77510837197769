//! The results as rows, and as a table.

use std::io::{self, Write};

use serde::Serialize;

use crate::measure::Cost;

/// One contender in one workload; a line of `--json`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Row {
    pub(crate) workload: &'static str,
    pub(crate) contender: &'static str,
    pub(crate) peer: bool,
    pub(crate) device: String,
    pub(crate) grid: u32,
    pub(crate) block: u32,
    pub(crate) locks: u32,
    /// What the cost of a launch was divided by.
    pub(crate) operations: u32,
    /// Whether it ran, and every launch gave the right result.
    pub(crate) ok: bool,
    #[serde(flatten)]
    pub(crate) outcome: Outcome,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Outcome {
    Measured(Cost),
    Skipped { skipped: String },
    Failed { error: String },
}

impl Row {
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
        write!(out, "  {:<30}", self.contender)?;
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
                writeln!(
                    out,
                    "{rmws:>7} updates {polls:>7} polls {invalidates:>7} invalidates \
                     {write_backs:>7} write-backs {instructions:>7} instructions"
                )
            }
            Outcome::Skipped { skipped } => writeln!(out, "skipped: {skipped}"),
            Outcome::Failed { error } => writeln!(out, "FAILED: {error}"),
        }
    }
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
    #[test]
    fn figures_keep_three_digits() {
        let printed = [0.0, 0.03125, 1.0, 46.27, 4590.4].map(super::figure);
        assert_eq!(printed, ["0", "0.0312", "1.00", "46.3", "4590"]);
    }
}
