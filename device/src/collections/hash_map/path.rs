//! Which slots a key may be in, and in what order they are searched.

use core::hash::{Hash, Hasher};

/// The slots of a group: one trip to memory, if they are of eight bytes.
pub(super) const GROUP: u32 = 8;
/// The most groups on a path, which bounds what a full map costs, and the counts in its headers.
const MAX_GROUPS: u32 = 512;

/// A place on the way through a table. It visits all the slots of a group and then jumps to another,
/// never the same one twice.
#[derive(Clone, Copy)]
pub(super) struct Path {
    group: u32,
    hash: u32,
    /// How many slots lie behind.
    visited: u32,
    /// Odd, so that any power of two is a stride that reaches them all.
    groups: u32,
    len: u32,
}

impl Path {
    /// The path of `tag` through an odd number of `groups`.
    #[inline(always)]
    pub(super) fn new(tag: u32, groups: u32) -> Self {
        let hash = mix(tag);
        Self {
            group: scale(hash, groups),
            hash,
            visited: 0,
            groups,
            len: groups.min(MAX_GROUPS) * GROUP,
        }
    }

    /// The same, but through one `group` alone.
    #[inline(always)]
    pub(super) fn only_through(self, group: u32) -> Self {
        let len = GROUP;
        Self { group, len, ..self }
    }

    #[inline(always)]
    pub(super) fn group(&self) -> u32 {
        self.group
    }

    /// A number below `classes`, from other bits of the hash than the group is.
    #[inline(always)]
    pub(super) fn class(&self, classes: u32) -> u32 {
        scale(self.hash << 24, classes)
    }

    /// The order within a group finishes one half before it touches the other.
    #[inline(always)]
    pub(super) fn slot(&self) -> u32 {
        self.group * GROUP + (self.hash ^ self.visited) % GROUP
    }

    #[inline(always)]
    pub(super) fn is_leaving_group(&self) -> bool {
        self.visited % GROUP == GROUP - 1
    }

    /// Moves to the next slot, and returns whether there is one.
    #[inline(always)]
    pub(super) fn advance(&mut self) -> bool {
        if self.is_leaving_group() {
            self.next_group();
        }
        self.visited += 1;
        self.visited < self.len
    }

    /// Calls `f` on each group from here to that of `slot`, which is on the path and is left out.
    #[inline(always)]
    pub(super) fn for_groups_before(mut self, slot: u32, f: impl Fn(u32)) {
        while self.group != slot / GROUP {
            f(self.group);
            self.next_group();
        }
    }

    /// Keys have different strides, so that full groups do not grow into runs.
    #[inline(always)]
    fn next_group(&mut self) {
        let bits = u32::BITS - self.groups.leading_zeros();
        let next = self.group + (1 << scale(self.hash.wrapping_mul(GOLDEN), bits));
        self.group = next.min(next.wrapping_sub(self.groups));
    }
}

const GOLDEN: u32 = 0x9e37_79b9;

/// Maps the high bits of `hash` evenly to `0..len`.
#[inline(always)]
fn scale(hash: u32, len: u32) -> u32 {
    ((u64::from(hash) * u64::from(len)) >> 32) as u32
}

/// The last step of MurmurHash3, in which each bit changes half of the others.
#[inline(always)]
fn mix(mut x: u32) -> u32 {
    x = (x ^ x >> 16).wrapping_mul(0x85eb_ca6b);
    x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
    x ^ x >> 16
}

/// The same on the host and on every GPU. It does not resist keys that are chosen to collide.
#[inline(always)]
pub(super) fn hash_of(key: &impl Hash) -> u32 {
    let mut hasher = WordHasher(GOLDEN);
    key.hash(&mut hasher);
    hasher.0
}

/// Works in 32 bits, as a GPU does.
struct WordHasher(u32);

impl Hasher for WordHasher {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        for &word in words {
            self.write_u32(u32::from_le_bytes(word));
        }
        if !rest.is_empty() {
            self.write_u32(
                rest.iter()
                    .fold(1, |word, &byte| word << 8 | u32::from(byte)),
            );
        }
    }

    #[inline(always)]
    fn write_u32(&mut self, word: u32) {
        self.0 = mix(self.0 ^ word).wrapping_add(GOLDEN);
    }

    #[inline(always)]
    fn write_u64(&mut self, word: u64) {
        self.write_u32(word as u32);
        self.write_u32((word >> 32) as u32);
    }

    fn finish(&self) -> u64 {
        self.0.into()
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::{collections::HashSet, vec::Vec};

    use super::*;

    #[test]
    fn a_path_visits_each_slot_once() {
        for groups in (1..=MAX_GROUPS).step_by(2) {
            let mut path = Path::new(groups * 7, groups);
            let mut slots = Vec::from([path.slot()]);
            while path.advance() {
                slots.push(path.slot());
            }
            slots.sort_unstable();
            assert!(slots.into_iter().eq(0..groups * GROUP), "{groups} groups");
        }
    }

    #[test]
    fn the_cells_of_a_grid_seldom_share_a_hash() {
        let hashes: HashSet<_> = (0..1 << 16).map(|i| hash_of(&[i >> 8, i & 255])).collect();
        assert!(hashes.len() > (1 << 16) - 8);
    }
}
