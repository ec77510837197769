//! Model checks: loom runs each of these in every order that its threads and their atomics allow.
//!
//! Run them with `RUSTFLAGS="--cfg loom" cargo test -p wavelock --test loom`. Each thread is a
//! wave of one lane, so these check the algorithms and their orderings; the contention suite checks
//! what the lanes of a wave do together. Timeouts are zero, the only length that is repeatable.

#![cfg(loom)]

#[path = "../common/mod.rs"]
mod common;
mod events;
mod maps;
mod queues;

use std::{mem, sync::Arc, time::Duration};

use loom::cell::UnsafeCell;
use wavelock::atomic::{Atomic, Ordering};
use wavelock::raw::{ArrayQueueLock, PseudoLock, RawLock, SpinLock, TicketLock};
use wavelock::scope::Agent;
use wavelock::{
    Barrier, BinarySemaphore, Condvar, Latch, LockTable, Mutex, Once, RwLock, Semaphore, TimedOut,
    wave,
};

const AT_ONCE: Duration = Duration::ZERO;

/// A plain counter: loom fails the model if two accesses race.
#[derive(Default)]
struct Count(UnsafeCell<u32>);

impl Count {
    fn add(&self) {
        // SAFETY: loom panics before it lets an access race.
        self.0.with_mut(|count| unsafe { *count += 1 });
    }

    fn get(&self) -> u32 {
        // SAFETY: as above.
        self.0.with(|count| unsafe { *count })
    }
}

/// Starts from zeroed primitives, runs `before`, then the `threads` side by side, then `after`.
fn check<T: Default + 'static, const N: usize>(
    before: fn(&T),
    threads: [fn(&T); N],
    after: fn(&T),
) {
    check_within(if N > 2 { 2 } else { 4 }, before, threads, after);
}

/// Like [`check`], for threads that are too long for so many preemptions.
fn check_briefly<T: Default + 'static>(before: fn(&T), threads: [fn(&T); 2], after: fn(&T)) {
    check_within(2, before, threads, after);
}

fn check_within<T: Default + 'static, const N: usize>(
    preemptions: usize,
    before: fn(&T),
    threads: [fn(&T); N],
    after: fn(&T),
) {
    wavelock::model(preemptions, move || {
        let shared = Arc::new(T::default());
        before(&shared);
        let spawned = threads.map(|thread| {
            let shared = Arc::clone(&shared);
            loom::thread::spawn(move || thread(&shared))
        });
        for thread in spawned {
            thread.join().unwrap();
        }
        after(&shared);
    });
}

fn nothing<T>(_: &T) {}

fn excludes<R: RawLock + 'static>() {
    let add = |mutex: &Mutex<Count, R>| mutex.with(|count| count.add());
    let guard = |mutex: &Mutex<Count, R>| wave::solo(|solo| mutex.lock(solo).add());
    check(nothing, [add, guard], |mutex| {
        assert_eq!(mutex.try_with(|count| count.get()), Some(2));
    });

    let peek = |mutex: &Mutex<Count, R>| _ = mutex.with_timeout(AT_ONCE, |count| count.get());
    check(nothing, [add, peek], |mutex| {
        assert_eq!(mutex.try_with(|count| count.get()), Some(1));
    });
}

#[test]
fn a_ticket_lock_excludes() {
    excludes::<TicketLock>();
}

#[test]
fn an_array_queue_lock_excludes() {
    excludes::<ArrayQueueLock>();
}

#[test]
fn a_pseudo_lock_excludes() {
    excludes::<PseudoLock<Agent, 2>>();
}

#[test]
fn a_spin_lock_excludes() {
    excludes::<SpinLock>();
}

/// Whoever applies a request sees what its owner wrote before, and the owner sees what that wrote.
#[test]
fn a_holder_serves_a_posted_request() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    type Shared = (Mutex<Count>, [Count; 2]);
    static WAS_SERVED: AtomicBool = AtomicBool::new(false);

    fn request(mutex: &Mutex<Count>, own: &Count) {
        own.add();
        let request = std::ptr::from_ref(own).expose_provenance();
        let by = mutex.combine(request, |count, own| {
            count.add();
            // SAFETY: its owner is waiting for this request.
            unsafe { &*std::ptr::with_exposed_provenance::<Count>(own) }.add();
            loom::thread::current().id()
        });
        assert_eq!(own.get(), 2);
        WAS_SERVED.fetch_or(by != loom::thread::current().id(), Relaxed);
    }

    check::<Shared, 3>(
        nothing,
        [
            |(mutex, _)| mutex.with(|count| count.add()),
            |(mutex, [own, _])| request(mutex, own),
            |(mutex, [_, own])| request(mutex, own),
        ],
        |(mutex, _)| assert_eq!(mutex.try_with(|count| count.get()), Some(3)),
    );
    assert!(WAS_SERVED.load(Relaxed), "no run had a queue that long");
}

