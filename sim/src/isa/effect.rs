//! What a wave asks of the machine around it.

use super::execute::Workspace;
use super::{Atomic, MAX_LANES};

/// Where LDS appears among flat addresses.
pub(crate) const LDS_APERTURE: u64 = 0x1_0000_0000_0000;
/// Where each lane sees its own scratch memory among flat addresses.
pub(crate) const SCRATCH_APERTURE: u64 = 0x2_0000_0000_0000;
/// The private segment buffer to launch a wave with; the scratch wave offset and the flat scratch
/// base that go with it are zero. Its one bit, `ADD_TID_ENABLE`, gives each lane its own memory.
pub(crate) const SCRATCH_DESCRIPTOR: [u32; 4] = [0, 0, 0, 1 << 23];

/// Why [`Wave::run`](super::Wave::run) stopped. The wave is already past the instruction, whose
/// address is [`Wave::stopped_at`](super::Wave::stopped_at).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The budget ran out.
    Preempted,
    /// Perform the [`Access`], which has at least one lane, then call `Wave::complete`.
    Memory,
    /// An operation that reaches no memory, but that a wait counts: a shuffle through the LDS unit,
    /// or an access with no lane. The flag says whether it returns a value.
    Counted(Space, bool),
    /// Read `size` bytes (1 to 64), then call `Wave::complete_scalar_load`.
    ScalarLoad {
        address: u64,
        size: u8,
        bits: CacheBits,
    },
    Wait(Wait),
    Cache(CacheOp, CacheBits),
    /// `s_barrier`: arrive and wait.
    Barrier,
    /// Arrive without waiting.
    BarrierSignal,
    /// Wait for the barrier that this wave last signalled.
    BarrierWait,
    /// `ds_gws_barrier`: arrive, and wait for one wave of each workgroup.
    GridBarrier,
    /// Sleep for up to this many times 64 clocks.
    Sleep(u32),
    Wakeup,
    /// Call `Wave::complete_clock` with the time.
    Clock(Clock),
    Trap(u16),
    End,
    /// An instruction that is not simulated; `Program::refusal` says why.
    Unsupported,
    /// A jump to this address, where no instruction starts.
    WildJump(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    /// The fixed-rate clock.
    Steady,
    /// The shader's cycle counter.
    Cycles,
}

/// How many operations of each kind may stay outstanding; `None` does not wait for that kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wait {
    /// `vmcnt` or `loadcnt`. On gfx9 it counts stores too.
    pub(crate) load: Option<u8>,
    /// `vscnt` or `storecnt`.
    pub(crate) store: Option<u8>,
    /// `lgkmcnt` or `dscnt`.
    pub(crate) lds: Option<u8>,
    /// `lgkmcnt` or `kmcnt`.
    pub(crate) scalar: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheOp {
    /// `buffer_wbinvl1`, `buffer_wbinvl1_vol` and `buffer_gl0_inv`: the cache of this CU.
    InvalidateFirstLevel,
    /// `buffer_gl1_inv`.
    InvalidateGl1,
    /// `buffer_invl2`.
    InvalidateL2,
    /// `buffer_inv` and `global_inv`: as far as the bits say.
    Invalidate,
    /// `buffer_wbl2` and `global_wb`.
    WriteBack,
    /// `global_wbinv`.
    WriteBackInvalidate,
    /// `s_dcache_inv` and `s_dcache_inv_vol`.
    InvalidateScalar,
}

/// The cache and scope bits of an instruction, as written. On an atomic, the bit that only asks
/// for the old value (`glc` or `sc0`) is cleared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CacheBits {
    pub(crate) glc: bool,
    pub(crate) slc: bool,
    pub(crate) dlc: bool,
    pub(crate) sc0: bool,
    pub(crate) sc1: bool,
    pub(crate) nt: bool,
    /// The gfx12 scope: 0 CU, 1 SE, 2 DEV, 3 SYS.
    pub(crate) scope: u8,
}

/// How an instruction reads its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    /// Each lane's address picks global memory, LDS or scratch.
    Flat,
    Lds,
    Scratch,
}

/// Where one lane's access lands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Global(u64),
    /// An offset into the workgroup's LDS.
    Lds(u32),
    /// An offset into this lane's own scratch memory.
    Scratch(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Load,
    Store,
    Atomic { op: Atomic, returns: bool },
}

/// One vector memory operation. The machine keeps one and lends it to every wave.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub(crate) kind: AccessKind,
    pub(crate) space: Space,
    pub(crate) bits: CacheBits,
    /// Bytes per lane: 1, 2, 4, 8, 12 or 16. Nothing need be aligned.
    pub(crate) size: u8,
    /// The lanes that take part.
    pub(crate) lanes: u64,
    pub(super) address: [u64; MAX_LANES],
    /// Each lane's bytes, from index 0. A store finds its value here and a load leaves its result.
    /// An atomic finds the operand for [`Atomic::apply`], and leaves the old value.
    pub(crate) data: [[u8; 16]; MAX_LANES],
    /// Room for the vector unit to compute in, shared so that no wave has to carry its own.
    pub(super) workspace: Workspace,
}

impl Access {
    /// Makes it a 64-bit atomic add by lane 0, which returns the old value.
    pub(crate) fn become_add(&mut self, address: u64, value: u64) {
        self.kind = AccessKind::Atomic {
            op: Atomic::Add,
            returns: true,
        };
        (self.space, self.bits) = (Space::Global, CacheBits::default());
        (self.size, self.lanes) = (8, 1);
        (self.address[0], self.data[0]) = (address, u128::from(value).to_le_bytes());
    }

    /// Gives one lane another global address.
    pub(crate) fn redirect(&mut self, lane: usize, address: u64) {
        self.address[lane] = address;
    }

    /// Whether every lane has the same address.
    pub(crate) fn is_uniform(&self) -> bool {
        let first = self.lanes.trailing_zeros() as usize;
        let span = first..MAX_LANES - self.lanes.leading_zeros() as usize;
        let same = |lane: usize| self.address[lane] == self.address[first];
        span.into_iter()
            .all(|lane| same(lane) || self.lanes >> lane & 1 == 0)
    }

    pub(crate) fn place(&self, lane: usize) -> Place {
        let address = self.address[lane];
        let aperture = match self.space {
            Space::Global => return Place::Global(address),
            Space::Flat => address & !u64::from(u32::MAX),
            Space::Lds => LDS_APERTURE,
            Space::Scratch => SCRATCH_APERTURE,
        };
        match aperture {
            LDS_APERTURE => Place::Lds(address as u32),
            SCRATCH_APERTURE => Place::Scratch(address as u32),
            _ => Place::Global(address),
        }
    }
}

impl Default for Access {
    fn default() -> Self {
        Self {
            kind: AccessKind::Load,
            space: Space::Global,
            bits: CacheBits::default(),
            size: 0,
            lanes: 0,
            address: [0; MAX_LANES],
            data: [[0; 16]; MAX_LANES],
            workspace: Workspace::default(),
        }
    }
}
