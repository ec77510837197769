//! What a run found, and what it counted.

use std::fmt;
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
    /// What went wrong, in the order in which it was found. A race is listed once for each pair
    /// of instructions and lets the run go on; a [fatal](FindingKind::is_fatal) finding is last.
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
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.agent_rmws += other.agent_rmws;
        self.polls += other.polls;
        self.invalidates += other.invalidates;
        self.write_backs += other.write_backs;
        self.instructions += other.instructions;
        self.scalar_data_loads += other.scalar_data_loads;
    }
}

/// One thing that a kernel did wrong. It prints as a few lines for people to read.
///
/// ```
/// for finding in wavelock_sim::Report::default().findings {
///     eprintln!("{finding}");
/// }
/// ```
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
    /// A plain read can miss another wave's write.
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
}

impl FindingKind {
    /// Whether it ends the run. After a race, the run goes on.
    pub fn is_fatal(self) -> bool {
        !matches!(self, Self::StaleRead | Self::LostWrite)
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
///
/// ```
/// for finding in wavelock_sim::Report::default().findings {
///     println!("{} lanes ran {}", finding.site.lanes.count_ones(), finding.site.instruction);
/// }
/// ```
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
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hang(Hang::OwnWave) => "hang: lanes waiting on their own wave",
            Self::Hang(Hang::NotResident) => "hang: waiting for a workgroup that is not resident",
            Self::Hang(Hang::DivergentBarrier) => "hang: divergent barrier",
            Self::Hang(Hang::EachOther) => "hang: waves waiting on each other",
            Self::StaleRead => "unsynchronised access: stale read",
            Self::LostWrite => "unsynchronised access: lost write",
            Self::OutOfBounds => "access out of bounds",
            Self::Trap => "trap",
            Self::Timeout => "timeout",
        })
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.workgroup;
        write!(
            f,
            "`{}` at {:#x}: kernel {}, workgroup ({x}, {y}, {z}), wave {}, lanes {:#x}",
            self.instruction, self.pc, self.kernel, self.wave, self.lanes
        )
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\n  {}\n  at      {}",
            self.kind, self.detail, self.site
        )?;
        if let Some(other) = &self.other {
            write!(f, "\n  and     {other}")?;
        }
        if let Some(address) = self.address {
            write!(f, "\n  address {address:#x}")?;
        }
        write!(f, "\n  seed    {}", self.seed)
    }
}