type Pair<R = TicketLock> = [Mutex<Count, R>; 2];

fn add_to_both(a: &mut Count, b: &mut Count) {
    a.add();
    b.add();
}

#[test]
fn crosswise_pairs_do_not_deadlock() {
    check::<Pair, 2>(
        nothing,
        [
            |[a, b]| a.with_both(b, add_to_both).unwrap(),
            |[a, b]| b.with_both(a, add_to_both).unwrap(),
        ],
        |[a, b]| assert_eq!(a.with_both(b, |a, b| [a.get(), b.get()]), Ok([2, 2])),
    );
}

/// A spin lock unlocks with a store, so the holder before must be passed on by the one that quits.
#[test]
fn a_pair_that_times_out_passes_on_what_it_took() {
    let add = |[a, _]: &Pair<SpinLock>| _ = a.try_with(|a| a.add());
    let quit = |[a, b]: &Pair<SpinLock>| {
        assert_eq!(
            a.with_both_timeout(b, AT_ONCE, add_to_both),
            Ok(Err(TimedOut))
        );
    };
    check(
        |[_, b]| wave::solo(|solo| mem::forget(b.lock(solo))),
        [add, quit, add],
        |[a, _]| assert!(a.try_with(|_| ()).is_some()),
    );
}

#[test]
fn keys_that_share_a_lock_take_it_once() {
    check::<(LockTable<1>, Count), 2>(
        nothing,
        [
            |(table, count)| table.with_all([1, 2], || count.add()),
            |(table, count)| table.with(2, || count.add()),
        ],
        |(_, count)| assert_eq!(count.get(), 2),
    );
}

fn read(lock: &RwLock<Count>) {
    lock.read(Count::get);
}

fn write(lock: &RwLock<Count>) {
    lock.write(|count| count.add());
}

fn written<const TIMES: u32>(lock: &RwLock<Count>) {
    assert_eq!(lock.try_write(|count| count.get()), Some(TIMES));
}

#[test]
fn readers_and_writers_exclude_each_other() {
    let both = |lock: &RwLock<Count>| [read, write, read].iter().for_each(|call| call(lock));
    check(nothing, [both, both], written::<2>);
}

#[test]
fn a_reader_that_gives_up_leaves_no_trace() {
    let twice = |lock: &RwLock<Count>| (0..2).for_each(|_| write(lock));
    let timed = |lock: &RwLock<Count>| _ = lock.read_timeout(AT_ONCE, Count::get);
    let tried = |lock: &RwLock<Count>| _ = lock.try_read(Count::get);
    check(nothing, [twice, timed], written::<2>);
    check(nothing, [twice, tried], written::<2>);
}

#[test]
fn a_writer_that_gives_up_leaves_no_trace() {
    let both = |lock: &RwLock<Count>| [write, read, write].iter().for_each(|call| call(lock));
    let tried = |lock: &RwLock<Count>| _ = lock.try_write(|count| count.0.with_mut(|_| ()));
    check(nothing, [both, tried], written::<2>);
}

#[test]
fn one_permit_excludes() {
    type Guarded = (BinarySemaphore, Count);
    let closure = |(permit, count): &Guarded| permit.with(|| count.add());
    let calls = |(permit, count): &Guarded| {
        permit.acquire();
        count.add();
        permit.release(1);
    };
    let timed = |(permit, count): &Guarded| _ = permit.with_timeout(AT_ONCE, || count.get());
    let free = |(permit, _): &Guarded| permit.release(1);
    let one_left = |(permit, _): &Guarded| assert!(permit.try_acquire() && !permit.try_acquire());
    check(free, [closure, calls], one_left);
    check(free, [closure, timed], one_left);
    check(free, [timed, timed, closure], one_left);
}

#[test]
fn a_binary_semaphore_keeps_one_of_two_releases() {
    let release = |permit: &BinarySemaphore| permit.release(1);
    check(nothing, [release, release], |permit| {
        assert!(permit.try_acquire() && !permit.try_acquire());
    });
}

