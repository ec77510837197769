//! Values that are too large for one atomic.

use core::{cell::UnsafeCell, fmt, marker::PhantomData, mem::MaybeUninit};

use super::{Atomic, Ordering::Relaxed};
use crate::{
    DeviceData,
    arch::{self, Chunk},
    scope::{Agent, CrossWave, Scope},
    unroll::each_index,
};

/// A value of any size that is read and written one relaxed atomic word at a time.
///
/// A load that overlaps a store is no data race, but may mix the words of two values. So this is
/// for structures that can tell afterwards, as a [`SeqLock`](crate::collections::SeqLock) does.
///
/// It has the layout of `T`, aligned to at least four bytes. A word has eight bytes if `T` is
/// aligned to that, and otherwise four.
///
/// ```
/// use wavelock::atomic::AtomicPerWord;
///
/// static POINT: AtomicPerWord<[f32; 3]> = AtomicPerWord::new([0.0; 3]);
///
/// POINT.store([1.0, 2.0, 3.0]);
/// // SAFETY: any words are three floats.
/// assert_eq!(unsafe { POINT.load().assume_init() }, [1.0, 2.0, 3.0]);
/// ```
#[repr(C)]
pub struct AtomicPerWord<T, S: Scope = Agent> {
    value: UnsafeCell<Words<T>>,
    scope: PhantomData<S>,
}

/// Rounds the size of `T` up to whole words.
#[repr(C)]
struct Words<T>(MaybeUninit<T>, [u32; 0]);

// SAFETY: every shared access is atomic, and the scopes that are `Sync` cover the whole GPU.
unsafe impl<T: Send, S: Scope + Sync> Sync for AtomicPerWord<T, S> {}

// SAFETY: it is atomics of a scope that covers at least a workgroup, and claims nothing of its bytes.
unsafe impl<T: DeviceData, S: CrossWave> DeviceData for AtomicPerWord<T, S> {
    const SYSTEM_SCOPE: bool = Atomic::<u32, S>::SYSTEM_SCOPE;
    crate::data::fingerprint!("AtomicPerWord", T, Atomic<u32, S>);
}

impl<T, S: Scope> AtomicPerWord<T, S> {
    const IS_WIDE: bool = align_of::<T>() >= 8;
    const WORDS: usize = size_of::<Words<T>>() / if Self::IS_WIDE { 8 } else { 4 };

    /// Creates one that holds `value`.
    pub const fn new(value: T) -> Self {
        Self {
            value: UnsafeCell::new(Words(MaybeUninit::new(value), [])),
            scope: PhantomData,
        }
    }

    /// The address of the value.
    pub const fn as_ptr(&self) -> *mut T {
        self.value.get().cast()
    }
}

impl<T: Copy, S: Scope> AtomicPerWord<T, S> {
    /// Reads each word. The result is a valid `T` if they all come from one store.
    #[inline(always)]
    pub fn load(&self) -> MaybeUninit<T> {
        let mut copy = Words(MaybeUninit::<T>::uninit(), []);
        let to = &raw mut copy;
        // SAFETY: both have that many words, and ours are only ever accessed as these atomics.
        each_index!(index < Self::WORDS => unsafe {
            match Self::IS_WIDE {
                true => *to.cast::<u64>().add(index) = self.word::<u64>(index).load(Relaxed),
                false => *to.cast::<u32>().add(index) = self.word::<u32>(index).load(Relaxed),
            }
        });
        copy.0
    }

    /// Writes each word.
    #[inline(always)]
    pub fn store(&self, value: T) {
        let copy = Words(MaybeUninit::new(value), []);
        let from = (&raw const copy).cast::<Chunk>();
        // SAFETY: as in `load`. A chunk may hold padding.
        each_index!(index < Self::WORDS => unsafe {
            match Self::IS_WIDE {
                true => {
                    let [low, high] = *from.cast::<[Chunk; 2]>().add(index);
                    let word = u64::from(arch::freeze(low)) | u64::from(arch::freeze(high)) << 32;
                    self.word::<u64>(index).store(word, Relaxed);
                }
                false => self.word::<u32>(index).store(arch::freeze(*from.add(index)), Relaxed),
            }
        });
    }

    /// # Safety
    /// `W` is the type of a word, and `index` is below their number.
    #[inline(always)]
    unsafe fn word<W: super::Value>(&self, index: usize) -> &Atomic<W, S> {
        // SAFETY: the caller's promise.
        unsafe { Atomic::from_ptr(self.value.get().cast::<W>().add(index)) }
    }
}

impl<T, S: Scope> fmt::Debug for AtomicPerWord<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AtomicPerWord").finish_non_exhaustive()
    }
}
