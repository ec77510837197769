//! The work that every contender does. The host replays it to check them, and `peers/work.h` is
//! the same in C++.

/// One in this many operations of a read-mostly workload writes.
const WRITE_ONE_IN: u32 = 128;

/// The permits of the counting semaphore.
pub const PERMITS: u32 = 64;

/// Scatters the operations' ids, as a hash table would.
#[inline(always)]
pub fn hash(id: u32) -> u32 {
    let x = (id ^ (id >> 16)).wrapping_mul(0x7feb_352d);
    let x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

/// Which of `cells`, a power of two, operation `id` uses.
#[inline(always)]
pub fn pick(id: u32, cells: usize) -> usize {
    hash(id) as usize & (cells - 1)
}

/// Two different cells for a transfer, in no particular order.
#[inline(always)]
pub fn pick_two(id: u32, cells: usize) -> (usize, usize) {
    let from = pick(id, cells);
    (from, from ^ pick(!id, cells).max(1))
}

/// Whether operation `id` of a read-mostly workload writes.
#[inline(always)]
pub fn writes(id: u32) -> bool {
    hash(!id).is_multiple_of(WRITE_ONE_IN)
}

/// The critical section. It returns the first word as it found it.
///
/// The first word depends on the order of all sections so far, so no compiler can fold two of
/// them into one. Each other word moves by a multiple of what the first does.
#[inline(always)]
pub fn section<const WORDS: usize>(value: &mut [u64; WORDS], id: u32) -> u64 {
    let before = value[0];
    value[0] = before.rotate_left(7) ^ u64::from(id + 1);
    let step = value[0].wrapping_sub(before);
    for (word, factor) in value[1..].iter_mut().zip(2..) {
        *word = word.wrapping_add(step.wrapping_mul(factor));
    }
    before
}

/// A reader's section: 1 if the value is one that whole [`section`]s leave, and otherwise 0.
#[inline(always)]
pub fn audit<const WORDS: usize>(value: &[u64; WORDS]) -> u64 {
    let torn = value
        .iter()
        .zip(1..)
        .map(|(&word, factor)| word ^ value[0].wrapping_mul(factor));
    (torn.fold(0, |a, b| a | b) == 0).into()
}
