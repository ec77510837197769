//! Who competes: a kernel, and the layout of the cells that it works on.

use wavelock::{
    Barrier, GridBarrier, RwLock, Semaphore,
    raw::{ArrayQueueLock, PseudoLock, TicketLock},
};

use crate::workload::{Job, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Contender {
    pub(crate) label: &'static str,
    /// For a critical section, the number of words follows it.
    kernel: &'static str,
    /// The words of each cell that come before its data.
    pub(crate) lock_words: usize,
    /// The alignment of a cell, in words.
    align_words: usize,
    pub(crate) cooperative: bool,
}

impl Contender {
    /// A contender whose cells start with something laid out as `L`.
    const fn new<L>(label: &'static str, kernel: &'static str) -> Self {
        let (lock_words, align_words) = (size_of::<L>().div_ceil(8), align_of::<L>().div_ceil(8));
        Self {
            label,
            kernel,
            lock_words,
            align_words,
            cooperative: false,
        }
    }

    const fn cooperative(self) -> Self {
        Self {
            cooperative: true,
            ..self
        }
    }

    pub(crate) fn kernel(&self, workload: &Workload) -> String {
        match workload.job {
            Job::Section(words) => format!("{}_{words}", self.kernel),
            Job::Keyed(_) => format!("{}_keyed", self.kernel),
            Job::Sum(..) => format!("{}_{}", self.kernel, workload.name),
            Job::Collection(task) => self.step(task.step()),
            _ => self.kernel.to_owned(),
        }
    }

    /// One of a collection's kernels.
    pub(crate) fn step(&self, step: &str) -> String {
        format!("{}_{step}", self.kernel)
    }

    pub(crate) fn cell_words(&self, data_words: usize) -> usize {
        (self.lock_words + data_words).next_multiple_of(self.align_words)
    }

    pub(crate) fn is_peer(&self) -> bool {
        self.kernel.starts_with("peer_")
    }

    pub(crate) fn is_floor(&self) -> bool {
        self.kernel == FLOOR.kernel
    }
}

type C = Contender;

pub(crate) const WITH: C = C::new::<TicketLock>("with", "with");
pub(crate) const QUEUE: C = C::new::<ArrayQueueLock>("with, array queue", "queue");
pub(crate) const PSEUDO: C = C::new::<PseudoLock>("with, pseudo lock", "pseudo");
pub(crate) const COMBINE: C = C::new::<TicketLock>("combine", "combine");
pub(crate) const MIXED: C = C::new::<TicketLock>("mixed: with in 1 wave of 8", "mixed");
pub(crate) const WORKGROUP: C = C::new::<TicketLock>("combine_workgroup", "workgroup");
pub(crate) const FLOOR: C = C::new::<()>("floor: one thread, no lock", "floor");
pub(crate) const FETCH_INCR: C = C::new::<()>("fetch_incr", "fetch_incr");
pub(crate) const BINARY: C = C::new::<Semaphore>("BinarySemaphore", "binary");
pub(crate) const COUNTING: C = C::new::<Semaphore>("Semaphore", "counting");
pub(crate) const WORKGROUP_BARRIER: C = C::new::<()>("Barrier in LDS", "workgroup_barrier");
pub(crate) const HARDWARE_BARRIER: C = C::new::<()>("workgroup::barrier", "hardware_barrier");
pub(crate) const BARRIER: C = C::new::<Barrier>("Barrier", "barrier").cooperative();
pub(crate) const GRID_BARRIER: C =
    C::new::<GridBarrier>("GridBarrier", "grid_barrier").cooperative();
pub(crate) const RWLOCK: C = C::new::<RwLock<()>>("RwLock", "rwlock");
pub(crate) const MUTEX_READS: C = C::new::<TicketLock>("Mutex", "mutex_reads");
pub(crate) const WITH_BOTH: C = C::new::<TicketLock>("with_both", "transfer");
pub(crate) const COLLECTIVE: C = C::new::<()>("reduce or scan", "our");

pub(crate) const QUEUED: C = C::new::<()>("typed, on a Stream", "tick");
pub(crate) const RUNTIME: C = C::new::<()>("the runtime's own call", "tick");

pub(crate) const PEER_BINARY: C = C::new::<u64>("libcu++ binary_semaphore", "peer_binary");
pub(crate) const PEER_SPIN: C = C::new::<u64>("per-thread spin lock", "peer_spin");
pub(crate) const PEER_TICKET: C = C::new::<u64>("per-thread ticket lock", "peer_ticket");
pub(crate) const PEER_QUEUE: C = C::new::<ArrayQueueLock>("per-thread array queue", "peer_queue");
pub(crate) const EXPERT_TURNS: C = C::new::<u64>("expert, in turn", "peer_turns");
pub(crate) const EXPERT_REGISTER: C = C::new::<u64>("expert, in register", "peer_register");
pub(crate) const DIVERGENT_TURNS: C =
    C::new::<u64>("expert, in turn, divergent", "peer_divergent_turns");
pub(crate) const DIVERGENT_REGISTER: C =
    C::new::<u64>("expert, in register, divergent", "peer_divergent_register");
pub(crate) const PEER_TWO_TICKETS: C = C::new::<u64>("two ticket locks", "peer_two_tickets");
pub(crate) const PEER_ATOMIC_ADD: C = C::new::<()>("atomicAdd", "peer_atomic_add");
pub(crate) const PEER_COUNTING: C = C::new::<u64>("libcu++ counting_semaphore", "peer_counting");
pub(crate) const PEER_TRANSFER: C = C::new::<u64>("two libcu++ semaphores", "peer_transfer");
pub(crate) const PEER_WORKGROUP_BARRIER: C =
    C::new::<()>("libcu++ barrier, shared", "peer_workgroup_barrier");
pub(crate) const PEER_BARRIER: C =
    C::new::<[u64; 8]>("libcu++ barrier", "peer_barrier").cooperative();
pub(crate) const PEER_GRID_SYNC: C = C::new::<()>("grid.sync()", "peer_grid_sync").cooperative();
pub(crate) const PEER_CUB: C = C::new::<()>("CUB", "peer_cub");

pub(crate) const COUNTS: C = C::new::<()>("CountingMap", "counts");
pub(crate) const FROZEN: C = C::new::<()>("FrozenMap", "counts");
pub(crate) const HASH_MAP: C = C::new::<()>("HashMap", "locked_counts");
pub(crate) const RECORDS: C = C::new::<()>("InsertOnlyMap, combine", "records");
pub(crate) const LOCKED_RECORDS: C = C::new::<()>("HashMap", "locked_records");
pub(crate) const FIFO: C = C::new::<()>("Queue", "fifo");
pub(crate) const MUTEX_FIFO: C = C::new::<()>("a ring under a Mutex", "mutex_fifo");
pub(crate) const POOL: C = C::new::<()>("Pool", "pool");
pub(crate) const MUTEX_POOL: C = C::new::<()>("a free list under a Mutex", "mutex_pool");

pub(crate) const PEER_CUCO: C = C::new::<()>("cuCollections", "peer_cuco");
pub(crate) const PEER_CUCO_LINEAR: C = C::new::<()>("cuCollections, no tiles", "peer_cuco_linear");
pub(crate) const PEER_CUCO_DOUBLE: C =
    C::new::<()>("cuCollections, double hashing", "peer_cuco_double");
pub(crate) const PEER_RECORDS: C = C::new::<()>("a lock in each slot", "peer_records");
pub(crate) const PEER_RING: C = C::new::<()>("per-thread ring", "peer_ring");
