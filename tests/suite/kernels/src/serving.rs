//! Holders that serve the requests of other workgroups.
//!
//! In most of these kernels, the first workgroup holds the lock until the others have all queued.

use wavelock::atomic::Ordering::{Acquire, Relaxed, Release};
use wavelock::atomic::{Atomic, fence};
use wavelock::grid::{self, StrideMut};
use wavelock::raw::TicketLock;
use wavelock::{DeviceData, Mutex, kernel, stop_requested, wave, workgroup};

use crate::{Plain, report};

/// A hash over the requests so far. No two requests commute.
#[derive(Clone, Copy, Debug, Default, DeviceData, PartialEq, Eq)]
#[repr(C)]
pub struct Log {
    len: u32,
    hash: u32,
}

/// What a request found.
#[derive(Clone, Copy, Debug, Default, DeviceData, PartialEq, Eq)]
#[repr(C)]
pub struct Entry {
    /// The log before it.
    pub found: Log,
    /// The thread that applied it.
    pub by: u32,
}

/// A request on which [`Log::append`] panics.
pub const POISON: u32 = u32::MAX;
/// The line of that panic.
pub const LINE: u32 = line!() + 11;

impl Log {
    /// How many requests it has had.
    pub fn place(&self) -> u32 {
        self.len
    }

    /// Adds `request`.
    #[inline(always)]
    pub fn append(&mut self, request: u32) -> Entry {
        assert!(request != POISON);
        let (found, by) = (*self, grid::thread_index() as u32);
        self.hash = (self.hash.rotate_left(5) ^ request).wrapping_mul(0x9e37_79b9);
        self.len += 1;
        Entry { found, by }
    }
}

/// A log, and how the first workgroup directs the others.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Desk {
    /// What the threads append to.
    pub log: Mutex<Log>,
    /// How many times the first workgroup has taken the lock.
    opened: Atomic<u32>,
    finished: Atomic<u32>,
}

impl Desk {
    /// A desk whose lock hands out `ticket` next.
    pub fn new(ticket: u32) -> Self {
        // SAFETY: any bytes will do for each field. The lock is the first, as two equal halves.
        unsafe { core::mem::transmute([ticket, ticket, 0, 0, 0, 0]) }
    }

    /// A desk whose lock is held by nobody who will let go, and hands out ticket 1 next.
    pub fn stuck() -> Self {
        let desk = Self::new(0);
        desk.word().store(1 << 32, Relaxed);
        desk
    }

    /// The lock's two tickets.
    #[inline(always)]
    fn word(&self) -> &Atomic<u64> {
        // SAFETY: a mutex starts with its lock, which is this atomic.
        unsafe { &*core::ptr::from_ref(&self.log).cast() }
    }

    /// Takes the lock, writes the log, and lets go when `waiters` have had time to post.
    #[inline(always)]
    fn hold_for(&self, solo: &wave::Solo, waiters: u32) {
        let mut guard = self.log.lock(solo);
        // SAFETY: it writes what it has read.
        unsafe { (&raw mut *guard).write_volatile(*guard) };
        self.opened.fetch_add(1, Relaxed);
        until(|| self.queued() > waiters);
        (0..20).for_each(|_| wave::sleep(10_000));
    }

    #[inline(always)]
    fn queued(&self) -> u32 {
        let word = self.word().load(Relaxed);
        ((word >> 32) as u32).wrapping_sub(word as u32)
    }
}

/// Waits without acquiring, so that only `combine` orders anything.
#[inline(always)]
fn until(condition: impl Fn() -> bool) {
    while !condition() && !stop_requested() {
        wave::sleep(2_000);
    }
}

/// The odd workgroups queue and are served, and then the even ones, on the same tickets and so in
/// the same slots.
#[kernel]
pub fn queue_twice(desk: &Desk, requests: &[u32], entries: StrideMut<'_, Entry>) {
    let (group, size) = (workgroup::index() as u32, workgroup::size() as u32);
    if group != 0 {
        until(|| desk.opened.load(Relaxed) >= 2 - group % 2);
        let request = requests[grid::thread_index()];
        report(entries, desk.log.combine(request, Log::append));
        desk.finished.fetch_add(1, Relaxed);
        return;
    }
    workgroup::leader(|solo| {
        let (start, mut expected) = (desk.word().load(Relaxed), 0);
        for round in 0..2 {
            let waiters = (grid::workgroups() as u32 - round) / 2 * size;
            desk.hold_for(solo, waiters);
            expected += waiters;
            until(|| desk.finished.load(Relaxed) == expected);
            if !stop_requested() {
                desk.word().swap(start, Relaxed);
            }
        }
    });
}

/// Workgroups of one thread queue in the order of their numbers, each in the way that it chooses:
/// with a guard, through `with`, or with one of three functions, of which one has the widest
/// messages.
#[kernel]
pub fn queue_in_order(desk: &Desk, ways: &[u32], entries: StrideMut<'_, Entry>) {
    let me = grid::thread_index() as u32;
    if me == 0 {
        wave::leader(|solo| desk.hold_for(solo, grid::size() as u32 - 1));
        return;
    }
    until(|| desk.queued() == me);
    let entry = match ways[me as usize] {
        0 => wave::solo(|solo| desk.log.lock(solo).append(me)),
        1 => desk.log.with(|log| log.append(me)),
        2 => desk.log.combine(me, Log::append),
        3 => desk.log.combine(!me, |log, not_me| log.append(!not_me)),
        _ => {
            let parts = [1, 2, 3, u64::from(me) << 32];
            let (entry, echo) = desk.log.combine(parts, |log, [a, b, c, d]| {
                (log.append(((a + b + c + d - 6) >> 32) as u32), [a, d])
            });
            assert!(echo[0] == 1 && echo[1] == parts[3]);
            entry
        }
    };
    report(entries, entry);
}

/// Each thread appends to three logs of its choice, one after another.
#[kernel]
pub fn append_to_three(logs: &[Mutex<Log>], keys: &[[u32; 3]], entries: &[[Plain<Entry>; 3]]) {
    let me = grid::thread_index();
    for (&key, entry) in keys[me].iter().zip(&entries[me]) {
        let found = logs[key as usize].combine(me as u32, Log::append);
        // SAFETY: each thread has entries of its own.
        unsafe { entry.get().write(found) };
    }
}

/// Each workgroup has a log in LDS, at the same address as the others', with a lock of agent scope.
#[kernel]
pub fn append_in_lds(entries: StrideMut<'_, Entry>, #[lds] log: &Mutex<Log, TicketLock>) {
    report(
        entries,
        log.combine(grid::thread_index() as u32, Log::append),
    );
}

/// Combining written out by hand: the first workgroup adds up what the others post. It is `broken`
/// if they post without a release.
#[kernel]
pub fn combine_by_hand(
    requests: &[Plain<u64>],
    tags: &[Atomic<u32>],
    total: &Plain<u64>,
    broken: bool,
) {
    workgroup::leader(|_| {
        let me = workgroup::index();
        if me != 0 {
            // SAFETY: the slot is this workgroup's until it is tagged.
            unsafe { requests[me].get().write(1) };
            if !broken {
                fence::<wavelock::scope::Agent>(Release);
            }
            return tags[me].store(1, Relaxed);
        }
        for slot in 1..grid::workgroups() {
            until(|| tags[slot].load(Acquire) == 1);
            // SAFETY: the slot has been tagged, and only this thread uses the total.
            unsafe { total.add(requests[slot].get().read()) };
        }
    });
}
