//! What the streams hold, and when each job may begin.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use crate::machine::{Ended, Machine, Slice};
use crate::memory::Memory;
use crate::race::Past;
use crate::transfer::Transfer;
use crate::{Error, Job, Launch, Options, Progress, Report, Stream};

pub(crate) enum Work {
    Launch(Box<(Launch, Options)>),
    Transfer(Transfer),
    /// Holds the stream up until that job has ended.
    After(Job),
    /// Holds the stream up until the host releases it.
    Hold {
        released: bool,
    },
}

/// One stream. Its jobs are numbered from 1.
#[derive(Default)]
struct Queue {
    gpu: usize,
    /// The jobs that have not begun, each with what the host had waited for when it was queued.
    waiting: VecDeque<(Work, Past)>,
    queued: u64,
    ended: u64,
    /// The numbers of the jobs that failed, in order.
    failed: Vec<Range<u64>>,
    /// What happens before the end of each of the latest jobs. The machine has forgotten the others.
    pasts: Vec<Past>,
}

impl Queue {
    fn is_running(&self) -> bool {
        self.ended + (self.waiting.len() as u64) < self.queued
    }

    /// What happens before the end of a job that has ended.
    fn past(&self, number: u64) -> Past {
        let past = self.pasts.iter().nth_back((self.ended - number) as usize);
        past.cloned().unwrap_or_default()
    }
}

pub(crate) struct Queues {
    pub(crate) machine: Machine,
    queues: Vec<Queue>,
    /// The streams with a job that has not ended, and those with any [`Queue::pasts`].
    busy: BTreeSet<Stream>,
    used: Vec<Stream>,
    /// The stream of each dispatch that is running.
    running: BTreeMap<u32, Stream>,
    /// What the host has waited for.
    host: Past,
    /// How many launches have begun. Each gets the next number as its id.
    launches: u64,
    pub(crate) reports: Vec<(Job, Result<Report, Error>)>,
}

impl Queues {
    pub(crate) fn new() -> Self {
        Self {
            machine: Machine::new(Memory::default(), &[]),
            queues: Vec::new(),
            busy: BTreeSet::new(),
            used: Vec::new(),
            running: BTreeMap::new(),
            host: Past::default(),
            launches: 0,
            reports: Vec::new(),
        }
    }

    pub(crate) fn add_stream(&mut self, gpu: usize) -> Stream {
        self.queues.push(Queue {
            gpu,
            ..Queue::default()
        });
        Stream(self.queues.len() - 1)
    }

    pub(crate) fn gpu(&self, stream: Stream) -> usize {
        self.queues[stream.0].gpu
    }

    pub(crate) fn last(&self, stream: Stream) -> Job {
        let number = self.queues[stream.0].queued;
        Job { stream, number }
    }

    pub(crate) fn push(&mut self, stream: Stream, work: Work) -> Job {
        self.host.join(&self.machine.races.heard_by_host());
        let queue = &mut self.queues[stream.0];
        queue.waiting.push_back((work, self.host.clone()));
        queue.queued += 1;
        self.busy.insert(stream);
        self.last(stream)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.busy.is_empty()
    }

    pub(crate) fn has_ended(&self, job: Job) -> bool {
        job.number <= self.queues[job.stream.0].ended
    }

    /// Tells the host how a job has ended, if it has. What it queues from now on happens after that.
    pub(crate) fn outcome(&mut self, job: Job) -> Option<Progress> {
        let queue = self.has_ended(job).then(|| &self.queues[job.stream.0])?;
        let later = queue
            .failed
            .partition_point(|range| range.end <= job.number);
        let failed = queue
            .failed
            .get(later)
            .is_some_and(|range| range.contains(&job.number));
        self.host.join(&queue.past(job.number));
        if self.is_empty() && !self.used.is_empty() && self.machine.races.all_precede(&self.host) {
            // Nothing to come can race with anything so far.
            self.machine.clear();
            self.host = Past::default();
            for stream in self.used.drain(..) {
                self.queues[stream.0].pasts = Vec::new();
            }
        }
        Some(if failed {
            Progress::Failed
        } else {
            Progress::Done
        })
    }

    /// Begins every job that may, and runs one slice.
    pub(crate) fn step(&mut self, host_may_help: bool) -> Slice {
        // One stream's job may free an earlier stream, hence the rounds.
        while self.begin_one_of_each() {}
        if self.machine.is_idle() && !self.is_empty() {
            // Only a hold can keep every job from beginning.
            return Slice::AwaitsHost;
        }
        let slice = self.machine.run(host_may_help);
        self.collect();
        slice
    }

