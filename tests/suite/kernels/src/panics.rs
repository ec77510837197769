//! A thread that panics before, inside or after each call, while the others use it too.

use core::time::Duration;

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::raw::PseudoLock;
use wavelock::share::ShareStrategy;
use wavelock::{
    Barrier, Condvar, DeviceData, GridBarrier, Latch, LockTable, Mutex, OnceLock, RwLock,
    Semaphore, grid, kernel, wave, workgroup,
};

/// Where the culprit panics.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Point {
    Before,
    Inside,
    After,
}

use Point::{After, Before, Inside};

/// Longer than any case here takes.
const PATIENT: Duration = Duration::from_secs(20);
/// The most workgroups that a case here can have.
pub const MAX_WORKGROUPS: usize = 256;

/// What the kernels share.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Scene {
    culprit: usize,
    point: u32,
    /// The culprit panics in the first. The compiler must not know how many follow.
    rounds: u32,
    /// How often a thread got what the culprit owed.
    pub leaks: Atomic<u32>,
    /// Whether a thread is in a section that excludes the others, or has died there.
    occupied: Atomic<u32>,
    arrived: Atomic<u32>,
    arrived_in: [Atomic<u32>; MAX_WORKGROUPS],
    mutexes: [Mutex<u64>; 3],
    large: Mutex<[u64; 16]>,
    pseudo: Mutex<u64, PseudoLock>,
    table: LockTable<4>,
    rwlock: RwLock<u64>,
    semaphore: Semaphore,
    condvar: Condvar,
    cell: OnceLock<u64>,
    latch: Latch,
    barrier: Barrier,
}

/// The line at which every culprit panics.
pub const LINE: u32 = line!() + 3;
#[inline(always)]
fn panic_if(dies: bool) {
    assert!(!dies);
}

impl Scene {
    /// For a grid of `threads`, of which `culprit` panics at `point`.
    pub fn new(threads: u32, culprit: usize, point: Point) -> Self {
        Self {
            culprit,
            point: point as u32,
            rounds: 2,
            leaks: Atomic::new(0),
            occupied: Atomic::new(0),
            arrived: Atomic::new(0),
            arrived_in: [const { Atomic::new(0) }; MAX_WORKGROUPS],
            mutexes: Default::default(),
            large: Mutex::default(),
            pseudo: Mutex::default(),
            table: LockTable::new(),
            rwlock: RwLock::default(),
            semaphore: Semaphore::new(1),
            condvar: Condvar::new(),
            cell: OnceLock::new(),
            latch: Latch::new(threads),
            barrier: Barrier::new(threads),
        }
    }

    #[inline(always)]
    fn dies_at(&self, point: Point) -> bool {
        grid::thread_index() == self.culprit && self.point == point as u32
    }

    #[inline(always)]
    fn leak_if(&self, leaked: bool) {
        if leaked {
            self.leaks.fetch_add(1, Relaxed);
        }
    }

    /// A critical section. Nobody may enter after a thread that has died in it.
    #[inline(always)]
    fn section(&self) {
        self.leak_if(self.occupied.swap(1, Relaxed) != 0);
        panic_if(self.dies_at(Inside));
        self.occupied.store(0, Relaxed);
    }

    /// A call that nobody may get past until all of the grid has made it.
    #[inline(always)]
    fn grid_meets(&self, round: u32, call: impl FnOnce()) {
        self.meet(&self.arrived, round * grid::size() as u32, call);
    }

    /// The same for each workgroup.
    #[inline(always)]
    fn workgroup_meets(&self, round: u32, call: impl FnOnce()) {
        let arrived = &self.arrived_in[workgroup::index() % MAX_WORKGROUPS];
        self.meet(arrived, round * workgroup::size() as u32, call);
    }

    #[inline(always)]
    fn meet(&self, arrived: &Atomic<u32>, all: u32, call: impl FnOnce()) {
        arrived.fetch_add(1, Relaxed);
        call();
        self.leak_if(arrived.load(Relaxed) < all);
    }

    #[inline(always)]
    fn meet_for_ever(&self) {
        loop {
            self.grid_meets(1, || self.barrier.arrive_and_wait());
            panic_if(self.dies_at(After));
        }
    }

    /// What a kernel does that records an error before it gives up.
    #[inline(always)]
    fn lock_and_panic(&self) {
        self.mutexes[0].with(|errors| *errors += 1);
        panic_if(true);
    }

    /// A `combine`, in which another lane may run the culprit's request. That must get no reply.
    #[inline(always)]
    fn combined(&self, call: impl FnOnce(bool) -> &'static u32) {
        let dies = self.dies_at(Inside);
        let reply = *call(dies);
        self.leak_if(dies || reply != REPLY);
    }
}

const REPLY: u32 = 7;

#[inline(always)]
fn apply(value: &mut u64, dies: bool) -> &'static u32 {
    *value += 1;
    panic_if(dies);
    &REPLY
}

/// The same in every lane but the odd ones, so that a wave is not one cohort.
#[inline(always)]
fn mixed(scene: &Scene) -> &Mutex<u64> {
    &scene.mutexes[grid::thread_index() % 2]
}

