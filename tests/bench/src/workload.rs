//! What is measured: the workloads, and who competes in each.

use crate::{
    collections::Task,
    collectives::{Among, Sum},
    contender::{self as who, Contender},
    keys::{self, Keys},
    launches,
};

/// What the operations do, which decides how they are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Job {
    /// A critical section on a value of this many words.
    Section(usize),
    /// A critical section on one word, under the lock that the thread's key names.
    Keyed(Keys),
    /// Mostly reads of a 64-byte value, and now and then a section.
    ReadMostly,
    /// Moves an amount between two locked words.
    Transfer,
    /// Takes a slot from a counter.
    Slots,
    /// Takes one of a semaphore's permits, and gives it back.
    Permits,
    /// Passes a barrier. The time is for a whole phase, not for each thread.
    Phases,
    /// Sums a value of each thread. The time is for a whole round, and only the last has a reply.
    Sum(Among, Sum),
    /// One operation on a collection, whose slots are the workload's `locks`.
    Collection(Task),
}

impl Job {
    /// The words of data in each cell, behind its lock.
    pub(crate) fn words(self) -> usize {
        match self {
            Self::Section(words) => words,
            Self::ReadMostly => 8,
            _ => 1,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) job: Job,
    pub(crate) grid: u32,
    pub(crate) block: u32,
    /// The number of locks, a power of two.
    pub(crate) locks: u32,
    /// One thread in this many takes part: a power of two.
    pub(crate) every: u32,
    /// The operations of each thread that does.
    pub(crate) rounds: u32,
    /// Whether each operation's wait is recorded.
    pub(crate) fairness: bool,
    pub(crate) contenders: Vec<Contender>,
}

impl Workload {
    fn new(
        name: &'static str,
        job: Job,
        (grid, block): (u32, u32),
        contenders: &[&[Contender]],
    ) -> Self {
        let contenders = contenders.concat();
        Self {
            name,
            job,
            grid,
            block,
            locks: 1,
            every: 1,
            rounds: 1,
            fairness: false,
            contenders,
        }
    }

    fn locks(self, locks: u32) -> Self {
        Self { locks, ..self }
    }

    fn every(self, every: u32) -> Self {
        Self { every, ..self }
    }

    fn rounds(self, rounds: u32) -> Self {
        Self { rounds, ..self }
    }

    fn with_fairness(self) -> Self {
        Self {
            fairness: true,
            ..self
        }
    }

    /// The same in miniature, for the simulator.
    pub(crate) fn shrunk(self) -> Self {
        Self {
            grid: self.grid.min(if self.block == 1 { 64 } else { 8 }),
            block: self.block.min(256),
            locks: self.locks.min(1 << 16),
            rounds: self.rounds.min(3),
            fairness: false,
            ..self
        }
    }

    /// One more than the highest id of an operation.
    pub(crate) fn ids(&self) -> u32 {
        match self.job {
            Job::Sum(..) => self.grid * self.block,
            _ => self.grid * self.block * self.rounds,
        }
    }

    /// The ids of the operations that are made.
    pub(crate) fn operations(&self) -> impl Iterator<Item = u32> + use<> {
        let job = self.job;
        let ids = (0..self.ids()).step_by(self.every as usize);
        ids.filter(move |&id| !matches!(job, Job::Keyed(keys) if !keys.takes_part(id)))
    }

    /// The key of each thread, if the job has keys.
    pub(crate) fn keys(&self) -> Vec<u32> {
        match self.job {
            Job::Keyed(keys) => keys.draw(self.ids(), self.locks),
            _ => Vec::new(),
        }
    }

    /// What a launch's cost is divided by.
    pub(crate) fn units(&self) -> u32 {
        match self.job {
            Job::Phases | Job::Sum(..) => self.rounds,
            _ => self.operations().count() as u32,
        }
    }

