//! Writes that a CU has issued, but that have not reached the other CUs.

use super::Port;
use crate::isa::Atomic;

/// When a CU has this many writes in flight, the oldest lands. It must fit the mask in `take`.
pub(super) const CAPACITY: usize = 32;

/// One store, or one atomic that returns nothing.
pub(crate) struct Posted {
    pub(crate) port: Port,
    /// Its number among its wave's counted operations.
    pub(crate) number: u64,
    /// `None` for a store.
    pub(crate) op: Option<Atomic>,
    pub(crate) size: u8,
    /// Whether a store passes through an XCD's L2 without waiting for a write-back.
    pub(crate) through: bool,
    /// Each lane's address and data.
    pub(crate) lanes: Vec<(u64, [u8; 16])>,
}

/// Oldest first, each with a summary of the lines that it writes.
#[derive(Default)]
pub(super) struct InFlight(Vec<(Posted, u64)>);

impl InFlight {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, write: Posted, lines: u64) {
        self.0.push((write, lines));
    }

    /// Removes the writes that are picked or touch `lines`, with all that must land before them.
    ///
    /// Writes to one line stay in order. So does a write behind the stores of other waves, if its
    /// workgroup has one CU: compilers rely on that, and emit no wait for such a workgroup's release.
    pub(super) fn take(&mut self, mut lines: u64, pick: impl Fn(&Posted) -> bool) -> Vec<Posted> {
        let mut taken = 0_u64;
        let mut follower: Option<Port> = None;
        let mut several_followers = false;
        for (index, (write, its_lines)) in self.0.iter().enumerate().rev() {
            let followed = several_followers || follower.is_some_and(|port| write.precedes(port));
            if pick(write) || its_lines & lines != 0 || (followed && write.op.is_none()) {
                taken |= 1 << index;
                lines |= its_lines;
                if write.port.one_cu {
                    several_followers |= follower.is_some_and(|port| port.wave != write.port.wave);
                    follower = Some(write.port);
                }
            }
        }
        if taken == 0 {
            return Vec::new();
        }
        let mut bits = (0..u64::BITS).map(|index| taken >> index & 1 != 0);
        let taken = self.0.extract_if(.., |_| bits.next() == Some(true));
        taken.map(|(write, _)| write).collect()
    }
}

impl Posted {
    /// Whether this must land before a later write through `port`, whatever its address.
    pub(super) fn precedes(&self, port: Port) -> bool {
        port.one_cu && self.op.is_none() && self.port.wave != port.wave
    }
}
