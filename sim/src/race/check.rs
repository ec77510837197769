//! Decides whether one access races with those that the shadow memory holds.

use std::rc::Rc;

use super::Operation;
use super::order::Order;
use super::record::{Kind, Record};
use super::shadow::{Class, Entry, Overflow, Page};
use super::suspects::{Cause, Suspects, Verdict};
use crate::caches::Level;
use crate::event::Evidence;
use crate::target::Scope;

/// Checks the words of one instruction against the shadow, and records them there.
pub(super) struct Check<'a> {
    pub(super) order: &'a Order,
    pub(super) suspects: &'a mut Suspects,
    pub(super) operation: Operation<'a>,
    /// Whether it is atomic for every wave that can reach its memory.
    pub(super) covers_all: bool,
    /// The scope that holds those waves.
    pub(super) reach: Scope,
    /// Whether it is no atomic, and follows a compare-and-swap that may have taken a lock.
    pub(super) is_guarded: bool,
}

impl Check<'_> {
    #[inline]
    pub(super) fn word(
        &mut self,
        page: &mut Page,
        word: u64,
        new: Entry,
        writes: bool,
        room: &mut Overflow,
    ) {
        let Record {
            kind, atomicity, ..
        } = *new.record;
        if kind == Kind::Store && !atomicity.is_atomic() && new.lanes[0] != new.lanes[1] {
            self.lanes_together(page, word, &new);
        }
        // A store that is unlikely to be atomic still raises no alarm against atomic loads.
        let ignores_polls = atomicity.scope >= Some(self.reach);
        // A lock's own word is no data, though the store that frees it may look plain.
        let updates = page.get(Class::AtomicWrites, word);
        let is_data = updates.is_none_or(|updates| updates.entries().is_empty());
        let level = match self.operation.level {
            Level::Middle | Level::Memory if self.is_guarded && is_data => Level::First,
            level => level,
        };
        for class in Class::ALL {
            let can_conflict = (writes || class.writes())
                && !(self.covers_all && class.is_atomic())
                && !(ignores_polls && class == Class::AtomicReads);
            if can_conflict && let Some(slot) = page.get(class, word) {
                slot.retain(|old| self.pair(word, (old, class.writes()), (&new, writes), level));
            }
        }

        let class = match (self.covers_all, writes) {
            (false, false) => Class::Reads,
            (false, true) => Class::Writes,
            (true, false) => Class::AtomicReads,
            (true, true) => Class::AtomicWrites,
        };
        let order = self.order;
        let replaces = |old: &Entry, new: &Entry| match new.stands_for(old) {
            true => order.gap(&old.record, &new.record, Level::Memory).is_none(),
            // Or each launch would add to the reads of a word that all of them read.
            false => !writes && new.covers(old) && order.began_after(&old.record),
        };
        let slot = page.slot(class, word);
        if class == Class::AtomicWrites && self.operation.returns {
            slot.read_by(&new);
        }
        slot.push(new, room, self.reach >= Scope::Agent, replaces);
    }

    /// Checks two accesses of which one writes, and says whether the older is still needed. If
    /// that one writes, the caches from `level` on must have been invalidated since.
    #[inline]
    fn pair(
        &mut self,
        word: u64,
        (old, old_writes): (&mut Entry, bool),
        (new, new_writes): (&Entry, bool),
        level: Level,
    ) -> bool {
        if !old.overlaps(new) {
            return true;
        }
        let (earlier, later) = (&*old.record, &*new.record);
        let overwrites = new_writes && !later.atomicity.is_atomic();
        let level = if old_writes { level } else { Level::Memory };
        let cause = if Rc::ptr_eq(&old.record, &new.record) {
            (overwrites && old.bytes & new.bytes != 0).then_some(Cause::SameInstruction)
        } else {
            self.order.gap(earlier, later, level).map(Cause::Unordered)
        };
        if let Some(cause) = cause {
            let Some(verdict) = judge(earlier, later) else {
                return true;
            };
            self.suspects
                .add(word, (old, old_writes), (new, new_writes), cause, verdict);
            // One report is enough. A release has to stay for those who acquire it.
            if !new_writes || (old_writes && !overwrites) {
                return true;
            }
        } else if !overwrites {
            return true;
        }
        // Whatever races with these bytes of the older access now races with the newer one.
        (old.bytes, old.whole) = (old.bytes & !new.bytes, false);
        old.bytes != 0
    }

    /// Checks a plain store of several lanes to one address.
    ///
    /// If the whole wave stores one value, it cannot matter which lane wins, unless they all
    /// meant to update the word: `*total += 1`.
    fn lanes_together(&mut self, page: &mut Page, word: u64, new: &Entry) {
        let by_several = |old: &Entry| {
            old.record.wave == new.record.wave && old.overlaps(new) && old.lanes[0] != old.lanes[1]
        };
        let reads = page.get(Class::Reads, word);
        if self.operation.unanimous && !reads.is_some_and(|it| it.entries().iter().any(by_several))
        {
            return;
        }
        let [first, last] = new.lanes;
        let part = |lanes| Entry {
            lanes,
            ..new.clone()
        };
        let (winner, losers) = (part([last, last]), part([first, last - 1]));
        if let Some(verdict) = judge(&new.record, &new.record) {
            let cause = Cause::SameInstruction;
            self.suspects
                .add(word, (&winner, true), (&losers, true), cause, verdict);
        }
    }
}

/// Whether two accesses that overlap without order are a race. One of them writes.
fn judge(earlier: &Record, later: &Record) -> Option<Verdict> {
    if earlier.atomicity.scope.min(later.atomicity.scope) < Some(later.apart(earlier)) {
        return Some(Verdict::Certain);
    }
    // Both could be atomic. A store is taken to be so if the other access looks like a poll.
    let suspect = |one: &Record, other: &Record| match (one.kind, one.atomicity.evidence) {
        (_, Evidence::Sure | Evidence::Likely) => false,
        (Kind::Load, _) => true,
        (_, Evidence::Constant) if one.origin.pc == other.origin.pc => false,
        _ => other.kind == Kind::Count || !other.atomicity.is_atomic(),
    };
    (suspect(earlier, later) || suspect(later, earlier)).then_some(Verdict::Uncertain)
}
