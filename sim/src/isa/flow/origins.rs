//! Where the value of one register comes from, lane by lane.
//!
//! A scalar register is treated as 32 lanes of one bit, which is what it is when it holds a mask.

use std::cell::Cell;
use std::rc::Rc;

use super::usage::{Usage, Use};
use crate::isa::{MAX_LANES, lanes_of};

/// One bit for each byte of a register.
pub(super) const ALL_BYTES: u8 = 0xf;
/// More sources than this are folded into one.
const MAX_SOURCES: usize = 6;
/// A value that has been through more folds and shuffles than this counts as used. That bounds the
/// memory that a long sum takes.
const MAX_DEPTH: u8 = 20;

/// A load of bytes that were never written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Unwritten {
    pub(crate) pc: u64,
    pub(crate) address: u64,
}

#[derive(Default)]
pub(super) struct Origins {
    /// The loads that it depends on, and that may not have been used yet.
    sources: Vec<Source>,
    /// For each byte, the lanes in which it depends on memory that was never written.
    pub(super) unwritten: [u64; 4],
    /// The bits that do not, in any lane, though others of their byte may.
    pub(super) defined_bits: u32,
    pub(super) cause: Unwritten,
    /// Whether those bytes have been computed with, and not just copied.
    pub(super) computed: bool,
    /// The lanes that depend on the result of an atomic.
    pub(super) from_atomic: u64,
}

#[derive(Clone)]
struct Source {
    node: Node,
    /// The lanes and the bytes of the register that depend on the node.
    lanes: u64,
    within: u8,
    map: Map,
    /// The bytes of a loaded word that matter.
    bytes: u8,
    /// Whether the register still holds that word as it was loaded.
    exact: bool,
}

#[derive(Clone)]
enum Node {
    /// One word of a load.
    Load(Rc<Usage>, u8),
    Fold(Rc<Fold>),
}

struct Fold {
    sources: Vec<Source>,
    /// The lane that each lane reads, if not its own.
    from: Option<Box<[u8; MAX_LANES]>>,
    used: Cell<u64>,
    depth: u8,
}

/// Which lanes of a node a lane of the register depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Map {
    /// Its own, rotated left by this much.
    Rotated(u8),
    Fixed(u64),
}

impl Source {
    fn needs(&self, lanes: u64) -> u64 {
        match (lanes & self.lanes, self.map) {
            (0, _) => 0,
            (lanes, Map::Rotated(by)) => lanes.rotate_left(by.into()),
            (_, Map::Fixed(lanes)) => lanes,
        }
    }

    fn note_use(&self, lanes: u64, how: Use) {
        let lanes = self.needs(lanes);
        match &self.node {
            _ if lanes == 0 => {}
            Node::Load(usage, word) => usage.note(*word, lanes, self.bytes, how),
            Node::Fold(fold) => {
                let mut new = lanes & !fold.used.replace(fold.used.get() | lanes);
                if let Some(from) = &fold.from {
                    new = lanes_of(new).fold(0, |lanes, lane| lanes | 1 << from[lane]);
                }
                for source in &fold.sources {
                    source.note_use(new, how);
                }
            }
        }
    }

    /// Whether the two differ only in their lanes.
    fn is_like(&self, other: &Self) -> bool {
        let same_node = match (&self.node, &other.node) {
            (Node::Load(a, a_word), Node::Load(b, b_word)) => Rc::ptr_eq(a, b) && a_word == b_word,
            (Node::Fold(a), Node::Fold(b)) => Rc::ptr_eq(a, b),
            _ => false,
        };
        let shape = |it: &Self| (it.map, it.within, it.bytes, it.exact);
        same_node && shape(self) == shape(other)
    }

    fn depth(&self) -> u8 {
        match &self.node {
            Node::Load(..) => 0,
            Node::Fold(fold) => fold.depth,
        }
    }
}

impl Origins {
    pub(super) fn is_empty(&self) -> bool {
        self.sources.is_empty() && self.unwritten_lanes() | self.from_atomic == 0
    }

    pub(super) fn clear(&mut self) {
        self.sources.clear();
        self.defined_bits = 0;
        (self.unwritten, self.computed, self.from_atomic) = ([0; 4], false, 0);
    }

    pub(super) fn unwritten_lanes(&self) -> u64 {
        self.unwritten.iter().fold(0, |all, lanes| all | lanes)
    }

    pub(super) fn loaded_lanes(&self) -> u64 {
        let sources = self.sources.iter();
        sources.fold(0, |lanes, source| lanes | source.lanes)
    }

    pub(super) fn is_exact_copy(&self) -> bool {
        self.sources.iter().any(|source| source.exact)
            || (self.unwritten_lanes() != 0 && !self.computed)
    }

    /// `lanes` now hold this word of a load.
    pub(super) fn load(&mut self, usage: &Rc<Usage>, word: u8, lanes: u64) {
        self.sources.push(Source {
            node: Node::Load(Rc::clone(usage), word),
            lanes,
            within: ALL_BYTES,
            map: Map::Rotated(0),
            bytes: ALL_BYTES,
            exact: true,
        });
    }

