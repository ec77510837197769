//! The order of whole launches and transfers, which streams, events and the host's waits give.

use std::collections::VecDeque;
use std::ops::Range;

use super::Detector;
use super::clock::{Clock, Time};
use super::record::{Serial, Stamp, time_of};
use super::transfer::Span;
use crate::hash::AddressMap;
use crate::target::{Middle, Spec};

/// The [dispatch](crate::event::Origin::dispatch) of an access by a copy or a fill.
pub(super) const TRANSFER: u32 = u32::MAX;
/// A launch is checked against this many of the latest reads and writes by transfers.
const MAX_SPANS: usize = 256;

/// All that happens before some point of a stream, or of the host.
#[derive(Clone, Default)]
pub(crate) struct Past(pub(super) Clock);

impl Past {
    pub(crate) fn join(&mut self, other: &Self) {
        self.0.join(&other.0);
    }
}

/// A launch that has not ended.
pub(super) struct Running {
    pub(super) stamp: Stamp,
    pub(super) middle: Middle,
    pub(super) before: Clock,
    /// That, and what its waves have acquired from other streams.
    pub(super) learned: Clock,
    /// The transfers that do not happen before it.
    pub(super) unordered: VecDeque<Span>,
}

#[derive(Default)]
pub(super) struct Jobs {
    /// How many waves and streams have been numbered.
    serials: Serial,
    /// The number of each stream, and the time of its latest job.
    streams: AddressMap<(Serial, Time)>,
    /// By dispatch.
    running: AddressMap<Running>,
    dispatches: u32,
    spans: VecDeque<Span>,
}

impl Jobs {
    pub(super) fn serials(&mut self, count: u32) -> Range<Serial> {
        let first = self.serials;
        self.serials = first.saturating_add(count);
        first..self.serials
    }

    /// Gives the next job of a stream its place.
    pub(super) fn stamp(&mut self, stream: usize, gpu: usize) -> Stamp {
        let key = stream as u64;
        let known = self.streams.get(&key).copied();
        let (stream, last) = known.unwrap_or_else(|| (self.serials(1).start, 0));
        self.streams.insert(key, (stream, last + 1));
        Stamp {
            stream,
            time: last + 1,
            gpu: gpu as u32,
            system_fences: false,
        }
    }

    /// With one, every job happens after all earlier ones.
    pub(super) fn has_several_streams(&self) -> bool {
        self.streams.len() > 1
    }

    pub(super) fn running(&mut self, dispatch: u32) -> &mut Running {
        let running = self.running.get_mut(&dispatch.into());
        running.expect("only a launch that is running has waves")
    }

    pub(super) fn is_running(&self, dispatch: u32) -> bool {
        self.running.contains_key(&dispatch.into())
    }

    /// Remembers a transfer, for the launches that are running and those to come.
    pub(super) fn add_span(&mut self, span: Span) {
        let running = self.running.values_mut().map(|it| &mut it.unordered);
        for spans in running.chain([&mut self.spans]) {
            if spans.len() == MAX_SPANS {
                spans.pop_front();
            }
            spans.push_back(span.clone());
        }
    }
}

impl Detector {
    /// Begins the next dispatch, which happens after `past`.
    pub(crate) fn begin_launch(&mut self, stream: usize, (gpu, spec): (usize, &Spec), past: &Past) {
        let jobs = &mut self.jobs;
        let stamp = Stamp {
            system_fences: spec.system_fences,
            ..jobs.stamp(stream, gpu)
        };
        let unordered = jobs.spans.iter().filter(|span| !span.precedes(&past.0));
        let running = Running {
            stamp,
            middle: spec.middle,
            before: past.0.clone(),
            learned: past.0.clone(),
            unordered: unordered.cloned().collect(),
        };
        jobs.running.insert(jobs.dispatches.into(), running);
        jobs.dispatches += 1;
    }

    /// Returns what happens before anything that waits for the launch.
    pub(crate) fn end_launch(&mut self, dispatch: u32) -> Past {
        let running = self.jobs.running.remove(&dispatch.into());
        let Running {
            stamp, mut learned, ..
        } = running.expect("a launch ends once");
        learned.raise(time_of(stamp.stream), stamp.time);
        Past(learned)
    }

    /// What the host may have heard from kernels, through mapped memory.
    pub(crate) fn heard_by_host(&self) -> Past {
        Past(self.host.ordered.clone())
    }

    /// Whether `past` holds every job so far.
    pub(crate) fn all_precede(&self, past: &Past) -> bool {
        let mut streams = self.jobs.streams.values();
        streams.all(|&(stream, time)| past.0.get(time_of(stream)) >= time)
    }
}
