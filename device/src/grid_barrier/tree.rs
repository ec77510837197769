//! The counters of a grid barrier: a root, and leaves that gather workgroups for it.
//!
//! Each counter takes shares that add up to [`SENSE`], so the last to arrive flips that bit and
//! leaves the rest zero, and nobody has to reset anything. The last to arrive at a leaf goes on to
//! the root. Everyone waits for the root to flip.

use crate::{
    CachePadded,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    scope::Agent,
    wait::{Poll, watch},
};

const SENSE: u32 = 1 << 31;
/// Up to 1,024 workgroups, no counter then gets more than 32 updates.
const LEAVES: u32 = 32;

#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Tree {
    /// | bits | meaning |
    /// |---|---|
    /// | 32..64 | the counter |
    /// | 0..32 | the sense of each leaf, as of its last arrival here |
    ///
    /// The second tells a workgroup that gives up whether the root has counted its leaf.
    root: CachePadded<Atomic<u64>>,
    leaves: [CachePadded<Atomic<u32>>; LEAVES as usize],
}

/// A member of a group that meets at one counter.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) index: u32,
    pub(super) of: u32,
}

impl Member {
    #[inline(always)]
    fn share(self) -> u32 {
        match self.index {
            0 => SENSE.wrapping_sub(self.of - 1),
            _ => 1,
        }
    }
}

/// A workgroup that has arrived.
pub(super) struct Arrival<'a> {
    root: &'a Atomic<u64>,
    /// The root's counter at some time before it flipped.
    before: u32,
    /// What the root gets, once the leaf is full if there is one.
    step: u64,
    leaf: Option<AtLeaf<'a>>,
    is_last: bool,
}

#[derive(Clone, Copy)]
struct AtLeaf<'a> {
    counter: &'a Atomic<u32>,
    /// The leaf's bit in the root.
    bit: u64,
    share: u32,
    before: u32,
}

#[inline(always)]
fn counter(root: u64) -> u32 {
    (root >> 32) as u32
}

#[inline(always)]
fn has_flipped(before: u32, now: u32) -> bool {
    (before ^ now) & SENSE != 0
}

impl Tree {
    pub(super) const fn new() -> Self {
        Self {
            root: CachePadded::new(Atomic::new(0)),
            leaves: [const { CachePadded::new(Atomic::new(0)) }; _],
        }
    }

    /// Counts `member` in at the root, and releases what it has written.
    #[inline(always)]
    pub(super) fn arrive_at_root(&self, member: Member) -> Arrival<'_> {
        let step = u64::from(member.share()) << 32;
        let before = counter(self.root.fetch_add(step, Release));
        Arrival {
            root: &self.root,
            before,
            step,
            leaf: None,
            is_last: has_flipped(before, before.wrapping_add(member.share())),
        }
    }

    /// The same, through a leaf. The workgroups are dealt to `leaves` of them, which is a power of
    /// two, and at most [`LEAVES`] and the number of workgroups.
    #[inline(always)]
    pub(super) fn arrive_at_leaf(&self, member: Member, leaves: u32) -> Arrival<'_> {
        let index = member.index % leaves;
        let share = Member {
            index: member.index / leaves,
            of: (member.of - index).div_ceil(leaves),
        }
        .share();
        // The root cannot flip before this workgroup arrives.
        let before = counter(self.root.load(Relaxed));
        let counter = &self.leaves[(index % LEAVES) as usize];
        let leaf = AtLeaf {
            counter,
            bit: 1 << index,
            share,
            before: counter.fetch_add(share, Release),
        };
        let step = u64::from(Member { index, of: leaves }.share()) << 32;
        let step = match leaf.before & SENSE {
            0 => step + leaf.bit,
            _ => step - leaf.bit,
        };
        if has_flipped(leaf.before, leaf.before.wrapping_add(share)) {
            // Pairs with the release above, in the leaf's other workgroups, and in `withdraw`.
            fence::<Agent>(Acquire);
            self.root.fetch_add(step, Release);
        }
        Arrival {
            root: &self.root,
            before,
            step,
            leaf: Some(leaf),
            is_last: false,
        }
    }

    /// How many leaves to use, if there are too many `workgroups` for the root alone.
    #[inline(always)]
    pub(super) fn leaves_for(workgroups: u32) -> Option<u32> {
        (workgroups > LEAVES).then_some(LEAVES)
    }
}

impl Arrival<'_> {
    /// Whether everyone has arrived. The caller then acquires.
    #[inline(always)]
    pub(super) fn poll(&self) -> Poll {
        /// Keeps a crowd's loads from holding up the root's updates. Few need no sleep at all.
        const CROWD_NS: u32 = 256;

        // The last to arrive need not look, and the others should not until their add is done: a
        // load right behind it would double the queue at the busiest moment.
        if self.is_last || has_flipped(self.before, counter(self.root.load(Relaxed))) {
            return Poll::Ready(());
        }
        Poll::Sleep(if self.leaf.is_some() { CROWD_NS } else { 0 })
    }

    /// Takes the arrival back, unless everyone arrives first.
    #[inline(always)]
    pub(super) fn withdraw(&self) -> bool {
        watch(
            #[inline(always)]
            || self.try_withdraw().map_or(Poll::Sleep(0), Poll::Ready),
        )
    }

    /// Returns `None` if another workgroup was in the way. That one is about to go on.
    #[inline(always)]
    fn try_withdraw(&self) -> Option<bool> {
        let root = self.root.load(Relaxed);
        if has_flipped(self.before, counter(root)) {
            return Some(false);
        }
        match self.leaf {
            // The root has not counted the leaf, so it cannot flip unless the leaf is full.
            Some(leaf) if (root & leaf.bit != 0) == (leaf.before & SENSE != 0) => {
                let now = leaf.counter.load(Relaxed);
                if has_flipped(leaf.before, now) {
                    return None;
                }
                let without = now.wrapping_sub(leaf.share);
                leaf.counter
                    .compare_exchange(now, without, Relaxed, Relaxed)
                    .ok()?;
            }
            leaf => {
                let without = root.wrapping_sub(self.step);
                self.root
                    .compare_exchange(root, without, Relaxed, Relaxed)
                    .ok()?;
                if let Some(leaf) = leaf {
                    // Whoever fills the leaf again must reach the root after the line above.
                    leaf.counter.fetch_sub(leaf.share, Release);
                }
            }
        }
        Some(true)
    }
}

#[cfg(all(test, loom))]
mod models {
    use loom::{cell::UnsafeCell, sync::Arc, thread};

    use super::*;

    /// The first and the last of three share a leaf, and the first gives up once if it can.
    #[test]
    fn nobody_passes_the_tree_while_one_has_withdrawn() {
        crate::model(2, || {
            let shared = Arc::new((Tree::new(), [(); 3].map(UnsafeCell::new)));
            let threads = [0, 1, 2].map(|index| {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (tree, cells) = &*shared;
                    let arrive = || {
                        cells[index as usize].with_mut(|_| ());
                        tree.arrive_at_leaf(Member { index, of: 3 }, 2)
                    };
                    let mut arrival = arrive();
                    if index == 0 && arrival.withdraw() {
                        arrival = arrive();
                    }
                    watch(|| arrival.poll());
                    fence::<Agent>(Acquire);
                    cells.iter().for_each(|cell| cell.with(|_| ()));
                })
            });
            threads
                .into_iter()
                .for_each(|thread| thread.join().unwrap());
        });
    }
}
