//! What the command and the library tell each other.
//!
//! The program may close its descriptors, redirect its output, start other processes or crash. So
//! the library appends a line to a file for each thing that happens, and the command prints them.

use std::fs::File;
use std::io::{self, Write};
use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The environment variable that holds the [`Request`], as JSON.
pub(crate) const VARIABLE: &str = "WAVELOCK_CHECK_REQUEST";

/// How to check one run of the program.
#[derive(Deserialize, Serialize)]
pub(crate) struct Request {
    /// It holds the journal, and a link to the library under each of its names.
    pub(crate) folder: PathBuf,
    pub(crate) seed: u64,
    pub(crate) timeout: Duration,
}

/// One line of the journal.
#[derive(Deserialize, Serialize)]
pub(crate) enum Entry {
    /// A process has made its first call, and has these GPUs.
    Started(Vec<String>),
    /// A launch has been queued.
    Queued,
    /// A launch has ended.
    Ended {
        instructions: u64,
    },
    /// A launch with `<<<>>>` has been rejected.
    Rejected,
    /// The program has fetched the error of such a launch.
    Noticed,
    /// A cooperative launch has been queued, or would have been on a larger GPU.
    Cooperative {
        kernel: String,
        fits: bool,
    },
    Finding(Finding),
    /// A call has returned an error, which the program may well expect.
    Warning(String),
    /// The program cannot be checked any further.
    Error(String),
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Finding {
    /// The same for all findings that are one mistake in the source.
    pub(crate) key: String,
    pub(crate) text: String,
    pub(crate) json: serde_json::Value,
}

impl Request {
    pub(crate) fn from_env() -> Option<Self> {
        serde_json::from_str(&std::env::var(VARIABLE).ok()?).ok()
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.folder.join("journal")
    }

    /// One write appends the whole line, so the lines of several processes do not mix.
    pub(crate) fn append(&self, entry: &Entry) -> io::Result<()> {
        let line = serde_json::to_string(entry)? + "\n";
        let mut file = File::options().append(true).open(self.journal())?;
        if let Entry::Started(_) = entry {
            // The lock lasts as long as this process, which is how the command knows that it runs.
            let held = file.try_clone()?;
            held.lock_shared()?;
            mem::forget(held);
        }
        file.write_all(line.as_bytes())
    }
}
