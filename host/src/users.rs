//! The launches and streams that have work in one module, and so share its mailbox and its console.
//!
//! A fault or a request to stop ends the waiting waves of every user, and each is told. The mailbox
//! can be emptied only while none of their kernels runs. So once it holds something, no more kernels
//! are queued, and whoever comes or goes next and finds every user idle empties it.

use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};
use std::{ptr, thread};

use crate::backend::Work;
use crate::console::Console;
use crate::link::Link;
use crate::turns::WATCH_INTERVAL;
use crate::watch::Watch;
use crate::{Error, Fault, Result, ThreadId};

pub(crate) struct Users {
    link: Option<Link>,
    console: Option<Console>,
    /// Read while a stream queues a kernel, so that nobody finds it idle just before.
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    users: Vec<User>,
    /// What is known of the fault in the mailbox. The message can be read only once, and the user
    /// whose kernel it was may leave first.
    panic: Option<(ThreadId, String)>,
    kernels: Option<String>,
    /// Whether a kernel was ended early by something that left the mailbox empty.
    was_interrupted: bool,
    has_hung: bool,
}

struct User {
    work: Arc<dyn Work>,
    kernels: Vec<String>,
    /// What the mailbox held, if it was emptied before this user left.
    missed: Option<EarlyEnd>,
}

/// Why waves ended early.
#[derive(Clone)]
pub(crate) struct EarlyEnd {
    /// The kernels among which it happened.
    pub(crate) kernels: String,
    pub(crate) fault: Fault,
    pub(crate) location: Option<String>,
    pub(crate) panic: Option<(ThreadId, String)>,
}

/// How a user's kernels ended, as far as the runtime knows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Exit {
    Normal,
    Interrupted,
    /// They still run, and the request to stop must stay in the mailbox.
    Hung,
}

/// What a module has to tell a user that leaves.
pub(crate) struct Farewell {
    pub(crate) early_end: Option<EarlyEnd>,
    /// How many printed lines were lost, or the error in readying the module for the next.
    pub(crate) lost_lines: Result<u64>,
}

impl User {
    fn is(&self, work: &Arc<dyn Work>) -> bool {
        ptr::addr_eq(&*self.work, &**work)
    }
}

impl State {
    fn is_idle(&self) -> Result<bool> {
        let mut users = self.users.iter();
        users.try_fold(true, |idle, user| Ok(idle && user.work.is_idle()?))
    }
}

impl Users {
    pub(crate) fn new(link: Option<Link>, console: Option<Console>) -> Self {
        Self {
            link,
            console,
            state: RwLock::default(),
        }
    }

    pub(crate) fn link(&self) -> Option<&Link> {
        self.link.as_ref()
    }

    /// Notes that `work` will run `kernel`. A new user first waits for the end of any kernels that
    /// have faulted or are being stopped.
    pub(crate) fn join(&self, work: &Arc<dyn Work>, kernel: &str, watch: &Watch) -> Result<()> {
        loop {
            let mut state = self.write();
            if state.has_hung {
                return Err(Error::DeviceLost);
            }
            if let Some(user) = state.users.iter_mut().find(|user| user.is(work)) {
                user.kernels.push(kernel.to_owned());
                return Ok(());
            }
            if self.try_reset(&mut state)? {
                state.users.push(User {
                    work: Arc::clone(work),
                    kernels: vec![kernel.to_owned()],
                    missed: None,
                });
                return Ok(());
            }
            drop(state);
            watch.check_unstarted()?;
            thread::sleep(WATCH_INTERVAL);
        }
    }

    /// Runs `queue`, unless `work` must first leave and hear what has happened.
    pub(crate) fn unless_ended<R>(
        &self,
        work: &Arc<dyn Work>,
        queue: impl FnOnce() -> R,
    ) -> Option<R> {
        let state = self.state.read().unwrap_or_else(PoisonError::into_inner);
        let has_missed = |user: &User| user.missed.is_some() && user.is(work);
        (!self.needs_reset(&state) && !state.users.iter().any(has_missed)).then(queue)
    }

    /// Prints what the module's kernels have printed. Returns `None` if `work` never joined.
    pub(crate) fn leave(
        &self,
        work: &Arc<dyn Work>,
        exit: Exit,
        watch: &Watch,
    ) -> Option<Farewell> {
        let mut state = self.write();
        let index = state.users.iter().position(|user| user.is(work))?;
        let current = self.early_end(&mut state);
        let early_end = state.users.remove(index).missed.or(current);
        state.was_interrupted |= exit == Exit::Interrupted;
        state.has_hung |= exit == Exit::Hung;

        let is_idle = || state.is_idle().unwrap_or(false);
        let flush = |console: &Console| console.flush(&watch.kernel, is_idle);
        let lost_lines = self.console.as_ref().map_or(Ok(0), flush);
        Some(Farewell {
            early_end,
            lost_lines: self.try_reset(&mut state).and(lost_lines),
        })
    }

    fn needs_reset(&self, state: &State) -> bool {
        state.was_interrupted || self.link().is_some_and(|link| !link.mailbox().is_empty())
    }

    /// Whether the module is ready for more kernels, or could be made so.
    fn try_reset(&self, state: &mut State) -> Result<bool> {
        if !self.needs_reset(state) {
            return Ok(true);
        }
        if state.has_hung || !state.is_idle()? {
            return Ok(false);
        }
        let early_end = self.early_end(state);
        for user in state.users.iter_mut().filter(|user| user.missed.is_none()) {
            user.missed.clone_from(&early_end);
        }
        if let Some(link) = &self.link {
            link.reset(state.was_interrupted)?;
        }
        (state.panic, state.kernels, state.was_interrupted) = (None, None, false);
        Ok(true)
    }

    fn early_end(&self, state: &mut State) -> Option<EarlyEnd> {
        let link = self.link()?;
        let report = link.mailbox().report()?;
        if state.panic.is_none() {
            state.panic = self.console.as_ref().and_then(Console::take_panic);
        }
        let kernels = state.users.iter().flat_map(|user| &user.kernels);
        let names = || Vec::from_iter(kernels.map(String::as_str)).join(" + ");
        Some(EarlyEnd {
            kernels: state.kernels.get_or_insert_with(names).clone(),
            fault: report.fault,
            location: link.location(&report),
            panic: state.panic.clone(),
        })
    }

    fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }
}
