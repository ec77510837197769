//! A stream's commands, in batches that each end in an event.
//!
//! A runtime whose queue is full blocks in the launch, where no deadline can be kept. So a stream
//! stays well short of that, and waits for its oldest batch instead. That also frees what the batch
//! had claimed, so a stream that is never waited for does not grow.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Result;
use crate::backend::{MARKS, RawStream};
use crate::memory::{Access, Claim, Holder, Region};
use crate::watch::Watch;

/// An event costs about as much as a launch. CUDA's queue holds about 1,024 of either.
const BATCH_LEN: usize = 64;

pub(super) struct Batches {
    holder: Holder,
    /// Those of batch `n` are at `n % MARKS`, as is its mark.
    claims: [Vec<Claim>; MARKS],
    /// The number of the batch that is being filled, since the last wait.
    current: usize,
    /// How many commands it has.
    len: usize,
}

impl Batches {
    pub(super) fn new() -> Self {
        static STREAMS: AtomicU64 = AtomicU64::new(0);
        Self {
            holder: Holder::Stream(STREAMS.fetch_add(1, Relaxed)),
            claims: Default::default(),
            current: 0,
            len: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        (self.current, self.len) == (0, 0)
    }

    pub(super) fn is_full(&self) -> bool {
        self.len == BATCH_LEN
    }

    pub(super) fn count(&mut self) {
        self.len += 1;
    }

    /// Claims all the memory of one command, or none if some is in use.
    pub(super) fn claim<'r>(
        &mut self,
        mut regions: impl Iterator<Item = (&'r Region, Access)> + Clone,
    ) -> bool {
        let claims = &mut self.claims[self.current % MARKS];
        let before = claims.len();
        while let Some((region, access)) = regions.next() {
            // A stream's claims never conflict, so a command is compared with itself here.
            let aliases = |(other, its_access)| {
                [access, its_access].contains(&Access::Exclusive) && region.overlaps(other)
            };
            let is_claimed = !regions.clone().any(aliases)
                && (claims.iter().any(|it| region.is_covered_by(it, access))
                    || (region.claim(self.holder, access))
                        .map(|claim| claims.push(claim))
                        .is_some());
            if !is_claimed {
                claims.truncate(before);
                return false;
            }
        }
        true
    }

    /// Ends the current batch, and waits for the one whose place the next takes.
    pub(super) fn start_next(&mut self, raw: &dyn RawStream, watch: &Watch) -> Result<()> {
        raw.mark(self.current % MARKS)?;
        (self.current, self.len) = (self.current + 1, 0);
        if self.current >= MARKS {
            raw.wait(self.current % MARKS, watch)?;
            self.claims[self.current % MARKS].clear();
        }
        Ok(())
    }

    /// Waits for every batch.
    pub(super) fn wait(&self, raw: &dyn RawStream, watch: &mut Watch) -> Result<()> {
        raw.mark(self.current % MARKS)?;
        for batch in self.current.saturating_sub(MARKS - 1)..=self.current {
            raw.wait(batch % MARKS, watch)?;
            watch.note_progress();
        }
        Ok(())
    }

    /// For when the end of the work was not seen: a copy may yet write under a host thread's slice.
    pub(super) fn leak_host_memory(&mut self) {
        for claims in &mut self.claims {
            claims
                .extract_if(.., |claim| claim.is_on_host())
                .for_each(mem::forget);
        }
    }

    pub(super) fn clear(&mut self) {
        self.claims.iter_mut().for_each(Vec::clear);
        (self.current, self.len) = (0, 0);
    }
}