    /// Says whether any job began.
    fn begin_one_of_each(&mut self) -> bool {
        let mut any = false;
        for stream in Vec::from_iter(self.busy.iter().copied()) {
            let queue = &self.queues[stream.0];
            if !self.is_held_up(queue)
                && !queue.is_running()
                && let Some((work, past)) = self.queues[stream.0].waiting.pop_front()
            {
                any = true;
                if let Err(error) = self.begin(stream, work, past) {
                    let job = self.end(stream, &Past::default(), true);
                    self.reports.push((job, Err(error)));
                    self.abort(self.gpu(stream));
                }
            }
        }
        any
    }

    fn is_held_up(&self, queue: &Queue) -> bool {
        match queue.waiting.front() {
            Some(&(Work::After(job), _)) => !self.has_ended(job),
            Some(&(Work::Hold { released }, _)) => !released,
            _ => false,
        }
    }

    pub(crate) fn is_reached(&self, job: Job) -> bool {
        job.number <= self.queues[job.stream.0].ended + 1
    }

    /// Lets a hold end. What follows it happens after all that the host has waited for by now.
    pub(crate) fn release(&mut self, hold: Job) {
        let queue = &mut self.queues[hold.stream.0];
        let later = (queue.queued - hold.number) as usize;
        if let Some((Work::Hold { released }, past)) = queue.waiting.iter_mut().nth_back(later) {
            *released = true;
            past.join(&self.host);
        }
    }

    fn begin(&mut self, stream: Stream, work: Work, mut past: Past) -> Result<(), Error> {
        let (queue, machine) = (&self.queues[stream.0], &mut self.machine);
        past.join(&queue.past(queue.ended));
        match work {
            Work::Launch(launch) => {
                let (launch, options) = *launch;
                let dispatch = machine.begin(launch, options, self.launches, stream.0, &past)?;
                self.launches += 1;
                self.running.insert(dispatch, stream);
            }
            Work::Transfer(transfer) => {
                let [reads, writes] = transfer.perform(machine.memory_mut())?;
                if !writes.is_empty() {
                    machine.host_wrote(writes.clone());
                }
                let past = machine
                    .races
                    .transfer((stream.0, queue.gpu), [reads, writes], &past);
                let report = machine.report(&[])?;
                let job = self.end(stream, &past, false);
                self.reports
                    .extend((!report.is_clean()).then_some((job, Ok(report))));
            }
            Work::After(job) => {
                past.join(&self.queues[job.stream.0].past(job.number));
                self.end(stream, &past, false);
            }
            Work::Hold { .. } => _ = self.end(stream, &past, false),
        }
        Ok(())
    }

    /// Ends the oldest job of a stream, which is no longer among those that wait.
    fn end(&mut self, stream: Stream, past: &Past, failed: bool) -> Job {
        let queue = &mut self.queues[stream.0];
        let mut past = past.clone();
        past.join(&queue.past(queue.ended));
        self.used.extend(queue.pasts.is_empty().then_some(stream));
        queue.pasts.push(past);
        queue.ended += 1;
        let number = queue.ended;
        match queue.failed.last_mut() {
            _ if !failed => {}
            Some(range) if range.end == number => range.end += 1,
            _ => queue.failed.push(number..number + 1),
        }
        if number == queue.queued {
            self.busy.remove(&stream);
        }
        Job { stream, number }
    }

    /// Reports the launches that have ended. One that has failed takes its GPU's other jobs along.
    fn collect(&mut self) {
        let mut failed_gpus = BTreeSet::new();
        for Ended {
            dispatch,
            failed,
            past,
        } in std::mem::take(&mut self.machine.ended)
        {
            let stream = self
                .running
                .remove(&dispatch)
                .expect("it began on a stream");
            let job = self.end(stream, &past, failed);
            self.reports.push((job, self.machine.report(&[dispatch])));
            failed_gpus.extend(failed.then(|| self.gpu(stream)));
        }
        failed_gpus.into_iter().for_each(|gpu| self.abort(gpu));
    }

    /// Fails every job of a GPU that has not ended.
    pub(crate) fn abort(&mut self, gpu: usize) {
        self.machine.abort(gpu);
        self.collect();
        for stream in self.busy.clone() {
            while self.gpu(stream) == gpu
                && let Some((_, past)) = self.queues[stream.0].waiting.pop_front()
            {
                self.end(stream, &past, true);
            }
        }
    }

    /// After a slice that hung, ends the launches of the GPU that holds up `job`. While any
    /// stream waits for the host to release it, help may still come, and nothing ends.
    pub(crate) fn report_hang(&mut self, job: Job) {
        let queues = self.busy.iter().map(|stream| &self.queues[stream.0]);
        let mut idle = queues.filter(|queue| !queue.is_running());
        if idle.any(|queue| matches!(queue.waiting.front(), Some((Work::Hold { .. }, _)))) {
            return;
        }
        let mut queue = &self.queues[job.stream.0];
        while let (false, Some((Work::After(job), _))) = (queue.is_running(), queue.waiting.front())
        {
            queue = &self.queues[job.stream.0];
        }
        self.machine.report_hang(queue.gpu);
        self.collect();
    }
}
