//! The values that waves see: caches that go stale, and writes that arrive late.
//!
//! ```text
//! wave ─ first level (per CU) ─┬─ middle level (per cluster) ─ memory
//!        scalar (per CU pair) ─┘
//! ```
//!
//! Nothing here is coherent until an instruction makes it so. This module only decides which
//! bytes a load returns; whether it *could* have returned stale ones is for `race` to say.

mod cache;
mod in_flight;

use std::ops::Range;

use cache::{Cache, Line, Piece, bit, pieces};
use in_flight::InFlight;
pub(crate) use in_flight::Posted;

use crate::hash::AddressMap;
use crate::memory::{Backing, LINE, Memory, Update, overwrite};
use crate::target::{Middle, Spec};

pub(crate) const CUS_PER_CLUSTER: usize = 8;
/// An L2 that holds this many dirty lines writes them back of its own accord.
const MAX_DIRTY_LINES: usize = 1024;

/// Where a wave's accesses enter the hierarchy.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    pub(crate) cu: usize,
    /// Tells this wave from every other of the run.
    pub(crate) wave: u64,
    /// Whether the wave's whole workgroup runs on this CU.
    pub(crate) one_cu: bool,
}

/// The nearest level that may answer a load, or a level to invalidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Scalar,
    First,
    Middle,
    Memory,
}

#[derive(Default)]
struct Cu {
    first: Cache,
    /// Only that of the even CU of each pair is used.
    scalar: Cache,
    in_flight: InFlight,
}

struct Cluster {
    spec: &'static Spec,
    middle: Cache,
    /// Bytes that only this XCD can see, with one bit for each.
    dirty: AddressMap<(Line, u64)>,
}

/// Those of all GPUs, whose clusters and CUs are numbered through.
pub(crate) struct Caches {
    pub(crate) memory: Memory,
    cus: Vec<Cu>,
    clusters: Vec<Cluster>,
    /// The address and size of each write that has changed something. The machine empties it.
    pub(crate) changes: Vec<(u64, u8)>,
}

impl Caches {
    pub(crate) fn new(memory: Memory) -> Self {
        Self {
            memory,
            cus: Vec::new(),
            clusters: Vec::new(),
            changes: Vec::new(),
        }
    }

    /// Adds the empty caches of a GPU, and returns the numbers of its clusters.
    pub(crate) fn add_gpu(&mut self, spec: &'static Spec) -> Range<usize> {
        let clusters = self.clusters.len()..self.clusters.len() + spec.clusters;
        self.cus
            .resize_with(clusters.end * CUS_PER_CLUSTER, Cu::default);
        self.clusters.resize_with(clusters.end, || Cluster {
            spec,
            middle: Cache::default(),
            dirty: AddressMap::default(),
        });
        clusters
    }

    pub(crate) fn load(
        &mut self,
        cu: usize,
        level: Level,
        backing: Backing,
        address: u64,
        bytes: &mut [u8],
    ) {
        match backing {
            Backing::ReadOnly => self.memory.read(address, bytes),
            Backing::Host => {
                self.land(cu, lines_of(address, bytes.len()), |_| false);
                self.memory.read(address, bytes);
            }
            Backing::Device => {
                for piece in pieces(address, bytes.len()) {
                    let data = self.fetch(cu, level, piece.line);
                    bytes[piece.in_access].copy_from_slice(&data[piece.in_line]);
                }
            }
        }
    }

    fn fetch(&mut self, cu: usize, level: Level, line: u64) -> Line {
        if level >= Level::Middle {
            // A load that goes past the first level must not overtake its CU's writes.
            self.land(cu, bit(line), |_| false);
        }
        if let Some(data) = self.cache(cu, level).and_then(|cache| cache.get(line)) {
            return *data;
        }
        let data = match level {
            Level::Scalar | Level::First => self.fetch(cu, Level::Middle, line),
            Level::Middle | Level::Memory => self.behind_middle(cu, line),
        };
        match self.cache(cu, level) {
            Some(cache) => cache.fill(line, data),
            None => self.evict(cu, line),
        }
        data
    }

