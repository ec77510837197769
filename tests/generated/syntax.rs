//! The kernels that are generated, and their Rust source.
//!
//! Each thread has its index `t`, a word of state `x` and a counter for each loop. What it has done,
//! and with which other lanes, ends up in `x` or in the sum that all the primitives add to.

use std::fmt::{self, Display, Formatter};

pub(crate) const WORKGROUPS: u32 = 2;
/// Two waves or three, the last of them partial.
pub(crate) const THREADS: u32 = 70;
/// The kernel's argument `n`, which the compiler cannot know.
pub(crate) const N: u32 = 3;

/// What every kernel's source begins with.
pub(crate) const PRELUDE: &str = include_str!("prelude.txt");

#[derive(Clone, Copy)]
pub(crate) enum Condition {
    /// The same for all threads.
    NIsAbove(u32),
    /// So is this, in a loop that they go round together.
    CounterIs(usize, u32),
    IsLeader,
    ThreadIs(u32),
    ThreadIsBelow(u32),
    RemainderIs(u32),
    StateHasBit(u32),
}

/// How often a loop's test is passed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trips {
    Two,
    N,
    /// The same, but the leader tells the others through LDS, so the compiler cannot see that.
    NFromLeader,
    ByLane,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Jump {
    Break(usize),
    Continue(usize),
    Return,
}

pub(crate) enum Statement {
    Mix(u32),
    /// Mixes in a ballot on the condition.
    Ballot(Condition),
    /// Mixes in the state of the lowest active lane.
    Broadcast,
    /// One of [`CALLS`], which adds the state to the sum.
    Call(usize),
    /// Runs a block under a mutex.
    Locked(Vec<Self>),
    /// Mixes in another thread's state, between two of one of the [`BARRIERS`].
    Exchange {
        barrier: usize,
        distance: u32,
    },
    If(Condition, Vec<Self>, Vec<Self>),
    /// One arm for each remainder of the thread's index.
    Match([Vec<Self>; 3]),
    JumpIf(Condition, Jump),
    /// `loop { before; test; after }`. Its counter is reset behind it, so that it can begin where
    /// an enclosing loop does.
    Loop {
        label: usize,
        trips: Trips,
        before: Vec<Self>,
        after: Vec<Self>,
    },
    For(usize, Trips, Vec<Self>),
}

/// Calls that any lanes may make. `v` is what they add.
pub(crate) const CALLS: &[&str] = &[
    "w.sum.fetch_add(v, Relaxed)",
    "w.mutexes[0].with(|sum| *sum += v)",
    "w.mutexes[t as usize % 3].with(|sum| *sum += v)",
    "w.mutexes[0].combine(v, |sum, v| *sum += v)",
    "w.mutexes[t as usize % 3].combine(v, |sum, v| *sum += v)",
    "w.mutexes[t as usize % 2].with_both(&w.mutexes[2], |_, sum| *sum += v)",
    "w.mutexes[1].with_timeout(Duration::MAX, |sum| *sum += v)",
    "while w.mutexes[1].try_with(|sum| *sum += v).is_none() {}",
    "wave::solo(|solo| *w.mutexes[0].lock(solo) += v)",
    "w.pseudo.with(|sum| *sum += v)",
    "w.table.with_all([t % 2, 5], || w.sum.fetch_add(v, Relaxed))",
    "w.rwlock.write(|sum| *sum += v)",
    "w.rwlock.read(|_| w.sum.fetch_add(v, Relaxed))",
    "w.semaphore.with(|| w.sum.fetch_add(v, Relaxed))",
    "w.semaphore.acquire_then(|| { w.sum.fetch_add(v, Relaxed); w.semaphore.release(1) })",
    "w.condvar.wait_then(&w.mutexes[2], |_| true, |sum| { *sum += v; w.condvar.notify_all() })",
    "w.sum.fetch_add(v * w.cell.get_or_init(|| 1), Relaxed)",
    "{ w.latch.arrive_and_wait(); w.sum.fetch_add(v, Relaxed) }",
    "{ w.counter.fetch_incr(); w.sum.fetch_add(v.wrapping_sub(1), Relaxed) }",
];

/// Calls that every thread makes together. Only the first two allow for threads that have returned.
pub(crate) const BARRIERS: &[&str] = &[
    "workgroup::barrier()",
    "ShareStrategy::Block.syncthreads()",
    "here.arrive_and_wait()",
    "w.grid.wait()",
];

