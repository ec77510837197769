//! Deciding when to stop a launch, and when to give up on it.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use wavelock::launch::Mailbox;

use crate::{Backend, Error, Fault, Result, Stop};

pub(crate) struct Watch<'a> {
    /// The names of the kernels, for messages.
    pub(crate) kernel: String,
    backend: Backend,
    deadline: Duration,
    stop: Option<&'a Stop>,
    mailbox: Option<&'a Mailbox>,
    began: Instant,
    asked_to_stop: OnceLock<Instant>,
}

impl<'a> Watch<'a> {
    pub(crate) fn start(
        kernel: String,
        backend: Backend,
        deadline: Duration,
        stop: Option<&'a Stop>,
        mailbox: Option<&'a Mailbox>,
    ) -> Self {
        Self {
            kernel,
            backend,
            deadline,
            stop,
            mailbox,
            began: Instant::now(),
            asked_to_stop: OnceLock::new(),
        }
    }

    /// To be called often while the launch waits for another. The mailbox is still that one's, so
    /// this leaves it alone.
    pub(crate) fn check_unstarted(&self) -> Result<()> {
        if self.is_due() {
            return Err(self.reason(false));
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
        match self.asked_to_stop.get() {
            Some(asked) if asked.elapsed() >= grace => Err(self.hung()),
            _ => Ok(()),
        }
    }

    pub(crate) fn ask_to_stop(&self) {
        self.asked_to_stop.get_or_init(Instant::now);
        if let Some(mailbox) = self.mailbox {
            mailbox.request_stop();
        }
    }

    /// The error for kernels that ended because they were asked to.
    pub(crate) fn stopped(&self) -> Error {
        self.reason(true)
    }

    /// The error for kernels that were asked to end, and did not.
    pub(crate) fn hung(&self) -> Error {
        Error::Hung {
            kernel: self.kernel.clone(),
            fault: self.fault(),
            simulated: self.backend == Backend::Sim,
        }
    }

    fn reason(&self, started: bool) -> Error {
        let (kernel, deadline) = (self.kernel.clone(), self.deadline);
        if self.is_stop_requested() {
            Error::Stopped { kernel, started }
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
        let fault = self.mailbox?.report()?.fault;
        (fault != Fault::Stopped).then_some(fault)
    }

    fn is_stop_requested(&self) -> bool {
        self.stop.is_some_and(Stop::is_requested)
    }
}