    /// Adds what these lanes and bytes of `other` depend on.
    pub(super) fn add(&mut self, other: &Self, lanes: u64, bytes: u8) {
        for source in &other.sources {
            if source.lanes & lanes != 0 && source.within & bytes != 0 {
                self.push(Source {
                    lanes: source.lanes & lanes,
                    within: source.within & bytes,
                    bytes: source.bytes & if source.exact { bytes } else { ALL_BYTES },
                    ..source.clone()
                });
            }
        }
        for byte in lanes_of(bytes.into()) {
            if other.unwritten[byte] & lanes != 0 {
                self.defined_bits = match self.unwritten_lanes() {
                    0 => other.defined_bits,
                    _ => other.defined_bits & self.defined_bits,
                };
                self.unwritten[byte] |= other.unwritten[byte] & lanes;
                self.cause = other.cause;
                self.computed |= other.computed;
            }
        }
        self.from_atomic |= other.from_atomic & lanes;
    }

    fn push(&mut self, source: Source) {
        match self.sources.iter_mut().find(|old| old.is_like(&source)) {
            Some(old) => old.lanes |= source.lanes,
            None => self.sources.push(source),
        }
    }

    /// Forgets these lanes and bytes, which are about to be overwritten.
    pub(super) fn erase(&mut self, lanes: u64, bytes: u8) {
        for index in 0..self.sources.len() {
            let source = &mut self.sources[index];
            let (hit, rest) = (source.lanes & lanes, source.within & !bytes);
            source.lanes &= !lanes;
            if hit != 0 && rest != 0 {
                let remains = Source {
                    lanes: hit,
                    within: rest,
                    ..source.clone()
                };
                self.sources.push(remains);
            }
        }
        self.sources.retain(|source| source.lanes != 0);
        lanes_of(bytes.into()).for_each(|byte| self.unwritten[byte] &= !lanes);
        self.from_atomic &= !lanes;
        self.computed &= self.unwritten_lanes() != 0;
    }

    /// The value goes through arithmetic, whose result takes up `bytes`.
    pub(super) fn compute(&mut self, bytes: u8) {
        for source in &mut self.sources {
            (source.within, source.exact) = (bytes, false);
        }
        let lanes = self.unwritten_lanes();
        self.unwritten = std::array::from_fn(|byte| lanes * u64::from(bytes >> byte & 1));
        (self.computed, self.defined_bits) = (lanes != 0, 0);
        if self.sources.len() > MAX_SOURCES {
            self.fold(None, self.loaded_lanes(), bytes);
        }
    }

    /// Each of `lanes` now depends on all that any lane did.
    pub(super) fn spread(&mut self, lanes: u64) {
        for source in &mut self.sources {
            (source.map, source.lanes) = (Map::Fixed(source.needs(u64::MAX)), lanes);
        }
        self.sources.retain(|source| source.lanes != 0);
        self.map_masks(|any| if any == 0 { 0 } else { lanes });
    }

    /// Swaps the lower 32 lanes with the upper, for the second register of a scalar pair.
    pub(super) fn swap_halves(&mut self) {
        for source in &mut self.sources {
            source.lanes = source.lanes.rotate_left(32);
            if let Map::Rotated(by) = &mut source.map {
                *by ^= 32;
            }
        }
        self.map_masks(|lanes| lanes.rotate_left(32));
    }

    /// Each of `lanes` takes the value of the lane that `from` gives it.
    pub(super) fn shuffle(&mut self, from: &[u8; MAX_LANES], lanes: u64) {
        let moved = |mask: u64| {
            let takes = lanes_of(lanes).filter(|&lane| mask >> from[lane] & 1 != 0);
            takes.fold(0, |moved, lane| moved | 1 << lane)
        };
        if !self.sources.is_empty() {
            self.fold(Some(Box::new(*from)), moved(self.loaded_lanes()), ALL_BYTES);
        }
        self.map_masks(|mask| if mask == 0 { 0 } else { moved(mask) });
    }

    pub(super) fn note_use(&self, how: Use) {
        for source in &self.sources {
            source.note_use(u64::MAX, how);
        }
    }

    fn map_masks(&mut self, map: impl Fn(u64) -> u64) {
        self.unwritten = self.unwritten.map(&map);
        self.from_atomic = map(self.from_atomic);
    }

    fn fold(&mut self, from: Option<Box<[u8; MAX_LANES]>>, lanes: u64, within: u8) {
        let depth = 1 + self.sources.iter().map(Source::depth).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            self.note_use(Use::Data);
            return self.sources.clear();
        }
        let fold = Fold {
            sources: self.sources.drain(..).collect(),
            from,
            used: Cell::new(0),
            depth,
        };
        self.sources.extend((lanes != 0).then(|| Source {
            node: Node::Fold(Rc::new(fold)),
            lanes,
            within,
            map: Map::Rotated(0),
            bytes: ALL_BYTES,
            exact: false,
        }));
    }
}
