//! What becomes of the simulator's reports, and of whatever else the user has to hear.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Mutex;

use wavelock_sim::{Error, Finding, FindingKind, Hang, Output, Report, Site};

use super::settings::{REQUEST, version};
use super::status::{Result, Status};
use super::{SYSTEM, launch, lock};
use crate::journal::{self, Entry, Request};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

/// Tells the command, if there is one.
pub(crate) fn record(entry: Entry) {
    if let Some(Err(error)) = REQUEST.as_ref().map(|request| request.append(&entry)) {
        eprintln!("wavelock-check: cannot write the journal: {error}");
        exit(2);
    }
}

/// Tells the command of a call that has failed.
pub(crate) fn warn(text: String) {
    if is_new(&text) {
        record(Entry::Warning(text));
    }
}

/// Ends the process over something that cannot be simulated. A status might be ignored.
pub(crate) fn stop(reason: impl Display) -> ! {
    match *REQUEST {
        Some(_) => record(Entry::Error(reason.to_string())),
        None => eprintln!("HIP stand-in: {reason}"),
    }
    exit(2)
}

/// [Stops](stop) over a function or a feature that is not served.
pub(crate) fn refuse(what: impl Display) -> ! {
    stop(format_args!(
        "the program uses {what}, which is not supported"
    ))
}

/// Runs no destructor, as those would call the runtime again.
fn exit(code: i32) -> ! {
    // SAFETY: the C library's streams live as long as the process.
    unsafe {
        libc::fflush(stdout);
        libc::fflush(stderr);
        libc::_exit(code)
    }
}

fn is_new(key: &str) -> bool {
    static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    lock(&SEEN).insert(key.to_owned())
}

/// Deals with the reports so far, and says whether there were any.
pub(super) fn collect() -> bool {
    // A thread that has seen a job fail must not go on before another has dealt with its report.
    static COLLECTING: Mutex<()> = Mutex::new(());
    let _alone = lock(&COLLECTING);
    let reports = SYSTEM.take_reports();
    print(&SYSTEM.take_output());
    let (any, mut is_fatal) = (!reports.is_empty(), false);
    for (job, report) in reports {
        let gpu = launch::take_running(job);
        if let Some(request) = &*REQUEST {
            let report = report.unwrap_or_else(|error| stop(error));
            is_fatal |= report.findings.iter().any(|it| it.kind.is_fatal());
            let instructions = report.counts.instructions;
            (report.findings.into_iter()).for_each(|it| record_finding(it, request));
            if gpu.is_some() {
                record(Entry::Ended { instructions });
            }
        } else if let (Some(gpu), Some(failure)) = (gpu, as_hardware_would(report)) {
            *lock(&gpu.failure) = failure;
        }
    }
    if is_fatal {
        exit(1);
    }
    any
}

/// Like HIP, uses the C library's streams, which keeps the order with the program's own `printf`.
fn print(output: &Output) {
    // SAFETY: the streams live as long as the process, and each pointer goes with its own length.
    unsafe {
        for (text, file) in [(&output.stdout, stdout), (&output.stderr, stderr)] {
            if !text.is_empty() {
                libc::fwrite(text.as_ptr().cast(), 1, text.len(), file);
                libc::fflush(file);
            }
        }
    }
}

fn record_finding(mut finding: Finding, request: &Request) {
    // Each launch has a seed of its own, but it is the run's that replays it.
    finding.seed = request.seed;
    let hint = match finding.kind {
        FindingKind::Hang(Hang::NotResident) => Some(
            "size the grid by the occupancy query, or simulate a larger GPU with --multiprocessors",
        ),
        FindingKind::Timeout => Some("give the program a smaller input, or raise --timeout"),
        _ => None,
    };
    finding.hint = hint.map_or(finding.hint, str::to_owned);
    let key = key(&finding);
    if is_new(&key) {
        record(Entry::Finding(journal::Finding {
            key,
            text: finding.to_string(),
            json: serde_json::to_value(&finding).expect("a finding is plain data"),
        }));
    }
}

/// Unrolling, templates and further launches repeat one mistake, with either access coming first.
fn key(finding: &Finding) -> String {
    let place = |site: &Site| match site.source().filter(|frame| frame.line != 0) {
        Some(frame) => format!("{}:{}:{}", frame.file, frame.line, frame.column),
        None => format!("{}+{:#x}", site.kernel, site.pc),
    };
    let sites = [&finding.site].into_iter().chain(&finding.other);
    let places: BTreeSet<_> = sites.map(place).collect();
    format!("{} {places:?}", finding.kind)
}

/// What a launch's failure looks like on a GPU, if it has failed. Races are overlooked. A lane
/// that overflows its stack goes on with wrong data; here the results stay unfinished.
fn as_hardware_would(report: std::result::Result<Report, Error>) -> Option<Result> {
    let findings = match report {
        Ok(report) => report.findings,
        Err(error) => {
            eprintln!("HIP stand-in: {error}");
            return Some(Err(Status::LAUNCH_FAILURE));
        }
    };
    let last = findings.last().filter(|it| it.kind.is_fatal())?;
    Some(match last.kind {
        FindingKind::OutOfBounds if last.detail.contains("stack") => Ok(()),
        _ if version() < (7, 0) => {
            eprintln!("HIP stand-in: aborting after {last}");
            std::process::abort()
        }
        FindingKind::OutOfBounds => Err(Status::ILLEGAL_ADDRESS),
        _ => Err(Status::LAUNCH_FAILURE),
    })
}
