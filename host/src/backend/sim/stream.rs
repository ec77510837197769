//! Running kernels on the simulator, which works only while some thread drives it.
//!
//! That is the thread that waits, so that a seed replays. Only a stream whose kernels the host takes
//! part in gets a thread of its own, since the host may then wait for them in some other way.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{mem, ptr};

use wavelock_sim::{self as sim, Counts, Finding, FindingKind, Job, Progress};

use super::Sim;
use super::program::SimProgram;
use crate::backend::{Command, MARKS, RawStream, Schedule, Work};
use crate::dispatch::Dispatch;
use crate::memory::freeze_at;
use crate::signature::name_of;
use crate::watch::Watch;
use crate::{Error, Report, Result, lock};

/// The instructions in which kernels can stop as they would on a GPU, before the run is cancelled.
/// That is about 60,000 for each wave of a full GPU.
const GRACE: u64 = 30_000_000;
/// How long to leave the core to the host threads that every wave is waiting for.
const PAUSE: Duration = Duration::from_micros(200);

/// The work of one launch, or of one stream between two waits.
#[derive(Default)]
struct Jobs {
    unfinished: VecDeque<Job>,
    cancel: Arc<AtomicBool>,
    /// Whether it counts in `Sim::waiting_for_host`.
    host_takes_part: bool,
    counts: Counts,
    findings: Vec<Finding>,
    error: Option<sim::Error>,
    has_failed: bool,
}

impl Jobs {
    fn launch(
        &mut self,
        sim: &Sim,
        stream: sim::Stream,
        dispatch: &Dispatch,
        schedule: Schedule,
    ) -> Result<Job> {
        let (launch, options) = dispatch
            .program
            .downcast::<SimProgram>()
            .prepare(dispatch)?;
        let mut options = options
            .cancel(Arc::clone(&self.cancel))
            .cancel_grace(GRACE)
            .host_threads(schedule.host_takes_part);
        if let Some(seed) = schedule.seed {
            options = options.seed(seed);
        }
        if schedule.host_takes_part && !mem::replace(&mut self.host_takes_part, true) {
            sim.waiting_for_host.fetch_add(1, Relaxed);
        }
        Ok(sim.machine.system.launch(stream, launch, &options)?)
    }

    /// Runs the simulator until at most `left` jobs are unfinished.
    fn run(&mut self, sim: &Sim, left: usize, watch: &Watch) {
        while self.unfinished.len() > left {
            let job = self.unfinished[0];
            let is_cancelled = watch.check(Duration::ZERO).is_err();
            self.cancel.store(is_cancelled, Relaxed);
            let may_get_help = !is_cancelled && sim.waiting_for_host.load(Relaxed) > 0;
            match sim.machine.run(|system| match system.poll(job) {
                Progress::Stuck if !may_get_help => system.wait(job),
                progress => progress,
            }) {
                Progress::Running => {}
                Progress::Stuck => thread::sleep(PAUSE),
                ended => {
                    self.has_failed |= ended != Progress::Done;
                    self.unfinished.pop_front();
                    self.note(sim.machine.take_report(job));
                }
            }
        }
    }

    fn note(&mut self, report: Option<Result<sim::Report, sim::Error>>) {
        match report {
            Some(Ok(report)) => {
                self.counts += report.counts;
                for finding in report.findings.into_iter().map(with_names) {
                    // A stream may launch one racy kernel many times.
                    if !self.findings.iter().any(|it| is_repeat(it, &finding)) {
                        self.findings.push(finding);
                    }
                }
            }
            Some(Err(error)) => _ = self.error.get_or_insert(error),
            None => {}
        }
    }

    /// How they ended, once all have.
    fn conclude(mut self, sim: &Sim, watch: &Watch) -> Result<Counts> {
        if self.host_takes_part {
            sim.waiting_for_host.fetch_sub(1, Relaxed);
        }
        if let Some(error) = self.error {
            return Err(error.into());
        }
        self.findings.sort_by_key(|finding| finding.kind.is_fatal());
        // Only `cancel` times a run out, or ends a wait for the host.
        let gave_up = self.host_takes_part && self.cancel.load(Relaxed);
        match &self.findings[..] {
            // Other work has failed, and has taken all that was on its GPU along.
            [] if self.has_failed => Err(watch.stopped()),
            [] => Ok(self.counts),
            [only] if only.kind == FindingKind::Timeout => Err(watch.hung()),
            [only] if gave_up && matches!(only.kind, FindingKind::Hang(_)) => Err(watch.hung()),
            _ => Err(Error::Findings(self.findings)),
        }
    }
}