    /// A line as memory has it, under whatever this CU's XCD has yet to write back.
    fn behind_middle(&self, cu: usize, line: u64) -> Line {
        let mut data = [0; LINE];
        self.memory.read(line * LINE as u64, &mut data);
        if let Some((bytes, mask)) = self.clusters[cu / CUS_PER_CLUSTER].dirty.get(&line) {
            merge(&mut data, bytes, *mask);
        }
        data
    }

    /// Issues a write. Its own CU sees it at once, and the others once it lands.
    pub(crate) fn post(&mut self, write: Posted) {
        let (cu, size) = (write.port.cu, usize::from(write.size));
        if self.cus[cu].in_flight.len() == in_flight::CAPACITY {
            self.land(cu, u64::MAX, |_| false);
        }
        let Cu {
            first, in_flight, ..
        } = &mut self.cus[cu];
        let mut lines = 0;
        for (address, data) in &write.lanes {
            for piece in pieces(*address, size) {
                lines |= bit(piece.line);
                match write.op {
                    None => first.patch(&piece, data),
                    Some(_) => first.evict(piece.line),
                }
            }
        }
        in_flight.push(write, lines);
    }

    /// Performs an atomic now, and returns the old value and the new.
    pub(crate) fn update(&mut self, port: Port, address: u64, update: Update) -> (u64, u64) {
        self.land(port.cu, lines_of(address, 1), |write| write.precedes(port));
        self.apply(port.cu, address, update)
    }

    /// Lands a wave's writes up to the one with this number.
    pub(crate) fn drain(&mut self, port: Port, number: u64) {
        self.land(port.cu, 0, |write| {
            write.port.wave == port.wave && write.number <= number
        });
    }

    /// Lands one write, if it is still in flight.
    pub(crate) fn arrive(&mut self, port: Port, number: u64) {
        self.land(port.cu, 0, |write| {
            write.port.wave == port.wave && write.number == number
        });
    }

    pub(crate) fn invalidate(&mut self, cu: usize, level: Level) {
        if let Some(cache) = self.cache(cu, level) {
            cache.invalidate();
        }
    }

    /// Writes the XCD's dirty lines back, behind the stores that this CU has issued.
    pub(crate) fn write_back(&mut self, cu: usize) {
        self.land(cu, 0, |write| write.op.is_none());
        self.clean(cu / CUS_PER_CLUSTER);
    }

    /// Lands every write and empties every cache of these clusters. The hardware does that between
    /// two launches, and is free to at any time.
    pub(crate) fn settle(&mut self, clusters: Range<usize>) {
        for cu in clusters.start * CUS_PER_CLUSTER..clusters.end * CUS_PER_CLUSTER {
            self.land(cu, u64::MAX, |_| false);
            for level in [Level::Scalar, Level::First, Level::Middle] {
                self.invalidate(cu, level);
            }
        }
        clusters.for_each(|cluster| self.clean(cluster));
    }

    pub(crate) fn settle_all(&mut self) {
        self.settle(0..self.clusters.len());
    }

