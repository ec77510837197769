//! The primitives on CPU threads, as a host uses them when it shares one with a kernel.

#![cfg(not(loom))]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use wavelock::scope::System;
use wavelock::{
    Condvar, Latch, LockTable, Mutex, Once, OnceLock, RwLock, SameLock, Semaphore, TimedOut,
};

const THREADS: usize = 4;
const ROUNDS: usize = 50;

/// Calls `f(thread, round)` for each round, in each thread.
fn contend(f: impl Fn(usize, usize) + Sync) {
    let f = &f;
    thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || (0..ROUNDS).for_each(|round| f(thread, round)));
        }
    });
}

/// Gives another thread the chance to get between the load and the store.
fn add_slowly(count: &mut usize) {
    let old = *count;
    thread::yield_now();
    *count = old + 1;
}

fn panics<T>(f: impl FnOnce() -> T) {
    assert!(catch_unwind(AssertUnwindSafe(f)).is_err());
}

#[test]
fn threads_take_three_locks_in_any_order() {
    let counts: [Mutex<usize>; 3] = Default::default();
    contend(|thread, round| {
        let mut order = counts.each_ref();
        order.swap(thread % 3, round % 3);
        Mutex::with_all(order, |counts| counts.map(add_slowly)).unwrap();
    });
    assert_eq!(counts.map(Mutex::into_inner), [THREADS * ROUNDS; 3]);
}

#[test]
fn more_locks_than_are_unrolled_are_all_held() {
    let locks: [Mutex<u32>; 11] = Default::default();
    let held = || {
        locks
            .iter()
            .filter(|lock| lock.try_with(|_| ()).is_none())
            .count()
    };
    let mut order = locks.each_ref();
    order.reverse();
    assert_eq!(Mutex::with_all(order, |_| held()), Ok(11));
    assert_eq!(held(), 0);
    order[10] = order[0];
    assert_eq!(Mutex::with_all(order, |_| held()), Err(SameLock));
}

#[test]
fn a_repeated_lock_is_refused_wherever_it_stands() {
    let [a, b] = [0, 0].map(Mutex::<u32>::new);
    for locks in [[&a, &a, &b], [&a, &b, &a], [&b, &a, &a]] {
        assert_eq!(Mutex::with_all(locks, |_| ()), Err(SameLock));
        let timed = Mutex::with_all_timeout(locks, Duration::ZERO, |_| ());
        assert_eq!(timed, Err(SameLock));
    }
    let timed = Mutex::with_all_timeout([&b, &a], Duration::ZERO, |_| ());
    assert_eq!(timed, Ok(Ok(())));
}

#[test]
fn writers_lose_nothing_among_readers() {
    let lock: RwLock<[usize; 2], System> = RwLock::default();
    contend(|_, _| {
        lock.write(|counts| counts.each_mut().map(add_slowly));
        lock.read(|[a, b]| assert_eq!(a, b));
    });
    assert_eq!(lock.into_inner(), [THREADS * ROUNDS; 2]);
}

#[test]
fn threads_take_turns_by_a_condition() {
    let (turn, changed): (Mutex<usize>, Condvar) = Default::default();
    contend(|thread, round| {
        changed.wait_then(&turn, |turn| *turn == round * THREADS + thread, add_slowly);
        changed.notify_all();
    });
    assert_eq!(turn.into_inner(), THREADS * ROUNDS);
}

#[test]
fn a_table_spreads_strided_keys_over_its_locks() {
    let table: LockTable<64> = LockTable::new();
    for stride in [1_usize, 8, 256, 4096] {
        let mut locks: Vec<*const _> = (0..1024).map(|i| table.get(i * stride) as _).collect();
        locks.sort_unstable();
        let busiest = locks.chunk_by(PartialEq::eq).map(<[_]>::len).max();
        assert!(busiest <= Some(32), "{busiest:?} at stride {stride}");
    }
}

#[test]
fn a_timeout_does_not_fire_early() {
    let (timeout, start) = (Duration::from_millis(5), Instant::now());
    assert_eq!(Latch::<System>::new(1).wait_timeout(timeout), Err(TimedOut));
    assert!(start.elapsed() >= timeout);
}

#[test]
fn a_panicking_closure_releases_what_it_holds() {
    let [a, b] = [0, 0].map(Mutex::<u32>::new);
    panics(|| a.with_both(&b, |_, _| panic!()));
    panics(|| Condvar::<System>::new().wait_then(&a, |_| true, |_| panic!()));
    assert!(a.try_with(|_| b.try_with(|_| ())).flatten().is_some());

    let lock: RwLock<u32> = RwLock::new(0);
    panics(|| lock.read(|_| panic!()));
    panics(|| lock.write(|_| panic!()));
    assert!(lock.try_write(|_| ()).is_some());

    let semaphore: Semaphore = Semaphore::new(1);
    panics(|| semaphore.with(|| panic!()));
    panics(|| semaphore.try_with(|| panic!()));
    assert!(semaphore.try_acquire() && !semaphore.try_acquire());
}

#[test]
fn a_panicking_initialiser_leaves_the_job_to_the_next() {
    let once: Once = Once::new();
    panics(|| once.call_once(|| panic!()));
    assert!(!once.is_completed());
    once.call_once(|| ());
    assert!(once.is_completed());
}

#[test]
fn values_and_unused_closures_are_dropped_once() {
    let token = Rc::new(());
    let [kept, moved]: [OnceLock<Rc<()>>; 2] = Default::default();
    assert!(kept.set(token.clone()).is_ok() && kept.set(token.clone()).is_err());
    moved.get_or_init(|| token.clone());
    assert_eq!(Rc::strong_count(&token), 3);
    drop((kept, moved.into_inner()));

    let (mutex, changed): (Mutex<u32>, Condvar) = Default::default();
    let [first, second] = [token.clone(), token.clone()];
    let timed_out = changed.wait_then_timeout(&mutex, |_| false, Duration::ZERO, |_| first);
    assert_eq!(timed_out, Err(TimedOut));
    let timed_out = mutex.with(|_| mutex.with_timeout(Duration::ZERO, |_| second));
    assert_eq!(timed_out, Err(TimedOut));
    assert_eq!(Rc::strong_count(&token), 1);
}
