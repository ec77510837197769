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
/// them into one. The others gain parts of it, and the last keeps their sum at zero.
#[inline(always)]
pub fn section<const WORDS: usize>(value: &mut [u64; WORDS], id: u32) -> u64 {
    let before = value[0];
    let after = before.rotate_left(7) ^ u64::from(id + 1);
    value[0] = after;
    if let [_, middle @ .., last] = value.as_mut_slice() {
        let mut gained = after.wrapping_sub(before);
        for (word, place) in middle.iter_mut().zip(1..) {
            let gain = after.rotate_left(9 * place);
            *word = word.wrapping_add(gain);
            gained = gained.wrapping_add(gain);
        }
        *last = last.wrapping_sub(gained);
    }
    before
}

/// The critical section on drawn keys: a shift, an xor and a 64-bit multiply. It returns the value
/// as it found it, and depends on the order as [`section`] does.
#[inline(always)]
pub fn mix(value: &mut u64, id: u32) -> u64 {
    let before = *value;
    *value = ((before >> 7) ^ u64::from(id + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    before
}

/// A reader's section: 1 if the value is one that whole [`section`]s leave, and otherwise 0.
#[inline(always)]
pub fn audit(value: &[u64; 8]) -> u64 {
    (value
        .iter()
        .fold(0, |sum: u64, &word| sum.wrapping_add(word))
        == 0)
        .into()
}