    fn spec(&self, cu: usize) -> &'static Spec {
        self.clusters[cu / CUS_PER_CLUSTER].spec
    }

    fn land(&mut self, cu: usize, lines: u64, pick: impl Fn(&Posted) -> bool) {
        if self.cus[cu].in_flight.len() == 0 {
            return;
        }
        let writes = self.cus[cu].in_flight.take(lines, pick);
        for write in &writes {
            let size = write.size;
            for (address, operands) in &write.lanes {
                match write.op {
                    Some(op) => _ = self.apply(cu, *address, Update { op, size, operands }),
                    None => self.store(cu, *address, &operands[..size.into()], write.through),
                }
            }
        }
    }

    fn store(&mut self, cu: usize, address: u64, bytes: &[u8], through: bool) {
        let cluster = cu / CUS_PER_CLUSTER;
        let lingers = self.spec(cu).middle == Middle::L2
            && !through
            && self.memory.backing(address, 1) == Some(Backing::Device);
        let mut changed = false;
        for piece in pieces(address, bytes.len()) {
            self.clusters[cluster].middle.patch(&piece, bytes);
            if lingers {
                changed |= self.dirty(cluster, piece, bytes);
            } else {
                self.clean_line(cluster, piece.line);
            }
        }
        changed |= !lingers && self.memory.write(address, bytes);
        self.changes
            .extend(changed.then_some((address, bytes.len() as u8)));
    }

    /// Leaves bytes in an L2, and says whether that changes what its XCD sees.
    fn dirty(&mut self, cluster: usize, piece: Piece, bytes: &[u8]) -> bool {
        if self.clusters[cluster].dirty.len() == MAX_DIRTY_LINES {
            self.clean(cluster);
        }
        let (data, mask) = self.clusters[cluster]
            .dirty
            .entry(piece.line)
            .or_insert_with(|| {
                let mut data = [0; LINE];
                self.memory.read(piece.line * LINE as u64, &mut data);
                (data, 0)
            });
        *mask |= ((1 << piece.in_line.len()) - 1) << piece.in_line.start;
        overwrite(&mut data[piece.in_line], &bytes[piece.in_access])
    }

    /// Atomics are performed where every CU agrees, and leave no copy on their way there.
    fn apply(&mut self, cu: usize, address: u64, update: Update) -> (u64, u64) {
        let line = address / LINE as u64;
        self.clean_line(cu / CUS_PER_CLUSTER, line);
        self.evict(cu, line);
        let drops = self.spec(cu).drops_host_atomics;
        let (old, new) = self.memory.update(address, update, drops);
        self.changes
            .extend((old != new).then_some((address, update.size)));
        (old, new)
    }

    fn clean(&mut self, cluster: usize) {
        for (line, dirty) in self.clusters[cluster].dirty.drain() {
            self.changes
                .extend(write_line(&mut self.memory, line, dirty));
        }
    }

    fn clean_line(&mut self, cluster: usize, line: u64) {
        let lines = &mut self.clusters[cluster].dirty;
        if !lines.is_empty()
            && let Some(dirty) = lines.remove(&line)
        {
            self.changes
                .extend(write_line(&mut self.memory, line, dirty));
        }
    }

    fn evict(&mut self, cu: usize, line: u64) {
        self.cus[cu].first.evict(line);
        self.clusters[cu / CUS_PER_CLUSTER].middle.evict(line);
    }

    fn cache(&mut self, cu: usize, level: Level) -> Option<&mut Cache> {
        match level {
            Level::Scalar => Some(&mut self.cus[cu & !1].scalar),
            Level::First => Some(&mut self.cus[cu].first),
            Level::Middle if self.spec(cu).middle != Middle::None => {
                Some(&mut self.clusters[cu / CUS_PER_CLUSTER].middle)
            }
            Level::Middle | Level::Memory => None,
        }
    }
}

fn lines_of(address: u64, len: usize) -> u64 {
    pieces(address, len).fold(0, |lines, piece| lines | bit(piece.line))
}

/// Copies the bytes that `mask` selects, and returns the index of the first that changed.
fn merge(data: &mut [u8], bytes: &Line, mask: u64) -> Option<usize> {
    let mut first = None;
    for index in crate::isa::lanes_of(mask) {
        if std::mem::replace(&mut data[index], bytes[index]) != bytes[index] {
            first = first.or(Some(index));
        }
    }
    first
}

/// Writes one dirty line to memory, and returns where it first differed.
fn write_line(memory: &mut Memory, line: u64, (bytes, mask): (Line, u64)) -> Option<(u64, u8)> {
    let address = line * LINE as u64;
    let first = merge(memory.device_bytes(address, LINE)?, &bytes, mask)?;
    Some((address + first as u64, 1))
}