    /// About how many threads want the busiest lock at a time.
    pub(crate) fn crowd(&self, keys: &[u32]) -> u32 {
        let resident = (self.grid * self.block).min(FULL.0 * FULL.1);
        match self.job {
            Job::Keyed(_) => {
                let wanted = u64::from(keys::hottest(keys, self.locks));
                (wanted * u64::from(resident) / u64::from(self.ids())) as u32
            }
            _ => resident / self.every / self.locks,
        }
    }
}

/// As many threads as an H100 holds at once. An MI300X holds a little over twice as many.
const FULL: (u32, u32) = (1056, 256);
/// A workgroup for each of an H100's multiprocessors.
const LIGHT: (u32, u32) = (132, 256);
const MILLION: (u32, u32) = (4096, 256);

pub(crate) fn all() -> Vec<Workload> {
    [primitives(), collections()].concat()
}

fn collections() -> Vec<Workload> {
    use Task::{Insert, LookUp, Pairs, Pop, Push, Update};
    /// The workgroups of 256 threads that fill half of 2^25 slots, and 85% of them.
    const HALF: u32 = 65_536;
    const MOST: u32 = 111_411;

    let new = |name, task, grid, slots, contenders: &[&[Contender]]| {
        Workload::new(name, Job::Collection(task), (grid, 256), contenders).locks(slots)
    };
    let cuco = [who::PEER_CUCO, who::PEER_CUCO_LINEAR, who::PEER_CUCO_DOUBLE];
    let map = |name, task, grid, ours| new(name, task, grid, 1 << 25, &[ours, &cuco]);
    let (counts, lookups) = (&[who::COUNTS], &[who::FROZEN, who::HASH_MAP]);
    let records = [who::RECORDS, who::LOCKED_RECORDS, who::PEER_RECORDS];
    let update = |name, task| new(name, task, 16_384, 1 << 23, &[&records]);
    let rings = [who::FIFO, who::MUTEX_FIFO, who::PEER_RING];
    let long = |name, task| new(name, task, HALF, 1 << 24, &[&[who::FIFO, who::PEER_RING]]);
    let million = |name, task, contenders| new(name, task, MILLION.0, 1 << 20, &[contenders]);
    vec![
        map("map_count", Insert, HALF, &[who::COUNTS, who::HASH_MAP]),
        map("map_count_zipf", Update { zipf: true }, HALF, counts),
        map("map_look_up", LookUp { zipf: false }, HALF, lookups),
        map("map_look_up_zipf", LookUp { zipf: true }, HALF, lookups),
        map("map_85_count", Insert, MOST, counts),
        map("map_85_count_zipf", Update { zipf: true }, MOST, counts),
        map("map_85_look_up", LookUp { zipf: false }, MOST, lookups),
        map("map_85_look_up_zipf", LookUp { zipf: true }, MOST, lookups),
        update("map_records_insert", Insert),
        update("map_records", Update { zipf: false }),
        update("map_records_zipf", Update { zipf: true }),
        long("queue_push", Push),
        long("queue_pop", Pop),
        million("queue_short_push", Push, &rings),
        million("queue_short_pop", Pop, &rings),
        million("queue_pairs", Pairs, &rings),
        million("pool", Pairs, &[who::POOL, who::MUTEX_POOL]),
    ]
}

fn primitives() -> Vec<Workload> {
    const WORD: Job = Job::Section(1);
    let ours = &[who::WITH, who::COMBINE, who::QUEUE, who::PSEUDO];
    let peers = &[
        who::PEER_BINARY,
        who::PEER_SPIN,
        who::PEER_TICKET,
        who::PEER_QUEUE,
    ];
    let whole = &[who::WORKGROUP, who::FLOOR];
    // A million array queues would take 8 GiB.
    let small = &[
        who::WITH,
        who::PSEUDO,
        who::PEER_BINARY,
        who::PEER_SPIN,
        who::PEER_TICKET,
    ];
    let transfers = &[who::WITH_BOTH, who::PEER_TRANSFER, who::PEER_TWO_TICKETS];
    let grid_barriers = &[who::GRID_BARRIER, who::PEER_GRID_SYNC];
    let keyed = &[
        who::WITH,
        who::COMBINE,
        who::MIXED,
        who::EXPERT_TURNS,
        who::DIVERGENT_TURNS,
        who::EXPERT_REGISTER,
        who::DIVERGENT_REGISTER,
        who::PEER_BINARY,
        who::PEER_SPIN,
        who::PEER_TICKET,
    ];
    let queue = &[who::PEER_QUEUE];
    let [zipf, uniform, sparse] = [Keys::Zipf, Keys::Uniform, Keys::Sparse(32)].map(Job::Keyed);
    let new = Workload::new;
    let sums = &[who::COLLECTIVE, who::PEER_CUB];
    let sum = |name, among, sum| new(name, Job::Sum(among, sum), FULL, &[sums]).rounds(2048);
    vec![
        new("keys_zipf", zipf, MILLION, &[keyed]).locks(1 << 20),
        new("keys_16", uniform, FULL, &[keyed, queue]).locks(16),
        new("keys_1024", uniform, MILLION, &[keyed, queue]).locks(1 << 10),
        new("keys_uniform", uniform, MILLION, &[keyed]).locks(1 << 20),
        new("keys_one_in_32", sparse, FULL, &[keyed, queue]),
        new("keys_one_a_group", uniform, (4096, 1), &[keyed, queue]),
        new(
            "keys_one_lock",
            uniform,
            FULL,
            &[keyed, queue, &[who::FLOOR]],
        ),
        new("one_lock", WORD, FULL, &[ours, whole, peers]),
        new(
            "one_lock_1024_a_group",
            WORD,
            (264, 1024),
            &[&[who::WITH], whole, &[who::PEER_BINARY]],
        ),
        new(
            "one_lock_64_bytes",
            Job::Section(8),
            FULL,
            &[ours, whole, peers],
        ),
        new("one_lock_tenth", WORD, (106, 256), &[ours, peers]),
        new(
            "one_lock_tenfold",
            WORD,
            (10560, 256),
            &[&[who::WITH, who::QUEUE]],
        ),
        new("one_lock_quarter_of_lanes", WORD, FULL, &[ours, peers]).every(4),
        new(
            "one_lock_one_thread_a_group",
            WORD,
            (4096, 1),
            &[ours, peers],
        ),
        new("locks_32", WORD, LIGHT, &[small]).locks(32),
        new(
            "locks_1024",
            WORD,
            MILLION,
            &[small, &[who::QUEUE, who::PEER_QUEUE]],
        )
        .locks(1 << 10),
        new("locks_65536", WORD, MILLION, &[small]).locks(1 << 16),
        new("locks_1048576", WORD, MILLION, &[small]).locks(1 << 20),
        new("locks_65536_64_bytes", Job::Section(8), MILLION, &[small]).locks(1 << 16),
        new("fairness", WORD, (132, 32), &[ours, peers])
            .rounds(16)
            .with_fairness(),
        new(
            "fetch_incr",
            Job::Slots,
            MILLION,
            &[&[who::FETCH_INCR, who::PEER_ATOMIC_ADD]],
        )
        .rounds(4),
        new(
            "binary_semaphore",
            WORD,
            LIGHT,
            &[&[who::BINARY, who::PEER_BINARY]],
        ),
        new(
            "counting_semaphore",
            Job::Permits,
            LIGHT,
            &[&[who::COUNTING, who::PEER_COUNTING]],
        ),
        new(
            "workgroup_barrier",
            Job::Phases,
            LIGHT,
            &[&[
                who::WORKGROUP_BARRIER,
                who::HARDWARE_BARRIER,
                who::PEER_WORKGROUP_BARRIER,
            ]],
        )
        .rounds(128),
        new(
            "agent_barrier",
            Job::Phases,
            LIGHT,
            &[&[who::BARRIER, who::PEER_BARRIER]],
        )
        .rounds(32),
        new("grid_barrier_132", Job::Phases, LIGHT, &[grid_barriers]).rounds(128),
        new(
            "grid_barrier_528",
            Job::Phases,
            (528, 256),
            &[grid_barriers],
        )
        .rounds(64),
        new(
            "read_mostly",
            Job::ReadMostly,
            FULL,
            &[&[who::RWLOCK, who::MUTEX_READS]],
        ),
        new("transfers_16", Job::Transfer, (33, 128), &[transfers]).locks(16),
        new("transfers_1024", Job::Transfer, MILLION, &[transfers]).locks(1 << 10),
        new("transfers_65536", Job::Transfer, MILLION, &[transfers]).locks(1 << 16),
        new("transfers_1048576", Job::Transfer, MILLION, &[transfers]).locks(1 << 20),
        sum("wave_reduce", Among::Wave, Sum::Total),
        sum("wave_reduce_f32", Among::Wave, Sum::FloatTotal),
        sum("wave_scan", Among::Wave, Sum::Inclusive),
        sum("workgroup_reduce", Among::Workgroup, Sum::Total),
        sum("workgroup_reduce_f32", Among::Workgroup, Sum::FloatTotal),
        sum("workgroup_scan", Among::Workgroup, Sum::Exclusive),
        new(
            launches::WORKLOAD,
            Job::Slots,
            (1, 1),
            &[&[who::QUEUED, who::RUNTIME]],
        )
        .rounds(10_000),
    ]
}
