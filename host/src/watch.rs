//! Deciding when to stop a launch, and when to give up on it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use wavelock::launch::Mailbox;

use crate::module::Instance;
use crate::{Backend, Error, Fault, Result, Stop};

/// Long for a kernel, and short enough for a person to wait out.
const DEADLINE: Duration = Duration::from_secs(30);
/// The simulator is slow, and finds hangs by itself unless the kernel might be waiting for the host.
const SIMULATOR_DEADLINE: Duration = Duration::from_secs(600);

pub(crate) struct Watch<'a> {
    /// The names of the kernels, for messages.
    pub(crate) kernel: String,
    backend: Backend,
    deadline: Duration,
    stop: Option<&'a Stop>,
    modules: Vec<Arc<Instance>>,
    began: Instant,
    started: AtomicBool,
    asked_to_stop: OnceLock<Instant>,
}

impl<'a> Watch<'a> {
    pub(crate) fn new<'m>(
        kernel: String,
        backend: Backend,
        deadline: Option<Duration>,
        stop: Option<&'a Stop>,
        host_takes_part: bool,
        modules: impl Iterator<Item = &'m Arc<Instance>>,
    ) -> Self {
        let by_default = if backend == Backend::Sim && !host_takes_part {
            SIMULATOR_DEADLINE
        } else {
            DEADLINE
        };
        Self {
            kernel,
            backend,
            deadline: deadline.unwrap_or(by_default),
            stop,
            modules: modules.cloned().collect(),
            began: Instant::now(),
            started: AtomicBool::new(false),
            asked_to_stop: OnceLock::new(),
        }
    }

    /// Notes that the kernels wait for no other launch any more, and may have run.
    pub(crate) fn note_start(&self) {
        self.started.store(true, Relaxed);
    }

    pub(crate) fn has_started(&self) -> bool {
        self.started.load(Relaxed)
    }

    /// Notes that a part of a stream's work has ended. The next gets the whole deadline, unless it
    /// is being stopped, and else the whole grace.
    pub(crate) fn note_progress(&mut self) {
        match self.asked_to_stop.get_mut() {
            Some(asked) => *asked = Instant::now(),
            None => self.began = Instant::now(),
        }
    }

    pub(crate) fn has_asked_to_stop(&self) -> bool {
        self.asked_to_stop.get().is_some()
    }

    /// To be called often while the launch waits for another. The mailbox is still that one's, so
    /// this leaves it alone.
    pub(crate) fn check_unstarted(&self) -> Result<()> {
        if self.is_due() {
            return Err(self.stopped());
        }
        Ok(())
    }

    /// Whether half of the time to the deadline has gone.
    #[cfg(any(feature = "hip", feature = "cuda"))]
    pub(crate) fn is_half_over(&self) -> bool {
        self.began.elapsed() >= self.deadline / 2
    }

    /// To be called often while the kernels run. An error means: wait no longer, for they have
    /// had `grace` to end since they were asked to.
    pub(crate) fn check(&self, grace: Duration) -> Result<()> {
        if self.is_due() {
            self.ask_to_stop();
        }
        // Waves see the faults of their own module only, and may wait for a wave of another.
        if self.fault().is_some() {
            self.mailboxes().for_each(Mailbox::request_stop);
        }
        match self.asked_to_stop.get() {
            Some(asked) if asked.elapsed() >= grace => Err(self.hung()),
            _ => Ok(()),
        }
    }

    pub(crate) fn ask_to_stop(&self) {
        self.asked_to_stop.get_or_init(Instant::now);
        self.mailboxes().for_each(Mailbox::request_stop);
    }

    /// The error for kernels that were asked to end, and did not.
    pub(crate) fn hung(&self) -> Error {
        Error::Hung {
            kernel: self.kernel.clone(),
            fault: self.fault(),
            simulated: self.backend == Backend::Sim,
        }
    }

    /// The error for kernels that ended, or never started, because someone asked for that.
    pub(crate) fn stopped(&self) -> Error {
        let (kernel, deadline, started) = (self.kernel.clone(), self.deadline, self.has_started());
        if self.is_stop_requested() {
            Error::Stopped { kernel, started }
        } else if !self.is_due() {
            Error::Interrupted { kernel }
        } else {
            Error::Deadline {
                kernel,
                deadline,
                started,
                simulated: self.backend == Backend::Sim,
            }
        }
    }

    fn is_due(&self) -> bool {
        self.is_stop_requested() || self.began.elapsed() >= self.deadline
    }

    fn fault(&self) -> Option<Fault> {
        let mut faults = self.mailboxes().filter_map(|it| Some(it.report()?.fault));
        faults.find(|&fault| fault != Fault::Stopped)
    }

    fn mailboxes(&self) -> impl Iterator<Item = &Mailbox> {
        let modules = self.modules.iter();
        modules.filter_map(|module| Some(module.users.link()?.mailbox()))
    }

    fn is_stop_requested(&self) -> bool {
        self.stop.is_some_and(Stop::is_requested)
    }
}
