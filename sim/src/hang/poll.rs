//! The reads with which a wave waits.

use std::rc::Rc;

use crate::event::{Access, Event, Origin, Outcome, Shared, UpdateKind};
use crate::hash::AddressMap;
use crate::isa::Usage;

/// A loop that reads more places than this is taken to be working through its data.
const MAX_READS: usize = 4096;
/// A read is a poll once it has been made this often.
const REPEATS_OF_A_POLL: u64 = 4;

#[derive(Clone)]
pub(crate) struct Poll {
    pub(crate) origin: Origin,
    /// Each address, with the lanes that read it.
    pub(super) words: Vec<(u64, u64)>,
    /// Whether it is an atomic that tries to take a lock.
    pub(super) takes: bool,
    pub(super) is_atomic: bool,
    pub(super) of_host: bool,
    signature: u64,
    usage: Option<Rc<Usage>>,
}

impl Poll {
    /// Whether its value decides a branch. That of an atomic is not followed, and is taken to.
    pub(super) fn steers(&self) -> bool {
        self.usage.as_ref().is_none_or(|usage| usage.steers())
    }
}

/// A loop that a wave does not leave.
#[derive(Default)]
pub(super) struct Spin {
    /// The most frequent first.
    pub(super) polls: Vec<Poll>,
    /// The lanes that run it. The others are parked until it ends.
    pub(super) lanes: u64,
}

/// The access of an event that reads, and leaves memory as it was.
pub(super) fn read_of(event: Event<'_>) -> Option<&Access<'_>> {
    match event {
        Event::Load { access, .. } => Some(access),
        Event::Update {
            access, returns, ..
        } => (returns && !access.changes_memory()).then_some(access),
        _ => None,
    }
}

/// How often a wave has made each read.
#[derive(Default)]
pub(super) struct Reads {
    counts: AddressMap<u64>,
    polls: Vec<Poll>,
}

impl Reads {
    /// Counts the [read](read_of) of an event, and returns how often it has now been made.
    pub(super) fn count(&mut self, event: Event, access: &Access) -> u64 {
        if self.counts.len() == MAX_READS {
            *self = Self::default();
        }
        let count = self.counts.entry(access.signature).or_default();
        *count += 1;
        if *count == REPEATS_OF_A_POLL {
            let touches = access.touches.iter();
            // An atomic that could not change the word is only a roundabout load.
            let takes = matches!(event, Event::Update { kind, .. } if kind != UpdateKind::Arithmetic)
                && touches.clone().any(|touch| {
                    touch.bytes != 0 && (touch.outcome == Outcome::Read || touch.value != 0)
                });
            self.polls.push(Poll {
                origin: access.origin,
                words: touches.map(|it| (it.address, it.lanes)).collect(),
                takes,
                is_atomic: access.atomicity.is_atomic(),
                of_host: access.memory == Shared::Host,
                signature: access.signature,
                usage: match event {
                    Event::Load { usage, .. } => usage.cloned(),
                    _ => None,
                },
            });
        }
        *count
    }

    /// The reads that make up the wait, the most frequent first. A loop may also look at other
    /// things now and then, such as a request to stop.
    pub(super) fn polls(&self, keep: impl Fn(&Poll) -> bool) -> Vec<Poll> {
        let count = |poll: &Poll| self.counts[&poll.signature];
        let mut polls: Vec<_> = self.polls.iter().filter(|it| keep(it)).cloned().collect();
        polls.sort_by_key(|poll| (poll.of_host, std::cmp::Reverse(count(poll))));
        let most = polls.first().map_or(0, count);
        let waits_for_host = polls.first().is_some_and(|poll| poll.of_host);
        polls.retain(|poll| count(poll) >= most / 4 && poll.of_host == waits_for_host);
        polls
    }
}
