//! The words that a wave's lanes may hold as locks.
//!
//! Machine code does not say what is a lock. Lanes *take* a word when an atomic of theirs changes
//! it and returns the old value, and give it back with their next write to it. A ticket lock may
//! be served in a second word, so lanes that have taken something also hold what they poll next.

use crate::event::{Event, Origin, Outcome, UpdateKind, WaveId};
use crate::hash::AddressMap;

/// A wave with more claims than this is using atomics for something else.
const MAX_CLAIMS: usize = 512;

#[derive(Clone, Copy)]
struct Claim {
    /// The latest instruction to take or poll the word.
    origin: Origin,
    taken: u64,
    polled: u64,
    /// Whether it was taken as a lock is, and not counted on.
    swapped: bool,
}

/// What a wave that has ended had done to a word, with no write of its own after that.
#[derive(Clone, Copy)]
pub(super) struct Abandoned {
    /// Where it took the word, if it did.
    pub(super) taken: Option<Origin>,
    /// Whether it took it as a lock, or waited there for its turn. Then the word is no mere count.
    pub(super) is_lock: bool,
}

impl Claim {
    fn by(&self, lanes: u64) -> Option<Origin> {
        (lanes != 0).then_some(Origin {
            lanes,
            ..self.origin
        })
    }
}

#[derive(Default)]
pub(super) struct Claims {
    words: AddressMap<Claim>,
    /// The lanes that have ever taken a word.
    takers: u64,
}

impl Claims {
    #[inline]
    pub(super) fn note(&mut self, event: Event) {
        let (access, returns) = match event {
            Event::Update {
                access, returns, ..
            } => (access, returns),
            Event::Load { access, .. } if access.atomicity.is_atomic() => (access, true),
            Event::Store { access, .. } if access.atomicity.scope.is_some() => (access, false),
            _ => return,
        };
        if self.words.len() > MAX_CLAIMS {
            self.words.clear();
        }
        for touch in access.touches {
            let (address, lanes) = (touch.address, touch.lanes);
            let takes = touch.outcome == Outcome::Changed;
            if !returns && !self.words.is_empty() {
                self.give_back(address, lanes);
            } else if returns && (takes || lanes & self.takers != 0) {
                let claim = self.words.entry(address).or_insert(Claim {
                    origin: access.origin,
                    taken: 0,
                    polled: 0,
                    swapped: false,
                });
                if takes {
                    (claim.origin, claim.taken) = (access.origin, claim.taken ^ lanes);
                    claim.polled &= !lanes;
                    claim.swapped = matches!(event, Event::Update { kind, .. } if kind != UpdateKind::Arithmetic);
                    self.takers |= lanes;
                } else if matches!(event, Event::Load { .. }) {
                    claim.polled |= lanes & self.takers;
                }
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.words.clear();
        self.takers = 0;
    }

    /// Each word that some lanes hold, with where they took it.
    pub(super) fn held(&self) -> impl Iterator<Item = (u64, Origin)> {
        let words = self.words.iter();
        words.filter_map(|(&address, claim)| Some((address, claim.by(claim.taken | claim.polled)?)))
    }

    /// The words that the wave leaves behind if it ends now.
    pub(super) fn abandoned(&self) -> impl Iterator<Item = (u64, Abandoned)> {
        self.words.iter().filter_map(|(&address, claim)| {
            let taken = claim.by(claim.taken);
            let is_lock = claim.polled != 0 || (claim.swapped && claim.taken != 0);
            (is_lock || taken.is_some()).then_some((address, Abandoned { taken, is_lock }))
        })
    }

    fn give_back(&mut self, address: u64, lanes: u64) {
        if let Some(claim) = self.words.get_mut(&address) {
            // One lane may unlock for another.
            let holders = claim.taken | claim.polled;
            let lanes = if holders & lanes == 0 { holders } else { lanes };
            (claim.taken, claim.polled) = (claim.taken & !lanes, claim.polled & !lanes);
        }
    }
}

/// Adds to the locks among `abandoned` those whose tickets and turns share a word. A wave that
/// finds such a lock free never polls it, but those that wait have taken it with the same
/// instruction. A workgroup whose waves all arrive at a barrier, for one to wait there, is no such case.
pub(super) fn with_queues<'a>(
    abandoned: &AddressMap<Abandoned>,
    waves: impl Iterator<Item = (WaveId, &'a Claims)>,
) -> AddressMap<Abandoned> {
    let mut queues = AddressMap::<bool>::default();
    for (id, claims) in waves {
        for (address, waiter) in claims.held() {
            let key = id.key_of(address);
            let ended = abandoned.get(&key).and_then(|word| word.taken);
            if let Some(ended) = ended.filter(|ended| ended.pc == waiter.pc) {
                *queues.entry(key).or_insert(true) &= ended.workgroup != waiter.workgroup;
            }
        }
    }
    let mut abandoned = abandoned.clone();
    for (key, word) in &mut abandoned {
        word.is_lock |= queues.get(key) == Some(&true);
    }
    abandoned
}
