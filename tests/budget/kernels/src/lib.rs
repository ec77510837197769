//! One piece of work, with and without a lock.

#![no_std]

use wavelock::{GridBarrier, Mutex, atomic::Atomic, kernel, workgroup};

#[inline(always)]
fn work(value: &mut u64) {
    *value = value.rotate_left(7) ^ u64::from(workgroup::thread_id()[0]);
}

/// Which of 64 objects a thread uses. With a `mask` of zero they all use the first, but the
/// compiler cannot know that.
#[inline(always)]
fn pick(mask: u32) -> usize {
    ((workgroup::thread_id()[0] & mask) % 64) as usize
}

/// Every lane takes a lock that the compiler knows to be the same for all.
#[kernel]
pub fn one_lock(mutex: &Mutex<u64>) {
    mutex.with(work);
}

/// [`one_lock`] without the lock.
///
/// # Safety
/// It races, so it is only to be looked at.
#[kernel]
pub unsafe fn one_lock_bare(value: &Atomic<u64>) {
    // SAFETY: it is never launched.
    work(unsafe { &mut *value.as_ptr() });
}

/// Each lane computes which lock to take.
#[kernel]
pub fn chosen_lock(mutexes: &[Mutex<u64>; 64], mask: u32) {
    mutexes[pick(mask)].with(work);
}

/// [`chosen_lock`] without the lock.
///
/// # Safety
/// It races, so it is only to be looked at.
#[kernel]
pub unsafe fn chosen_lock_bare(values: &[Atomic<u64>; 64], mask: u32) {
    // SAFETY: it is never launched.
    work(unsafe { &mut *values[pick(mask)].as_ptr() });
}

/// One bounds check in front of the lock.
#[kernel]
pub fn indexed(totals: &[Mutex<u64>], which: u32) {
    totals[which as usize].with(|total| *total += 1);
}

/// The other everyday ways to panic, with and without a message, some of them in a loop.
#[kernel]
pub fn checked(total: &Mutex<u32>, words: &[u32], start: usize, end: usize) {
    let first: &[u32; 2] = words[start..end].try_into().expect("two words");
    for pair in words.chunks(end) {
        let sum = pair[0].checked_add(first[1]).unwrap();
        assert_eq!(sum % first[0], 0, "{sum} is no multiple, at {start}");
        total.with(|total| *total = u32::try_from(*total as usize / start).unwrap());
    }
}

/// A neighbour that prints, for which no other kernel may pay.
#[kernel]
pub fn chatty(number: u32) {
    wavelock::println!("{number}");
}

/// Slices, a struct and an array in one parameter.
#[derive(wavelock::Param)]
pub struct Rows<'a> {
    rows: wavelock::SharedSlice<'a, [u32; 16]>,
    weights: [u32; 16],
}

/// Reads one row of 16 words for each element of a tile.
#[kernel]
pub fn tiled(
    input: Rows<'_>,
    total: &Atomic<u32>,
    #[lds(len = 1024)] mut tile: wavelock::Tile<'_, u32>,
) {
    let near = tile.fill(1024, |i| {
        // SAFETY: nobody writes the rows.
        let row = unsafe { input.rows.read(i) };
        row.iter()
            .zip(input.weights)
            .map(|(word, weight)| word * weight)
            .sum()
    });
    total.store(
        near[1023 - wavelock::workgroup::thread_index()],
        wavelock::atomic::Ordering::Relaxed,
    );
}

/// The grid meets `phases` times.
#[kernel]
pub fn meet(barrier: &GridBarrier, phases: u32) {
    (0..phases).for_each(|_| barrier.wait());
}
