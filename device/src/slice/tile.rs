//! LDS that a workgroup fills together, and then reads.
//!
//! A barrier alone cannot make that safe. It counts waves, whichever call they are in, so safe code
//! could let one wave start filling while another waits at some other barrier, and then reads on.
//! So threads also count themselves at each of the tile's barriers, and check the count behind it.

use core::fmt;

use super::SharedSlice;
use crate::{
    atomic::{
        Atomic,
        Ordering::{Acquire, Release},
    },
    scope::Workgroup,
    wave, workgroup,
};

/// A slice in LDS that the threads of a workgroup fill together, and then all read.
///
/// It is a kernel's [`#[lds]`](macro@crate::kernel#lds) parameter.
///
/// ```
/// use wavelock::{Mutex, Tile, grid, kernel};
///
/// /// Counts the pairs of a query and a smaller key. The grid has a thread for each query.
/// #[kernel]
/// pub fn rank(
///     keys: &[f32],
///     queries: &[f32],
///     total: &Mutex<usize>,
///     #[lds(len = 256)] mut tile: Tile<'_, f32>,
/// ) {
///     // A thread without a query still helps to fill the tile.
///     let query = queries.get(grid::thread_index());
///     let mut smaller = 0;
///     for chunk in keys.chunks(tile.len()) {
///         let near = tile.fill(chunk.len(), |i| chunk[i]);
///         smaller += near.iter().filter(|&key| Some(key) < query).count();
///     }
///     total.with(|total| *total += smaller);
/// }
/// ```
///
/// What one fill returned cannot be used after the next:
///
/// ```compile_fail,E0499
/// fn stale(tile: &mut wavelock::Tile<'_, u32>) -> u32 {
///     let old = tile.fill(1, |_| 1);
///     tile.fill(1, |_| 2)[0] + old[0]
/// }
/// ```
pub struct Tile<'a, T> {
    elements: SharedSlice<'a, T>,
    /// How often threads have come to the tile's barriers, modulo 2³². `None` on a CPU.
    arrivals: Option<&'a Atomic<u32, Workgroup>>,
    /// The count once every thread has come as far as this one.
    expected: u32,
}

crate::__gpu_or_cpu!({} {
    impl<'a, T> Tile<'a, T> {
        /// A tile for tests on the CPU, where one thread is a whole workgroup.
        ///
        /// ```
        /// let mut memory = [0; 4];
        /// let mut tile = wavelock::Tile::new(&mut memory);
        /// assert_eq!(tile.fill(3, |i| i * i), [0, 1, 4]);
        /// ```
        pub const fn new(slice: &'a mut [T]) -> Self {
            Self { elements: SharedSlice::new(slice), arrivals: None, expected: 0 }
        }
    }
});

impl<'a, T> Tile<'a, T> {
    /// # Safety
    /// Each thread of the workgroup makes one `Tile` of these, which nothing else reaches, and the
    /// count starts at zero.
    #[inline(always)]
    pub(crate) unsafe fn from_parts(
        arrivals: &'a Atomic<u32, Workgroup>,
        elements: SharedSlice<'a, T>,
    ) -> Self {
        Self {
            elements,
            arrivals: Some(arrivals),
            expected: 0,
        }
    }

    /// The number of elements that it has room for.
    #[inline(always)]
    pub const fn len(&self) -> usize {
        self.elements.len()
    }

    /// Whether it has room for none.
    #[inline(always)]
    pub const fn is_empty(&self) -> bool {
        self.elements.is_empty()
    }

    /// Sets each of the first `len` elements to `value(index)`, and returns them.
    ///
    /// The threads divide the indices as [`workgroup::stride`] does, so they should all pass the
    /// same `len`. There is a barrier before and after.
    ///
    /// # Panics
    /// If `len` is more than the tile's, or some thread of the workgroup has returned or is at
    /// another barrier.
    ///
    /// # Progress
    /// As for [`workgroup::barrier`].
    #[inline(always)]
    #[track_caller]
    pub fn fill(&mut self, len: usize, mut value: impl FnMut(usize) -> T) -> &[T] {
        assert!(
            len <= self.len(),
            "cannot fill {len} elements of a tile of {}",
            self.len()
        );
        self.meet();
        for index in workgroup::stride(len) {
            // SAFETY: every thread has begun this fill, which ended its borrow from the last. None
            // reads until all have met again, and each has indices of its own.
            unsafe { self.elements.write(index, value(index)) };
        }
        self.meet();
        // SAFETY: every thread has finished writing, and writes again only once this one has begun
        // the next fill.
        unsafe { self.elements.slice(0..len) }
    }

    /// Returns once every thread has made as many of these calls as this one.
    #[inline(always)]
    #[track_caller]
    fn meet(&mut self) {
        let Some(arrivals) = self.arrivals else {
            return;
        };
        let lanes = wave::active();
        lanes.sync();
        if lanes.rank() == 0 {
            // Pairs with the acquire below.
            arrivals.fetch_add(lanes.count(), Release);
        }
        workgroup::barrier();
        self.expected = self.expected.wrapping_add(workgroup::size() as u32);
        // No thread is a call ahead until one has passed this check, so the first to pass has
        // counted them all.
        let surplus = arrivals.load(Acquire).wrapping_sub(self.expected);
        assert!(
            surplus.cast_signed() >= 0,
            "every thread of the workgroup must fill a tile together"
        );
    }
}

impl<T> fmt::Debug for Tile<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tile of {}", self.len())
    }
}