pub(crate) struct Kernel {
    pub(crate) seed: u64,
    pub(crate) loops: usize,
    /// Whether its variables are kept in memory. Its branches then cannot become selects, and its
    /// loops carry no values, which leaves the optimiser the freest to redraw them.
    pub(crate) in_memory: bool,
    pub(crate) body: Vec<Statement>,
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "#[kernel]\npub fn seed_{}(w: &World, n: u32, #[lds] slots: &Slots, \
             #[lds] job: &Atomic<u32, Workgroup>, #[lds] here: &Barrier<Workgroup>) {{\n\
             let t = workgroup::thread_id()[0];\n",
            self.seed
        )?;
        let counters = (0..self.loops).map(|label| format!("c{label}"));
        for (index, name) in counters.chain(["x".into()]).enumerate() {
            match self.in_memory {
                true => writeln!(
                    f,
                    "let {name} = &w.variables[grid::thread_index()][{index}];"
                )?,
                false => writeln!(f, "let {name} = Cell::new(0);")?,
            }
        }
        writeln!(f, "x.set(grid::thread_index() as u32);")?;
        writeln!(f, "{}\nw.finish(x.get());\n}}", Block(&self.body))
    }
}

struct Block<'a>(&'a [Statement]);

impl Display for Block<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|each| writeln!(f, "{each}"))
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mix(salt) => write!(f, "x.mix({salt});"),
            Self::Ballot(vote) => write!(f, "x.mix(wave::ballot({vote}).bits());"),
            Self::Broadcast => write!(f, "x.mix(wave::broadcast(x.get()).into());"),
            Self::Call(call) => write!(f, "let v = u64::from(x.get()); let _ = {};", CALLS[*call]),
            Self::Locked(body) => write!(f, "w.outer.with(|_| {{\n{}}});", Block(body)),
            Self::Exchange { barrier, distance } => write!(
                f,
                "slots[t as usize].store(x.get(), Relaxed); {barrier};\n\
                 x.mix(slots[(t + {distance}) as usize % {THREADS}].load(Relaxed).into()); {barrier};",
                barrier = BARRIERS[*barrier]
            ),
            Self::If(condition, then, otherwise) => {
                let (then, otherwise) = (Block(then), Block(otherwise));
                write!(f, "if {condition} {{\n{then}}} else {{\n{otherwise}}}")
            }
            Self::Match(arms) => {
                let [a, b, c] = arms.each_ref().map(|arm| Block(arm));
                write!(
                    f,
                    "match t % 3 {{\n0 => {{\n{a}}}\n1 => {{\n{b}}}\n_ => {{\n{c}}}\n}}"
                )
            }
            Self::JumpIf(condition, jump) => match jump {
                Jump::Break(label) => write!(f, "if {condition} {{ break 'l{label}; }}"),
                Jump::Continue(label) => write!(f, "if {condition} {{ continue 'l{label}; }}"),
                Jump::Return => write!(
                    f,
                    "if {condition} && t != 0 {{ return w.finish(x.get()); }}"
                ),
            },
            Self::Loop {
                label,
                trips,
                before,
                after,
            } => {
                write!(f, "'l{label}: loop {{\n{}", Block(before))?;
                let counter = match trips {
                    Trips::NFromLeader => {
                        writeln!(f, "if t == 0 {{ job.store(c{label}.get(), Relaxed); }}")?;
                        "heard(job)".into()
                    }
                    _ => format!("c{label}.get()"),
                };
                let after = Block(after);
                writeln!(
                    f,
                    "if {counter} >= {trips} {{ break; }}\nc{label}.set(c{label}.get() + 1);"
                )?;
                write!(f, "{after}}}\nc{label}.set(0);")
            }
            Self::For(label, trips, body) => write!(
                f,
                "'l{label}: for i in 0..{trips} {{\nc{label}.set(i + 1);\n{}}}",
                Block(body)
            ),
        }
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::NIsAbove(limit) => write!(f, "n > {limit}"),
            Self::CounterIs(label, count) => write!(f, "c{label}.get() == {count}"),
            Self::IsLeader => write!(f, "workgroup::is_leader()"),
            Self::ThreadIs(thread) => write!(f, "t == {thread}"),
            Self::ThreadIsBelow(limit) => write!(f, "t < {limit}"),
            Self::RemainderIs(remainder) => write!(f, "t % 3 == {remainder}"),
            Self::StateHasBit(bit) => write!(f, "x.get() >> {bit} & 1 != 0"),
        }
    }
}

impl Display for Trips {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Two => "2",
            Self::N | Self::NFromLeader => "n",
            Self::ByLane => "t % 4",
        })
    }
}
