//! One run of the program, and what its journal says.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};

use super::input::Input;
use super::{Cli, count, say, signals};
use crate::journal::{self, Entry, Request};

/// The name of the link by which the loader gets its auditor.
pub(super) const AUDITOR: &str = "auditor.so";
/// These are about the machine's real GPUs, and would hide or rename the simulated ones.
const REAL_GPU_VARIABLES: [&str; 3] = [
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
];
/// With an auditor, glibc sizes the thread-local storage before it has seen the program's libraries,
/// and leaves too little for some, such as rustc's.
const STATIC_TLS: &str = "glibc.rtld.optional_static_tls=65536";
const READ_INTERVAL: Duration = Duration::from_millis(10);

/// The warnings and the keys of the findings that have been printed, in any run.
pub(super) type Said = BTreeSet<String>;

#[derive(Default)]
pub(super) struct Run {
    /// Empty if no process has called HIP.
    pub(super) gpus: Vec<String>,
    pub(super) findings: Vec<serde_json::Value>,
    pub(super) warnings: BTreeSet<String>,
    /// Why the run cannot count as clean, apart from its findings.
    pub(super) error: Option<String>,
    pub(super) status: Option<ExitStatus>,
    /// Those that have ended.
    pub(super) launches: u64,
    pub(super) instructions: u64,
    queued: u64,
    /// Whether some process still used HIP when the program ended.
    is_outlived: bool,
    /// The threads that have not heard of a rejected launch.
    unaware: i64,
    /// Whether any cooperative launch of each kernel has fitted the simulated GPU.
    cooperative: BTreeMap<String, bool>,
}

impl Run {
    /// Runs the program, and prints its findings as they come.
    pub(super) fn new(
        cli: &Cli,
        request: &Request,
        input: &Input,
        said: &mut Said,
    ) -> Result<Self> {
        File::create(request.journal())?;
        let mut journal = BufReader::new(File::open(request.journal())?);
        let program = cli.command[0].display();
        let child = command(cli, request)?.stdin(input.stdio()).spawn();
        let mut child = child.with_context(|| cannot_run(cli.command[0].as_ref()))?;
        input.feed(&mut child);

        let (mut run, mut line) = (Self::default(), Vec::new());
        let status = loop {
            let status = child.try_wait()?;
            run.is_outlived = status.is_some() && journal.get_ref().try_lock().is_err();
            while journal.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                let entry = serde_json::from_slice(&line).context("the journal is damaged")?;
                run.note(entry, said, cli.json);
                line.clear();
            }
            match status {
                Some(status) => break status,
                None => signals::pass_on(&child),
            }
            thread::sleep(READ_INTERVAL);
        };
        run.status = Some(status);
        run.error = run
            .error
            .take()
            .or_else(|| run.failure(status, &program.to_string()));
        Ok(run)
    }

    pub(super) fn never_made(error: String) -> Self {
        Self {
            error: Some(error),
            ..Self::default()
        }
    }

    pub(super) fn exit_code(&self) -> u8 {
        match (self.findings.is_empty(), &self.error) {
            (false, _) => 1,
            (true, Some(_)) => 2,
            (true, None) => 0,
        }
    }

    fn note(&mut self, entry: Entry, said: &mut Said, is_silent: bool) {
        match entry {
            Entry::Started(gpus) => self.gpus = gpus,
            Entry::Queued => self.queued += 1,
            Entry::Rejected => self.unaware += 1,
            Entry::Noticed => self.unaware -= 1,
            Entry::Cooperative { kernel, fits } => {
                *self.cooperative.entry(kernel).or_default() |= fits;
            }
            Entry::Ended { instructions } => {
                self.launches += 1;
                self.instructions += instructions;
            }
            Entry::Finding(finding) if said.insert(finding.key.clone()) => {
                self.findings.push(finding.json);
                if !is_silent {
                    say(finding.text + "\n");
                }
            }
            Entry::Finding(_) => {}
            Entry::Warning(text) => {
                if said.insert(text.clone()) && !is_silent {
                    say(format_args!("warning: {text}"));
                }
                self.warnings.insert(text);
            }
            Entry::Error(text) => _ = self.error.get_or_insert(text),
        }
    }

    /// After a finding, the program has been stopped or may well have gone wrong.
    fn failure(&self, status: ExitStatus, program: &str) -> Option<String> {
        Some(if !self.findings.is_empty() {
            return None;
        } else if signals::has_come() {
            "the check was interrupted".to_owned()
        } else if let Some((kernel, _)) = self.cooperative.iter().find(|it| !it.1) {
            format!(
                "`{kernel}` was not checked, as its cooperative launch needs a larger GPU; \
                 raise --multiprocessors"
            )
        } else if !status.success() {
            let hint = match status.signal() {
                Some(libc::SIGSEGV) if !self.gpus.is_empty() => {
                    "; one cause is a pointer to device memory that the host uses"
                }
                _ => "",
            };
            format!("`{program}` failed by itself ({status}), with no finding until then{hint}")
        } else if self.is_outlived {
            format!("`{program}` did not wait for a process that uses HIP, so that was not checked")
        } else if self.gpus.is_empty() {
            format!(
                "`{program}` never called HIP, so nothing was checked; it must use libamdhip64 as \
                 a shared library, and keep LD_AUDIT and {} in its environment",
                journal::VARIABLE
            )
        } else if self.queued > self.launches {
            let left = count(self.queued - self.launches, "launch", "es");
            format!("`{program}` ended abruptly, with {left} not checked")
        } else if self.unaware > 0 {
            format!("a launch of `{program}` failed, and hipGetLastError never told it so")
        } else {
            return None;
        })
    }
}

fn cannot_run(program: &Path) -> String {
    let name = program.display();
    match program.parent() == Some(Path::new("")) && program.is_file() {
        true => format!("cannot run `{name}` from PATH (the file here is `./{name}`)"),
        false => format!("cannot run `{name}`"),
    }
}

fn command(cli: &Cli, request: &Request) -> Result<Command> {
    let auditor = request.folder.join(AUDITOR);
    let auditor = auditor.to_str().filter(|path| !path.contains(':'));
    let auditor = auditor.context("the loader needs a TMPDIR that is UTF-8 and has no colon")?;
    let mut command = Command::new(&cli.command[0]);
    command.args(&cli.command[1..]);
    for (name, first) in [("LD_AUDIT", auditor), ("GLIBC_TUNABLES", STATIC_TLS)] {
        let mut list = OsString::from(first);
        list.extend(
            env::var_os(name)
                .into_iter()
                .flat_map(|rest| [":".into(), rest]),
        );
        command.env(name, list);
    }
    command.env(journal::VARIABLE, serde_json::to_string(request)?);
    for name in REAL_GPU_VARIABLES {
        command.env_remove(name);
    }
    if !cli.gfx.is_empty() {
        command.env("HIP_STAND_IN_GFX", cli.gfx.join(","));
    }
    if let Some(count) = cli.multiprocessors {
        command.env("HIP_STAND_IN_MULTIPROCESSORS", count.to_string());
    }
    Ok(command)
}
