//! What a run found, and what it counted.

use std::ops::AddAssign;

use serde::Serialize;

/// The result of one run.
///
/// ```
/// assert!(wavelock_sim::Report::default().is_clean());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What went wrong. Races come first, once for each pair of instructions, and
    /// [fatal](FindingKind::is_fatal) findings last.
    pub findings: Vec<Finding>,
    /// What the kernels did.
    pub counts: Counts,
}

impl Report {
    /// Whether every wave ran to its end with no finding.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }
}

/// What kernels did. These are counts under one schedule, and not times.
///
/// ```
/// let mut total = wavelock_sim::Counts::default();
/// total += wavelock_sim::Report::default().counts;
/// assert_eq!(total.instructions, 0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Atomic read-modify-write requests to global memory, one for each active lane.
    pub agent_rmws: u64,
    /// Atomic loads of global memory, and atomics that left it as it was, one for each wave.
    pub polls: u64,
    /// Cache invalidations, one for each wave. A run of instructions that invalidates one level
    /// after another counts once.
    pub invalidates: u64,
    /// L2 write-back instructions, one for each wave.
    pub write_backs: u64,
    /// Instructions, one for each wave.
    pub instructions: u64,
    /// Scalar loads from memory that kernels can write, one for each wave.
    pub scalar_data_loads: u64,
    /// The most read-modify-write instructions, one for each wave, that any 128-byte line of global
    /// memory has had. Of several launches, the sum has the largest.
    pub busiest_line_updates: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.agent_rmws += other.agent_rmws;
        self.polls += other.polls;
        self.invalidates += other.invalidates;
        self.write_backs += other.write_backs;
        self.instructions += other.instructions;
        self.scalar_data_loads += other.scalar_data_loads;
        self.busiest_line_updates = self.busiest_line_updates.max(other.busiest_line_updates);
    }
}

/// One thing that a kernel did wrong. It prints as a few lines for people to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What went wrong.
    #[serde(flatten)]
    pub kind: FindingKind,
    /// The cause, in a sentence.
    pub detail: String,
    /// The instruction at fault.
    #[serde(flatten)]
    pub site: Site,
    /// The other instruction: the write that was missed or lost, or where other lanes wait.
    pub other: Option<Site>,
    /// The flat address that was accessed or polled.
    pub address: Option<u64>,
    /// The seed that replays the run.
    pub seed: u64,
    /// What the address is: part of an argument, of a static, or of LDS.
    pub place: Option<String>,
    /// How such a mistake is usually mended, in a line.
    pub hint: String,
    /// Whether this is no race if both accesses are atomic, which the code object does not say.
    pub uncertain: bool,
    /// Why it is uncertain, and what would settle it.
    pub doubt: Option<String>,
    /// Who waits for whom, in a hang that has a cycle.
    pub cycle: Vec<Waiter>,
}

/// The kinds of [`Finding`].
///
/// ```
/// use wavelock_sim::FindingKind;
///
/// assert!(FindingKind::Trap.is_fatal() && !FindingKind::StaleRead.is_fatal());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "kind", content = "hang", rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// No wave can ever make progress.
    Hang(Hang),
    /// A read and another wave's write are not ordered, and not both atomic.
    StaleRead,
    /// Two waves' writes to the same bytes can land in either order, or lanes of one wave update
    /// the same bytes together.
    LostWrite,
    /// An access outside every allocation, a write to read-only memory, or a jump out of the code.
    OutOfBounds,
    /// The kernel ran `s_trap`, as a panic does.
    Trap,
    /// The run was still making progress when its time ran out or it was cancelled.
    Timeout,
    /// A value from LDS or scratch memory that was never written reaches global memory, an
    /// address or a branch.
    Uninitialised,
    /// A register is read before a wait has covered the load that fills it.
    MissingWait,
    /// An atomic on host memory does nothing, because PCIe cannot carry it.
    DroppedAtomic,
    /// A C++ `assert` failed.
    Assertion,
    /// The kernel calls `grid.sync()` of cooperative groups, but its launch is not cooperative.
    NotCooperative,
}

impl FindingKind {
    /// Whether a kernel on a GPU would not get past it. After a race, it would go on.
    pub fn is_fatal(self) -> bool {
        matches!(
            self,
            Self::Hang(_)
                | Self::OutOfBounds
                | Self::Trap
                | Self::Timeout
                | Self::Assertion
                | Self::NotCooperative
        )
    }
}

/// Why no wave can make progress.
///
/// ```
/// use wavelock_sim::{FindingKind, Hang};
///
/// let kind = FindingKind::Hang(Hang::OwnWave);
/// assert_eq!(kind.to_string(), "hang: lanes waiting on their own wave");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Hang {
    /// Some lanes spin, while the lanes that they wait for are parked until they stop.
    OwnWave,
    /// The resident waves wait for a workgroup that cannot start until they end.
    NotResident,
    /// Some waves wait at a barrier that the rest of their workgroup does not reach.
    DivergentBarrier,
    /// Every wave waits for a write that no wave is left to make.
    EachOther,
}

/// An instruction, and the lanes that ran it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// The kernel's name.
    pub kernel: String,
    /// The workgroup's x, y and z.
    pub workgroup: [u32; 3],
    /// The wave's index in its workgroup.
    pub wave: u32,
    /// One bit for each lane.
    pub lanes: u64,
    /// The instruction's address in the code object, as a disassembler shows it.
    pub pc: u64,
    /// The instruction's disassembly.
    pub instruction: String,
    /// Its source lines, innermost first. It is empty if the code object has no line tables.
    pub frames: Vec<Frame>,
}

impl Site {
    /// The frame to show first: the innermost of the user's own, or else the outermost.
    pub fn source(&self) -> Option<&Frame> {
        let mut own = self.frames.iter().filter(|frame| !frame.library);
        let with_line = own.clone().find(|frame| frame.line != 0);
        with_line.or(own.next()).or(self.frames.last())
    }
}

/// A place in the source, in one of the functions that an instruction was inlined through.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Frame {
    /// The function's demangled name.
    pub function: String,
    /// The path that the file had when it was compiled.
    pub file: String,
    /// From 1. It is 0 where the compiler has merged code from several lines.
    pub line: u32,
    /// From 1, or 0 if unknown.
    pub column: u32,
    /// That line, if it is the user's own and the file is still there.
    pub text: Option<String>,
    /// Whether it is in wavelock, `core`, a crate from a registry, or a header of HIP's.
    pub library: bool,
}

/// One step of the cycle in a hang: some lanes that wait for those of the next step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Waiter {
    /// Where they wait.
    #[serde(flatten)]
    pub site: Site,
    /// What they poll, as in [`Finding::place`].
    pub place: Option<String>,
    /// Why they cannot go on, and who holds them up.
    pub reason: String,
}