pub(super) fn run(
    sim: &Sim,
    dispatches: &[Dispatch],
    schedule: Schedule,
    watch: &Watch,
) -> Result<Report> {
    let mut jobs = Jobs::default();
    let launched = dispatches.iter().try_for_each(|dispatch| {
        let job = jobs.launch(sim, sim.machine.system.stream(sim.gpu), dispatch, schedule)?;
        jobs.unfinished.push_back(job);
        watch.note_start();
        Ok(())
    });
    if launched.is_err() && watch.has_started() {
        // Those already queued borrow their arguments, and may wait for this one.
        watch.ask_to_stop();
    }
    jobs.run(sim, 0, watch);
    let counts = launched.and(jobs.conclude(sim, watch))?;
    Ok(Report {
        time: None,
        counts: Some(counts),
        lost_lines: 0,
    })
}

pub(super) struct SimStream {
    sim: Arc<Sim>,
    stream: sim::Stream,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    jobs: Jobs,
    /// How many jobs there have been, and how many there were at each mark.
    count: usize,
    marks: [usize; MARKS],
    /// The thread, and the flag that ends it.
    driver: Option<(JoinHandle<()>, Arc<AtomicBool>)>,
}

impl SimStream {
    pub(super) fn new(sim: Arc<Sim>) -> Self {
        Self {
            stream: sim.machine.system.stream(sim.gpu),
            state: Mutex::default(),
            sim,
        }
    }

    fn spawn_driver(&self) -> (JoinHandle<()>, Arc<AtomicBool>) {
        let (machine, end) = (Arc::clone(&self.sim.machine), Arc::<AtomicBool>::default());
        let is_ending = Arc::clone(&end);
        let thread = thread::spawn(move || {
            while !is_ending.load(Relaxed) {
                if machine.run(sim::System::advance) != Progress::Running {
                    thread::sleep(PAUSE);
                }
            }
        });
        (thread, end)
    }
}

impl Work for SimStream {
    fn is_idle(&self) -> Result<bool> {
        let progress = (self.sim.machine).run(|system| system.poll(system.last(self.stream)));
        Ok(matches!(progress, Progress::Done | Progress::Failed))
    }
}

impl RawStream for SimStream {
    fn handle(&self) -> *mut c_void {
        ptr::null_mut()
    }

    unsafe fn push(&self, command: Command<'_>) -> Result<()> {
        let (system, stream, mut state) =
            (&self.sim.machine.system, self.stream, lock(&self.state));
        let copy = |to, from, bytes: usize| system.copy(stream, to, from, bytes as u64);
        let job = match command {
            Command::Launch {
                dispatch,
                host_takes_part,
            } => {
                if host_takes_part && state.driver.is_none() {
                    state.driver = Some(self.spawn_driver());
                }
                let schedule = Schedule {
                    seed: None,
                    host_takes_part,
                };
                state.jobs.launch(&self.sim, stream, dispatch, schedule)?
            }
            Command::Upload { to, from, bytes } => {
                freeze_at(from.as_ptr());
                copy(to, from.addr().get() as u64, bytes)?
            }
            Command::Download { to, from, bytes } => copy(to.addr().get() as u64, from, bytes)?,
            Command::Copy { to, from, bytes } => copy(to, from, bytes)?,
            Command::Zero { to, bytes } => system.fill(stream, to, &[0], bytes as u64)?,
        };
        state.jobs.unfinished.push_back(job);
        state.count += 1;
        Ok(())
    }

    fn mark(&self, mark: usize) -> Result<()> {
        let mut state = lock(&self.state);
        state.marks[mark] = state.count;
        Ok(())
    }

    fn wait(&self, mark: usize, watch: &Watch) -> Result<()> {
        let mut state = lock(&self.state);
        let left = state.count - state.marks[mark];
        state.jobs.run(&self.sim, left, watch);
        // This only ends the waiting. `conclude` has the cause.
        if state.jobs.has_failed {
            return Err(watch.stopped());
        }
        Ok(())
    }

    fn conclude(&self, _: Result<()>, watch: &Watch) -> Result<()> {
        let State {
            mut jobs, driver, ..
        } = mem::take(&mut *lock(&self.state));
        if let Some((thread, end)) = driver {
            end.store(true, Relaxed);
            thread.join().expect("the simulator does not panic");
        }
        jobs.run(&self.sim, 0, watch);
        jobs.conclude(&self.sim, watch).map(drop)
    }
}

fn is_repeat(a: &Finding, b: &Finding) -> bool {
    (a.kind, &a.site.kernel, a.site.pc) == (b.kind, &b.site.kernel, b.site.pc)
}

/// Puts the kernels' names in the place of their symbols.
fn with_names(mut finding: Finding) -> Finding {
    for site in [&mut finding.site].into_iter().chain(&mut finding.other) {
        site.kernel = name_of(&site.kernel);
    }
    finding
}
