//! The words that a wave's lanes may hold as locks.
//!
//! Machine code does not say what is a lock. Lanes *take* a word when an atomic of theirs changes
//! it and returns the old value, and give it back with their next write to it. A ticket lock may
//! be served in a second word, so lanes that have taken something also hold what they poll next.

use crate::event::{Event, Origin, Outcome};
use crate::hash::AddressMap;

/// A wave with more claims than this is using atomics for something else.
const MAX_CLAIMS: usize = 512;

#[derive(Clone, Copy)]
struct Claim {
    /// The latest instruction to take or poll the word.
    origin: Origin,
    taken: u64,
    polled: u64,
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
                });
                if takes {
                    (claim.origin, claim.taken) = (access.origin, claim.taken ^ lanes);
                    claim.polled &= !lanes;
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
        self.with_lanes(|claim| claim.taken | claim.polled)
    }

    /// The same, without those that were only polled.
    pub(super) fn taken(&self) -> impl Iterator<Item = (u64, Origin)> {
        self.with_lanes(|claim| claim.taken)
    }

    fn with_lanes(&self, lanes: fn(&Claim) -> u64) -> impl Iterator<Item = (u64, Origin)> {
        let words = self.words.iter().map(move |(&address, claim)| {
            let lanes = lanes(claim);
            (
                address,
                Origin {
                    lanes,
                    ..claim.origin
                },
            )
        });
        words.filter(|(_, origin)| origin.lanes != 0)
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
