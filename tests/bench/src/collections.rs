//! The workloads of the collections, and how they are run.
//!
//! A contender has a zeroed block of memory, and kernels whose names end in `_put`, `_get` or `_both`.

use std::mem;

use anyhow::{Result, ensure};
use bench_kernels::{
    collections::{HEADER_WORDS, Record, compare},
    work::hash,
};
use wavelock::{
    Mutex,
    atomic::Atomic,
    collections::{Collection, HashMap, Pool, Queue},
};
use wavelock_host::{Buffer, Launch, RawCall, Report, Shape};

use crate::{
    contender::{self as who, Contender},
    keys::zipf_ranks,
    measure::{DEADLINE, Trial},
    workload::Workload,
};

/// What is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// Inserts as many keys as there are threads, into an empty map.
    Insert,
    /// Updates or looks up keys of a map that has as many: each of them once, or on a Zipf law.
    Update {
        zipf: bool,
    },
    LookUp {
        zipf: bool,
    },
    Push,
    Pop,
    /// Each thread pushes and then pops, or takes a node and gives it back.
    Pairs,
}

impl Task {
    /// The end of the name of the kernel that is timed.
    pub(crate) fn step(self) -> &'static str {
        match self {
            Self::Insert | Self::Update { .. } | Self::Push => "put",
            Self::LookUp { .. } | Self::Pop => "get",
            Self::Pairs => "both",
        }
    }

    /// Whether it is for a queue or a pool, and not for a map.
    fn moves_items(self) -> bool {
        matches!(self, Self::Push | Self::Pop | Self::Pairs)
    }
}

/// What all the contenders of a workload are given.
pub(crate) struct Inputs {
    task: Task,
    /// A key or an item for each thread. They are all different, and none is 0.
    distinct: Buffer<u32>,
    /// Those of the timed launch.
    drawn: Buffer<u32>,
    /// What a map's last lookups must reply.
    expected: Buffer<u32>,
}

impl Inputs {
    pub(crate) fn new(device: &wavelock_host::Device, task: Task, threads: u32) -> Result<Self> {
        let ranks: Vec<u32> = match task {
            Task::Update { zipf: true } | Task::LookUp { zipf: true } => {
                zipf_ranks(threads, threads)
            }
            _ => (0..threads).collect(),
        };
        let mut counts = vec![1; threads as usize];
        if let Task::Update { .. } = task {
            ranks.iter().for_each(|&rank| counts[rank as usize] += 1);
        }
        let key = |rank: u32| match task.moves_items() {
            true => rank + 1,
            false => hash(rank + 1),
        };
        Ok(Self {
            task,
            distinct: device.buffer_from((0..threads).map(key))?,
            drawn: device.buffer_from(ranks.into_iter().map(key))?,
            expected: device.buffer(&counts)?,
        })
    }
}

/// The bytes of `contender`'s block, and the size that its kernels are told.
pub(crate) fn block_of(contender: &Contender, workload: &Workload) -> (usize, usize) {
    fn ours<C: Collection>(capacity: usize) -> (usize, usize) {
        let layout = C::layout(capacity).expect("no workload is near the limit");
        (layout.size(), capacity)
    }
    let slots = workload.locks as usize;
    // With this capacity our map has that many slots.
    let keys = slots * 8 / 9;
    let words = |len: usize| (4 * (HEADER_WORDS + len), HEADER_WORDS + len);
    match *contender {
        who::COUNTS | who::FROZEN | who::HASH_MAP => ours::<HashMap<u32, u32>>(keys),
        who::RECORDS => ours::<HashMap<u32, Mutex<Record>>>(keys),
        who::LOCKED_RECORDS => ours::<HashMap<u32, Record>>(keys),
        who::FIFO => ours::<Queue<u32>>(slots),
        who::POOL => ours::<Pool<Atomic<u32>>>(slots),
        who::MUTEX_FIFO => words(slots),
        who::MUTEX_POOL => words(2 * slots),
        who::PEER_RING => (512 + 8 * slots, slots),
        who::PEER_RECORDS => (40 * slots, slots),
        _ => (8 * slots, slots),
    }
}

/// Runs the task once on fresh memory, checks it, and returns the report of the launch that is timed.
pub(crate) fn run(trial: &Trial<'_>, inputs: &Inputs) -> Result<Report> {
    let Trial { rig, workload, .. } = *trial;
    let Inputs {
        task,
        distinct,
        drawn,
        expected,
    } = inputs;
    let (bytes, size) = block_of(trial.contender, workload);
    let block = rig.device.zeroed_buffer::<[u8; 8]>(bytes.div_ceil(8))?;
    let replies = rig.device.zeroed_buffer::<u32>(distinct.len())?;
    let shape = Shape::new(workload.grid, workload.block);
    let launch = |step: &str, inputs: &Buffer<u32>| {
        let name = trial.contender.step(step);
        // SAFETY: each contender takes these arguments, and its block is as `block_of` says.
        let call = unsafe { RawCall::new(&name) }
            .pointer(&block)
            .value(size)
            .pointer(inputs)
            .value(inputs.len())
            .pointer(&replies)
            .value(replies.len());
        (trial.module).run(Launch::new(call, shape).deadline(DEADLINE))
    };

    match task {
        Task::Update { .. } | Task::LookUp { .. } | Task::Pop => _ = launch("put", distinct)?,
        // So that a pool has no nodes left that were never used.
        Task::Pairs => _ = launch("both", distinct)?,
        Task::Insert | Task::Push => {}
    }
    let report = launch(task.step(), drawn)?;
    if task.step() == "put" {
        launch("get", distinct)?;
    }

    if task.moves_items() {
        let mut is_out = vec![true; distinct.len()];
        let comes_back = |item: u32| is_out.get_mut(item.wrapping_sub(1) as usize).map(mem::take);
        let mut outcomes = replies.read()?.into_iter().map(comes_back);
        ensure!(
            outcomes.all(|outcome| outcome == Some(true)),
            "items were lost or repeated"
        );
    } else {
        let wrong = rig.device.zeroed_object()?;
        (rig.module()).launch(compare(&replies, expected, &wrong), shape)?;
        let wrong = wrong.read()?.into_inner();
        ensure!(wrong == 0, "{wrong} keys have the wrong count");
    }
    Ok(report)
}
