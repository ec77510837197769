//! Dividing a range of indices among threads.

use core::iter::FusedIterator;

/// One thread's share of a range of indices. Neighbouring threads get neighbouring indices, so
/// their memory accesses coalesce.
///
/// ```
/// let input = [3, 1, 4];
/// let sum: u32 = wavelock::grid::stride(input.len()).map(|i| input[i]).sum();
/// assert_eq!(sum, 8); // on a CPU, one thread is the whole grid
/// ```
#[derive(Clone, Debug)]
pub struct Stride {
    next: usize,
    step: usize,
    len: usize,
}

impl Stride {
    #[inline(always)]
    pub(crate) fn new(next: usize, step: usize, len: usize) -> Self {
        Self { next, step, len }
    }
}

impl Iterator for Stride {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let index = self.next;
        (index < self.len).then(|| {
            self.next = index.saturating_add(self.step);
            index
        })
    }
}

impl FusedIterator for Stride {}
