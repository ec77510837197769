//! Giving a value cache lines of its own.

use core::ops::{Deref, DerefMut};

use crate::DeviceData;

/// A value that shares its cache line with nothing else.
///
/// A GPU applies the updates to one line one after another, whichever words of it they are for: on
/// an MI300X, by a published figure, at about 28 ns each. So pad a few locks or counters that are
/// all in demand at once. Do not pad thousands, of which few are: that only takes more of the cache.
/// A [`Mutex`](crate::Mutex) goes inside whole, so that its value stays beside its lock.
///
/// ```
/// use wavelock::{CachePadded, Mutex, workgroup};
///
/// static SHARDS: [CachePadded<Mutex<u64>>; 8] = [const { CachePadded::new(Mutex::new(0)) }; 8];
///
/// SHARDS[workgroup::index() % 8].with(|count| *count += 1);
/// assert_eq!(size_of_val(&SHARDS), 8 * 128);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
// The longest line of a supported GPU: CDNA 2 and later, RDNA and NVIDIA all have 128 bytes in L2.
#[repr(C, align(128))]
pub struct CachePadded<T>(T);

// SAFETY: it is a `T` and padding.
unsafe impl<T: DeviceData> DeviceData for CachePadded<T> {
    const SYSTEM_SCOPE: bool = T::SYSTEM_SCOPE;
    const NEEDS_RESIDENT_GRID: bool = T::NEEDS_RESIDENT_GRID;
    crate::data::fingerprint!("CachePadded", T);
    const HAS_INVALID_BYTES: bool = T::HAS_INVALID_BYTES;

    unsafe fn bytes_are_valid(padded: *const Self) -> bool {
        // SAFETY: the value comes first.
        unsafe { T::bytes_are_valid(padded.cast()) }
    }
}

impl<T> CachePadded<T> {
    /// Pads `value`.
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    /// Returns the value.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> From<T> for CachePadded<T> {
    fn from(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for CachePadded<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for CachePadded<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
