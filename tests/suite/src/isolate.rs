//! Running each case in a child process: only the end of its process frees a GPU of a hung kernel.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail};
use wavelock_suite::Rig;

use crate::Args;
use crate::job::Job;
use crate::output::Output;
use crate::row::Row;

/// How long a child may take over one trial: longer than a launch's own deadline, which says more.
const HARDWARE_DEADLINE: Duration = Duration::from_secs(90);
const SIMULATOR_DEADLINE: Duration = Duration::from_secs(660);

pub(crate) fn run(jobs: &[Job], args: &Args, rig: &Rig, output: &mut Output) -> Result<()> {
    let deadline = match rig.is_hardware() {
        true => HARDWARE_DEADLINE * args.seeds,
        false => SIMULATOR_DEADLINE * args.seeds,
    };
    for jobs in jobs.chunk_by(|a, b| a.case.name == b.case.name) {
        let (lines, ending) = supervise(&mut command(jobs[0].case.name, args, rig)?, deadline)?;
        let mut rows = lines.iter().map(|line| serde_json::from_str(line).ok());
        for job in jobs {
            let unreported = || Row::new(job, rig, args.seed).failed(&ending);
            output.add(rows.next().flatten().unwrap_or_else(unreported))?;
        }
    }
    Ok(())
}

/// This program again, for one case.
fn command(case: &str, args: &Args, rig: &Rig) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    let options = [
        ("case", Some(case.to_owned())),
        ("backend", Some(rig.backend().to_string())),
        ("gfx", args.device.gfx.clone()),
        ("lock", args.lock.clone()),
        ("grid", args.grid.map(|grid| grid.to_string())),
        ("block", args.block.map(|block| block.to_string())),
        ("seed", Some(args.seed.to_string())),
        ("seeds", Some(args.seeds.to_string())),
    ];
    for (name, value) in options {
        command.args(value.map(|value| format!("--{name}={value}")));
    }
    if let Some(code) = &args.device.code {
        command.arg("--code").arg(code);
    }
    command.arg("--json");
    Ok(command)
}

/// The lines that `command` prints, and how it ended. It is killed if it is silent for `deadline`.
fn supervise(command: &mut Command, deadline: Duration) -> Result<(Vec<String>, String)> {
    let spawned = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = spawned.context("cannot start a child process")?;
    let (stdout, mut stderr) = child.stdout.take().zip(child.stderr.take()).expect("piped");
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
        lines.try_for_each(|line| sender.send(line))
    });
    let complaints = thread::spawn(move || {
        let mut bytes = Vec::new();
        stderr.read_to_end(&mut bytes).map(|_| bytes)
    });

    let mut lines = Vec::new();
    loop {
        match receiver.recv_timeout(deadline) {
            Ok(line) => lines.push(line),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                child.kill()?;
                child.wait()?;
                let ending = format!("its process was killed after {deadline:?} without a result");
                return Ok((lines, ending));
            }
        }
    }
    let status = child.wait()?;
    let complaints = complaints.join().expect("reading does not panic")?;
    let complaints = String::from_utf8_lossy(&complaints);
    if let Some((_, bad_input)) = complaints.split_once("error: ")
        && status.code() == Some(2)
    {
        bail!("{}", bad_input.trim_end());
    }
    Ok((
        lines,
        format!("its process ended ({status}):\n{complaints}"),
    ))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(script: &str, deadline: Duration) -> Result<(Vec<String>, String)> {
        supervise(Command::new("sh").args(["-c", script]), deadline)
    }

    #[test]
    fn a_silent_child_is_killed() {
        let (_, ending) = shell("exec sleep 600", Duration::from_millis(50)).unwrap();
        assert!(ending.contains("killed"), "{ending}");
    }

    #[test]
    fn a_child_that_crashes_keeps_its_results_and_its_last_words() {
        let (lines, ending) = shell("echo row; echo oops >&2; exit 9", HARDWARE_DEADLINE).unwrap();
        assert_eq!(lines, ["row"]);
        assert!(ending.contains("oops"), "{ending}");
    }

    #[test]
    fn a_child_s_bad_input_is_ours() {
        let error = shell("echo error: no code >&2; exit 2", HARDWARE_DEADLINE).unwrap_err();
        assert_eq!(error.to_string(), "no code");
    }
}