/// Makes a kernel of each call, with a loop and a way to panic on either side of it.
macro_rules! kernels {
    (|$scene:ident, $grid:ident, $round:ident| $($name:ident => $call:expr;)*) => {$(
        #[doc = concat!("`", stringify!($call), "`")]
        #[kernel(name = concat!("panic_in_", stringify!($name)))]
        #[allow(unused_variables, clippy::let_unit_value, clippy::undocumented_unsafe_blocks)]
        pub fn $name($scene: &Scene, $grid: &GridBarrier) {
            for $round in 1..=$scene.rounds {
                panic_if($scene.dies_at(Before));
                let _ = $call;
                panic_if($scene.dies_at(After));
            }
        }
    )*};
}

// Each `unsafe` call is one that every thread of a workgroup makes together, as here.
kernels! {
    |s, grid_barrier, round|
    with => s.mutexes[0].with(|_| s.section());
    with_large => s.large.with(|_| s.section());
    with_pseudo => s.pseudo.with(|_| s.section());
    with_nested => mixed(s).with(|_| s.mutexes[2].with(|_| s.section()));
    try_with => while s.mutexes[0].try_with(|_| s.section()).is_none() && !wavelock::stop_requested() {};
    with_timeout => s.mutexes[0].with_timeout(PATIENT, |_| s.section());
    with_both => mixed(s).with_both(&s.mutexes[2], |_, _| s.section());
    lock_table => s.table.with_all([0, grid::thread_index()], || s.section());
    guard => wave::solo(|solo| {
        let _guard = s.mutexes[0].lock(solo);
        s.section();
    });
    combine => s.combined(|dies| s.mutexes[0].combine(dies, apply));
    combine_mixed => s.combined(|dies| mixed(s).combine(dies, apply));
    combine_workgroup => s.workgroup_meets(round, || {
        s.combined(|dies| unsafe { s.mutexes[0].combine_workgroup(dies, apply) });
    });
    with_workgroup => s.workgroup_meets(round, || {
        unsafe { s.mutexes[0].with_workgroup(|_| panic_if(s.dies_at(Inside))) };
        let is_culprits = s.culprit / workgroup::size() == workgroup::index();
        s.leak_if(is_culprits && s.point == Inside as u32);
    });
    write => s.rwlock.write(|_| s.section());
    read => {
        s.rwlock.read(|_| {
            if s.dies_at(Inside) {
                s.occupied.store(1, Relaxed);
                panic_if(true);
            }
        });
        s.rwlock.write(|_| s.leak_if(s.occupied.load(Relaxed) != 0));
    };
    semaphore_with => s.semaphore.with(|| s.section());
    acquire_then => s.semaphore.acquire_then(|| {
        s.section();
        s.semaphore.release(1);
    });
    condvar_condition => s.condvar.wait_then(&s.mutexes[0], |_| { s.section(); true }, |_| ());
    condvar_then => s.condvar.wait_then(&s.mutexes[0], |_| true, |_| s.section());
    once_lock => {
        // Whoever is chosen is the culprit.
        let dies = s.point == Inside as u32;
        let value = s.cell.get_or_init(|| { panic_if(dies); 1 });
        s.leak_if(dies || *value != 1);
    };
    latch => s.grid_meets(1, || s.latch.arrive_and_wait());
    barrier => s.grid_meets(round, || s.barrier.arrive_and_wait());
    grid_barrier => s.grid_meets(round, || grid_barrier.wait());
    grid_barrier_timeout => s.grid_meets(round, || s.leak_if(grid_barrier.wait_timeout(PATIENT).is_err()));
    workgroup_barrier => s.workgroup_meets(round, workgroup::barrier);
    syncthreads => s.workgroup_meets(round, || ShareStrategy::Grid.syncthreads());
    // Only a panic leaves this branch, which has loops in it.
    certain_panic => {
        if s.dies_at(Inside) {
            s.mutexes[0].with(|_| panic_if(true));
        }
        s.grid_meets(round, || s.barrier.arrive_and_wait());
    };
    // The optimiser sees that this one never comes back, and copies the panic into each of the lock's paths.
    after_unlock => {
        if s.dies_at(Inside) {
            s.lock_and_panic();
        }
        s.grid_meets(round, || s.barrier.arrive_and_wait());
    };
    // Two branches lead to those loops.
    either_test => {
        if s.dies_at(Inside) || s.occupied.load(Relaxed) != 0 {
            s.lock_and_panic();
        }
        s.workgroup_meets(round, workgroup::barrier);
    };
    // One of the two is in a loop of its own.
    search => {
        let is_bad = |count: &Atomic<u32>| count.load(Relaxed) != 0 || s.dies_at(Inside);
        if s.occupied.load(Relaxed) != 0 || s.arrived_in.iter().take(s.rounds as usize).any(is_bad) {
            s.lock_and_panic();
        }
        s.grid_meets(round, || s.barrier.arrive_and_wait());
    };
    // Neither side of the branch returns.
    before_endless_loop => {
        if s.dies_at(Inside) {
            s.lock_and_panic();
        }
        s.meet_for_ever();
    };
    // Lanes leave the first loop one by one, and must all enter the second together.
    endless_second_loop => {
        while !s.occupied.fetch_add(1, Relaxed).is_multiple_of(4) {}
        s.meet_for_ever();
    };
}
