//! `grid.sync()` of cooperative groups.
//!
//! Between two workgroup barriers, the first thread of each workgroup waits for the others. On
//! CDNA 2 and RDNA 2 it runs `ds_gws_barrier`. Elsewhere it counts and polls in a structure that a
//! hidden argument points to. Both become atomics on one word of device memory, so the race and
//! hang detectors need to know of neither.

use super::findings::Stop;
use super::turn::{Next, Turn};
use crate::FindingKind;
use crate::caches::Level;
use crate::event::Event;
use crate::isa::{Access, Program};
use crate::memory::word;
use crate::runtime::{Refusal, Service};

/// The structure starts with the fields of a launch on several GPUs. These two follow.
const COUNTER: u64 = 32;
const WORKGROUPS: u64 = 40;

impl Turn<'_> {
    /// Arrives at the hardware's barrier, or else looks once whether it has opened.
    pub(super) fn pass_grid_barrier(
        &mut self,
        program: &Program,
        access: &mut Access,
    ) -> Result<Next, Stop> {
        let counter = self.grid_counter().ok_or_else(|| self.not_cooperative())?;
        let arrives = u64::from(self.wave().grid_phase.is_none());
        access.become_add(counter, arrives);
        if self.access(program, access)? == Next::Retry {
            return Ok(Next::Retry);
        }
        let (before, members) = (
            word(&access.data[0][..8]),
            self.dispatch().launch.workgroups(),
        );
        let phase = *self.wave().grid_phase.get_or_insert(before / members);
        if (before + arrives) / members > phase {
            self.wave().grid_phase = None;
        } else {
            self.wave().registers.repeat();
        }
        Ok(Next::Continue)
    }

    /// Where the counter really is, if `address` is that field of the structure.
    pub(super) fn grid_counter_at(&mut self, address: u64) -> Option<u64> {
        (address == Service::Grid.address() + COUNTER).then(|| self.grid_counter())?
    }

    /// Also notes that the workgroup's next barrier ends a `grid.sync()`.
    fn grid_counter(&mut self) -> Option<u64> {
        let barrier = &mut self.group.barrier;
        barrier.ends_grid_sync = Some(barrier.phase);
        self.dispatch().grid_counter
    }

    /// The acquire that `grid.sync()` promises. The libraries of ROCm 6 invalidate the caches only
    /// before they wait, which would make every program that calls it race.
    pub(super) fn acquire_from_grid(&mut self) {
        for level in [Level::Middle, Level::First] {
            let cu = self.wave().port.cu;
            self.machine.caches.invalidate(cu, level);
            self.emit(Event::Invalidate(level, None));
        }
    }

    pub(super) fn read_grid_info(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Refusal> {
        let workgroups = self.dispatch().launch.workgroups();
        let fields = [Service::MultiGrid.address(), 0, 0, 0, 0, workgroups].map(u64::to_le_bytes);
        let field = fields.as_flattened().get(offset..offset + bytes.len());
        bytes.copy_from_slice(field.ok_or(Service::Grid.refusal())?);
        Ok(())
    }

    /// Fails if this access to no memory is that of a `grid.sync()` in an ordinary launch. The hidden
    /// argument has to be null there, because `grid.is_valid()` tests it.
    pub(super) fn check_cooperative(&self, address: u64, size: usize) -> Result<(), Stop> {
        let launch = &self.dispatch().launch;
        let is_first_thread = self.index == 0 && self.group.waves[0].registers.exec() == 1;
        let is_grid_sync = matches!((address, size), (COUNTER | WORKGROUPS, 4))
            && is_first_thread
            && launch.kernel.may_use_grid_sync()
            && !launch.cooperative;
        match is_grid_sync {
            true => Err(self.not_cooperative()),
            false => Ok(()),
        }
    }

    fn not_cooperative(&self) -> Stop {
        let problem = self.problem(
            FindingKind::NotCooperative,
            "the kernel calls `grid.sync()`, but its launch is not cooperative",
            "launch it with `hipLaunchCooperativeKernel`, and no more workgroups than fit at once",
        );
        problem.into()
    }
}