#[test]
fn a_release_publishes_to_its_acquirer() {
    check::<(Semaphore, Count), 2>(
        nothing,
        [
            |(ready, count)| {
                count.add();
                ready.release(1);
            },
            |(ready, count)| assert_eq!(ready.acquire_then(|| count.get()), 1),
        ],
        |(ready, _)| assert!(!ready.try_acquire()),
    );
}

#[test]
fn a_latch_publishes_every_count() {
    fn meet<const ME: usize>((latch, counts): &(Latch, [Count; 2])) {
        counts[ME].add();
        latch.arrive_and_wait();
        assert_eq!(counts[1 - ME].get(), 1);
    }
    check(|(latch, _)| latch.reset(2), [meet::<0>, meet::<1>], nothing);
}

#[test]
fn a_barrier_separates_its_rounds() {
    fn meet<const ME: usize>((barrier, counts): &(Barrier, [Count; 2])) {
        counts[ME].add();
        barrier.arrive_and_wait();
        assert_eq!(counts[1 - ME].get(), 1);
        barrier.arrive_and_wait();
        counts[ME].add();
    }
    let for_two = |(barrier, _): &(Barrier, _)| barrier.reset(2);
    check(for_two, [meet::<0>, meet::<1>], nothing);
}

#[test]
fn a_barrier_outlives_a_thread_that_drops_out() {
    type Shared = (Barrier, Count);
    let leave = |(barrier, count): &Shared| {
        count.add();
        barrier.arrive_and_drop();
    };
    let stay = |(barrier, count): &Shared| {
        (0..3).for_each(|_| barrier.arrive_and_wait());
        assert_eq!(count.get(), 1);
    };
    check(|(barrier, _)| barrier.reset(2), [leave, stay], nothing);
}

#[test]
fn a_thread_can_stand_in_for_the_one_that_closes_a_round() {
    let once = |barrier: &Barrier| drop(barrier.arrive());
    let for_both = |barrier: &Barrier| {
        barrier.arrive_and_wait();
        (0..2).for_each(|_| barrier.arrive_for(2).wait());
    };
    check(|barrier| barrier.reset(2), [once, for_both], nothing);
}

#[test]
fn a_completion_runs_between_the_arrivals_and_the_waits() {
    fn meet<const ME: usize>((barrier, counts): &(Barrier, [Count; 2])) {
        counts[ME].add();
        let add_to_all = || counts.iter().for_each(Count::add);
        barrier.with_completion(add_to_all).arrive_and_wait();
        assert_eq!(counts[1 - ME].get(), 2);
    }
    check(
        |(barrier, _)| barrier.reset(2),
        [meet::<0>, meet::<1>],
        nothing,
    );
}

type Signal = (Mutex<bool>, Condvar);

fn signal((ready, changed): &Signal) {
    ready.with(|ready| *ready = true);
    changed.notify_one();
}

#[test]
fn no_wake_up_is_lost() {
    let closure = |(ready, changed): &Signal| changed.wait_then(ready, |ready| *ready, |_| ());
    let guard = |(ready, changed): &Signal| {
        wave::solo(|solo| {
            let mut ready = ready.lock(solo);
            while !*ready {
                ready = changed.wait(ready);
            }
        });
    };
    check(nothing, [closure, signal], nothing);
    check(nothing, [guard, signal], nothing);
}

#[test]
fn no_wake_up_is_lost_to_a_waiter_that_timed_out() {
    let wait = |(ready, changed): &Signal| changed.wait_then(ready, |ready| *ready, |_| ());
    let quit_and_signal = |both @ (ready, changed): &Signal| {
        wave::solo(|solo| assert!(changed.wait_timeout(ready.lock(solo), AT_ONCE).1.is_err()));
        signal(both);
    };
    check(nothing, [wait, quit_and_signal], nothing);
}

#[test]
fn waiting_on_an_atomic_acquires() {
    check::<(Atomic<u32>, Count), 2>(
        nothing,
        [
            |(flag, count)| {
                count.add();
                flag.store(7, Ordering::Release);
            },
            |(flag, count)| assert_eq!((flag.wait(0, Ordering::Acquire), count.get()), (7, 1)),
        ],
        nothing,
    );
}

#[test]
fn one_closure_runs_and_everyone_sees_it() {
    let call = |(once, count): &(Once, Count)| {
        once.call_once(|| count.add());
        assert_eq!(count.get(), 1);
    };
    check(nothing, [call, call], nothing);
}
