//! Progress on standard error; the table, or JSON, on standard output.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wavelock_suite::Rig;

use crate::case::Case;
use crate::plan::distinct;
use crate::row::Row;

/// How often progress gets a line of its own, where it cannot overwrite the last.
const LOG_INTERVAL: Duration = Duration::from_secs(3);
const ERASE_LINE: &str = "\r\x1b[K";

pub(crate) fn list(cases: &[&Case], as_json: bool) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let width = cases.iter().map(|case| case.name.len()).max().unwrap_or(0);
    for (name, about) in distinct(cases.iter().map(|case| (case.name, case.about))) {
        if as_json {
            writeln!(out, "{}", json!({ "case": name, "about": about }))?;
        } else {
            writeln!(out, "{name:width$}  {about}")?;
        }
    }
    Ok(())
}

/// The results so far.
pub(crate) struct Output {
    device: String,
    total: usize,
    as_json: bool,
    rows: Vec<Row>,
    last_logged: Instant,
}

impl Output {
    pub(crate) fn start(rig: &Rig, total: usize, as_json: bool) -> Self {
        eprintln!("{:>12} {total} checks on {rig}", "Running");
        Self {
            device: rig.to_string(),
            total,
            as_json,
            rows: Vec::new(),
            last_logged: Instant::now(),
        }
    }

    pub(crate) fn add(&mut self, row: Row) -> io::Result<()> {
        let (done, total) = (self.rows.len() + 1, self.total);
        let progress = format!("{:>12} {done} of {total}: {}", "Checked", row.case);
        if self.as_json {
            writeln!(io::stdout(), "{}", serde_json::to_string(&row)?)?;
        }
        if io::stderr().is_terminal() && !self.as_json {
            eprint!("{ERASE_LINE}{}", if done < total { &progress } else { "" });
        } else if self.last_logged.elapsed() >= LOG_INTERVAL {
            eprintln!("{progress}");
            self.last_logged = Instant::now();
        }
        self.rows.push(row);
        Ok(())
    }

    /// Prints the table, and returns whether every row passed.
    pub(crate) fn finish(self) -> io::Result<bool> {
        let count = |is: fn(&Row) -> bool| self.rows.iter().filter(|row| is(row)).count();
        let (failed, skipped) = (count(|row| !row.ok), count(|row| row.skipped));
        let passed = self.rows.len() - failed - skipped;
        let summary = format!(
            "{passed} passed, {failed} failed, {skipped} skipped on {}",
            self.device
        );
        if self.as_json {
            eprintln!("{summary}");
        } else {
            let mut out = io::stdout().lock();
            self.write_table(&mut out)?;
            for row in self.rows.iter().filter(|row| !row.ok) {
                write_failure(&mut out, row)?;
            }
            writeln!(out, "\n{summary}")?;
        }
        Ok(failed == 0)
    }

    fn write_table(&self, out: &mut impl Write) -> io::Result<()> {
        let header = ["case", "lock", "grid", "block", "expected", "actual", ""];
        let rows = self.rows.iter().map(cells);
        let lines: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
        let width = lines.iter().map(|line| line[0].len()).max().unwrap_or(0);
        for [case, lock, grid, block, expected, actual, verdict] in lines {
            let line = format!(
                "{case:width$}  {lock:6} {grid:>6} {block:>5} {expected:>9} {actual:>9}  {verdict}"
            );
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

fn cells(row: &Row) -> [String; 7] {
    let text = |value: &Value| match value {
        Value::Null => "-".into(),
        Value::String(word) => word.clone(),
        number => number.to_string(),
    };
    let verdict = match (&row.detail, row.ok) {
        (Some(why), _) if row.skipped => format!("skipped: {why}"),
        (Some(detail), true) => format!("ok ({})", detail.lines().next().unwrap_or_default()),
        (None, true) => "ok".into(),
        (_, false) => "FAILED".into(),
    };
    [
        row.case.clone(),
        row.lock.as_deref().unwrap_or("-").into(),
        row.grid.to_string(),
        row.block.to_string(),
        text(&row.expected),
        text(&row.actual),
        verdict,
    ]
}

fn write_failure(out: &mut impl Write, row: &Row) -> io::Result<()> {
    let [case, _, grid, block, expected, actual, _] = cells(row);
    let lock = row.lock.as_ref().map(|lock| format!(" --lock {lock}"));
    writeln!(
        out,
        "\nFAILED: --gfx {} --case {case}{} --grid {grid} --block {block} --seed {}",
        row.target,
        lock.unwrap_or_default(),
        row.seed
    )?;
    match &row.detail {
        Some(detail) => writeln!(out, "{detail}"),
        None => writeln!(out, "expected {expected}, got {actual}"),
    }
}
