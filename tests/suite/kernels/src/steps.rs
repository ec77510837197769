//! The ways to lock other than `with`: trying, guards, and a raw lock's steps.

use wavelock::atomic::Ordering::{Acquire, Relaxed, Release};
use wavelock::atomic::{Atomic, fence};
use wavelock::raw::{ArrayQueueLock, Poll, RawLock};
use wavelock::{DeviceData, Mutex, MutexGuard, kernel, scope::Agent, wave};

use crate::Plain;

/// Nanoseconds between the polls of a loop that is written out here.
const PAUSE: u32 = 1000;

/// A record, kept outside a lock, of the order in which waves asked for it and got it.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Queue {
    /// Held while a wave joins, so that joining and taking a number are one step.
    door: Mutex<()>,
    joined: Atomic<u64>,
    served: Plain<u64>,
    /// The waves that were served in the place in which they joined.
    pub in_order: Atomic<u64>,
}

for_each_lock! {
    /// One lane of each wave joins. The first keeps the lock until `crowd` have, so a line forms.
    pub fn stand_in_line(lock: &L, queue: &Queue, crowd: u64) {
        wave::leader(|solo| {
            let door = queue.door.lock(solo);
            let (mut claim, mut answer) = lock.join();
            let place = queue.joined.fetch_add(1, Relaxed);
            MutexGuard::unlock(door);
            while let Poll::Sleep(nanos) = answer {
                wave::sleep(nanos);
                answer = lock.poll(&mut claim);
            }
            fence::<Agent>(Acquire);
            while queue.joined.load(Relaxed) < crowd {
                wave::sleep(PAUSE);
            }
            // SAFETY: the claim holds the lock, which guards `served`, until it is released.
            unsafe {
                let on_time = queue.served.increment() == place;
                queue.in_order.fetch_add(on_time.into(), Relaxed);
                fence::<Agent>(Release);
                lock.release(claim);
            }
        });
    }

    /// Each thread tries to add 1, up to `attempts` times, and counts its success.
    pub fn try_to_add(total: &Mutex<u64, L>, attempts: u64, successes: &Atomic<u64>) {
        for _ in 0..attempts {
            if total.try_with(|total| *total += 1).is_some() {
                successes.fetch_add(1, Relaxed);
                break;
            }
            wave::sleep(PAUSE);
        }
    }

    /// One lane of each wave gets a guard by trying, and adds 1 if a second try is then refused.
    pub fn try_twice(total: &Mutex<u64, L>) {
        wave::leader(|solo| loop {
            if let Some(mut guard) = total.try_lock(solo) {
                *guard += u64::from(total.try_lock(solo).is_none());
                break;
            }
            wave::sleep(PAUSE);
        });
    }

    /// Each thread moves 1 from one counter to another, and unlocks in the order that it locked.
    pub fn hand_over_hand(from: &Mutex<u64, L>, to: &Mutex<u64, L>) {
        wave::solo(|solo| {
            let mut from = from.lock(solo);
            let mut to = to.lock(solo);
            *from -= 1;
            MutexGuard::unlock(from);
            *to += 1;
        });
    }
}

for_each_lock! {
    only ["pseudo": PseudoLock, "spin": SpinLock]

    /// One lane of each wave adds 1 between a `lock` and an `unlock`.
    pub fn lock_add_unlock(lock: &L, total: &Plain<u64>) {
        wave::leader(|solo| {
            if !lock.try_lock(solo) {
                lock.lock(solo);
            }
            // SAFETY: the lock guards the total.
            unsafe { total.increment() };
            lock.unlock();
        });
    }
}

/// One lane of each wave throws a ticket away, then takes another through each step. It adds 1 to
/// `in_order` if no later ticket has been served.
#[kernel]
pub fn walk_the_array_queue(lock: &ArrayQueueLock, last: &Plain<u64>, in_order: &Plain<u64>) {
    wave::leader(|solo| {
        drop(lock.take_ticket(solo));
        let ticket = lock.take_ticket(solo);
        let number = ticket.number();
        while !ticket.is_my_turn() {
            wave::sleep(PAUSE);
        }
        let turn = ticket.wait();
        // SAFETY: the lock guards both words.
        unsafe {
            if last.get().replace(number) < number && lock.try_lock(solo).is_none() {
                in_order.increment();
            }
        }
        turn.signal_next();
    });
}
