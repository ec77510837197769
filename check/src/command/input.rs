//! Gives each run of the program the same standard input.

use std::io::{self, BufRead, IsTerminal, Write};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::runtime::lock;

/// What has been read so far. It is `None` if the program can have the input itself.
pub(super) struct Input(Option<Arc<Mutex<Vec<u8>>>>);

impl Input {
    pub(super) fn new(runs: u64) -> Self {
        Self((runs > 1 && !io::stdin().is_terminal()).then(Arc::default))
    }

    pub(super) fn stdio(&self) -> Stdio {
        self.0
            .as_ref()
            .map_or_else(Stdio::inherit, |_| Stdio::piped())
    }

    /// The input may never end, so it is read only as fast as the program takes it.
    pub(super) fn feed(&self, child: &mut Child) {
        let (Some(seen), Some(mut pipe)) = (self.0.clone(), child.stdin.take()) else {
            return;
        };
        thread::spawn(move || -> io::Result<()> {
            let mut sent = 0;
            loop {
                let unsent = lock(&seen)[sent..].to_vec();
                pipe.write_all(&unsent)?;
                sent += unsent.len();
                let mut stdin = io::stdin().lock();
                // The thread of an earlier run may have read more meanwhile.
                if lock(&seen).len() == sent {
                    let more = stdin.fill_buf()?;
                    let len @ 1.. = more.len() else { return Ok(()) };
                    lock(&seen).extend(more);
                    stdin.consume(len);
                }
            }
        });
    }
}
