//! Loops that only a request to stop should end. Each gives up after a few seconds, so that a
//! failure does not cost a GPU.

use core::{mem, time::Duration};

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::{
    Barrier, Condvar, DeviceData, GridBarrier, Latch, Mutex, OnceLock, RwLock, Semaphore, TimedOut,
    clock_ns, kernel, stop_requested, wave, workgroup,
};

const GIVE_UP_AFTER: Duration = Duration::from_secs(5);

/// Things to wait for that never happen.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Stuck {
    micros: u32,
    held: [Mutex<u32>; 2],
    free: Mutex<u32>,
    rwlock: RwLock<u32>,
    semaphore: Semaphore,
    condvar: Condvar,
    latch: Latch,
    cell: OnceLock<u32>,
    flag: Atomic<u32>,
    barrier: Barrier,
    grid_barrier: GridBarrier,
}

impl Stuck {
    /// Each timed call waits for `micros`.
    pub fn new(micros: u32) -> Self {
        let stuck = Self {
            micros,
            held: Default::default(),
            free: Mutex::new(0),
            rwlock: RwLock::new(0),
            semaphore: Semaphore::new(0),
            condvar: Condvar::new(),
            latch: Latch::new(1),
            cell: OnceLock::new(),
            flag: Atomic::new(0),
            barrier: Barrier::new(1 << 23),
            grid_barrier: Default::default(),
        };
        wave::solo(|solo| mem::forget(stuck.held.each_ref().map(|mutex| mutex.lock(solo))));
        stuck
    }
}

#[inline(always)]
fn for_a_while(mut goes_on: impl FnMut() -> bool) {
    let end = clock_ns() + GIVE_UP_AFTER.as_secs() * 1_000_000_000;
    while goes_on() && clock_ns() < end {}
}

macro_rules! kernels {
    (|$stuck:ident, $timeout:ident| $($name:ident => $body:expr;)*) => {$(
        #[doc = concat!("`", stringify!($body), "`")]
        #[kernel(name = concat!("stop_", stringify!($name)))]
        #[allow(unused_variables, clippy::let_unit_value)]
        pub fn $name($stuck: &Stuck) {
            let $timeout = Duration::from_micros($stuck.micros.into());
            let _ = $body;
        }
    )*};
}

kernels! {
    |s, timeout|
    with_timeout => for_a_while(|| s.held[0].with_timeout(timeout, |_| ()).is_err());
    lock_timeout => wave::leader(|solo| for_a_while(|| s.held[0].lock_timeout(solo, timeout).is_err()));
    with_both_timeout => for_a_while(|| s.held[0].with_both_timeout(&s.held[1], timeout, |_, _| ()) == Ok(Err(TimedOut)));
    read_timeout => s.rwlock.try_write(|_| for_a_while(|| s.rwlock.read_timeout(timeout, |_| ()).is_err()));
    acquire_timeout => for_a_while(|| s.semaphore.acquire_timeout(timeout).is_err());
    semaphore_with_timeout => for_a_while(|| s.semaphore.with_timeout(timeout, || ()).is_err());
    wait_then_timeout => for_a_while(|| s.condvar.wait_then_timeout(&s.free, |_| false, timeout, |_| ()).is_err());
    condvar_timeout => wave::leader(|solo| for_a_while(|| s.condvar.wait_timeout(s.free.lock(solo), timeout).1.is_err()));
    latch_timeout => for_a_while(|| s.latch.wait_timeout(timeout).is_err());
    once_timeout => for_a_while(|| s.cell.wait_timeout(timeout).is_err());
    atomic_timeout => for_a_while(|| s.flag.wait_timeout(0, Relaxed, timeout).is_err());
    barrier_timeout => {
        let arrival = s.barrier.arrive();
        for_a_while(|| arrival.wait_timeout(timeout).is_err());
    };
    grid_barrier_timeout => if workgroup::index() > 0 {
        // Timeouts end the loop in all threads at once, where the clock would not.
        let _ = (0..1 << 20).all(|_| s.grid_barrier.wait_timeout(timeout).is_err());
    };
    own_loop => for_a_while(|| !stop_requested());
    // Each wait ends at once, for a notification that changes nothing.
    notified_in_vain => if wave::is_leader() {
        let condition = |_: &u32| {
            s.condvar.notify_all();
            false
        };
        let _ = s.condvar.wait_then_timeout(&s.free, condition, GIVE_UP_AFTER, |_| ());
    };
    // The other waves only ever wait at the barrier.
    behind_a_leader => for _ in 0..1 << 20 {
        workgroup::leader(|_| s.latch.wait_timeout(timeout));
        workgroup::barrier();
    };
}
