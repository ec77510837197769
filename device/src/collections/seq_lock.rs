//! A sequence lock, with the fences of Boehm's "Can seqlocks get along with programming language
//! memory models?" (2012).

use core::fmt;

use crate::{
    DeviceData,
    atomic::{
        Atomic, AtomicPerWord,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    scope::{Agent, CrossWave, Scope},
    wait::{Group, until},
};

/// A small value that is read often and written seldom. Readers write nothing, so they do not slow
/// each other down; one that overlaps a write reads again.
///
/// A reader sees what the value's writer wrote before it. Any lanes may make any call.
///
/// ```
/// use wavelock::collections::SeqLock;
///
/// static BOUNDS: SeqLock<[f32; 2]> = SeqLock::new([0.0, 1.0]);
///
/// BOUNDS.update(|[_, high]| *high = high.max(4.0));
/// assert_eq!(BOUNDS.read(), [0.0, 4.0]);
/// ```
#[repr(C)]
pub struct SeqLock<T, S: Scope = Agent> {
    /// | low bits | meaning |
    /// |---|---|
    /// | `00` | nobody is writing |
    /// | `01` | a writer has the lock, and the old value is still whole |
    /// | `11` | it is storing the new one |
    ///
    /// The rest counts the writes.
    state: Atomic<u64, S>,
    value: AtomicPerWord<T, S>,
}

const LOCKED: u64 = 1;
const STORING: u64 = 2;
const ONE_WRITE: u64 = 4;

impl<T, S: Scope> SeqLock<T, S> {
    /// Creates one that holds `value`.
    pub const fn new(value: T) -> Self {
        Self {
            state: Atomic::new(0),
            value: AtomicPerWord::new(value),
        }
    }

    /// Consumes the lock and returns its value.
    pub fn into_inner(self) -> T {
        // SAFETY: nobody is storing, and `AtomicPerWord` does not drop its value.
        unsafe { self.value.as_ptr().read() }
    }
}

impl<T: Copy + Send + 'static, S: Scope> SeqLock<T, S> {
    /// A copy of the value.
    ///
    /// # Progress
    /// It never waits for a writer's closure, but writes that never pause can hold it up.
    #[inline(always)]
    pub fn read(&self) -> T {
        until(
            #[inline(always)]
            || self.try_read(),
            |value| value,
        )
    }

    /// Replaces the value.
    #[inline(always)]
    pub fn write(&self, value: T) {
        self.update(|old| *old = value);
    }

    /// Runs `f` on the value, while other writers wait and readers see the old one. The lanes of a
    /// wave that name the same lock take turns, and store once.
    ///
    /// # Progress
    /// As for [`Mutex::with`](crate::Mutex::with), except that writers do not queue in order.
    #[inline(always)]
    pub fn update<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let (result, ()) = Group::naming(self).take_turns(
            #[inline(always)]
            || self.try_lock(),
            #[inline(always)]
            |(_, value)| f(value),
            #[inline(always)]
            |(before, value)| {
                self.state.store(before | LOCKED | STORING, Relaxed);
                // Pairs with the second acquire in `try_read`.
                fence::<S>(Release);
                self.value.store(value);
                // Pairs with the first there, and with that in `try_lock`.
                self.state.store(before + ONE_WRITE, Release);
            },
        );
        result
    }

    #[inline(always)]
    fn try_read(&self) -> Option<T> {
        let before = self.state.load(Relaxed);
        if before & STORING != 0 {
            return None;
        }
        // Pairs with the release that ended the last write.
        fence::<S>(Acquire);
        let value = self.value.load();
        // If a word is of a later write, this pairs with the fence before its stores.
        fence::<S>(Acquire);
        let is_whole = self.state.load(Relaxed) | LOCKED == before | LOCKED;
        // SAFETY: no store overlapped the load.
        is_whole.then(|| unsafe { value.assume_init() })
    }

    /// The state before the lock was taken, and the value.
    #[inline(always)]
    fn try_lock(&self) -> Option<(u64, T)> {
        let before = self.state.load(Relaxed);
        if before & LOCKED != 0 {
            return None;
        }
        (self
            .state
            .compare_exchange(before, before | LOCKED, Relaxed, Relaxed))
        .ok()?;
        // Pairs with the release that ended the last write.
        fence::<S>(Acquire);
        // SAFETY: only the holder stores.
        Some((before, unsafe { self.value.load().assume_init() }))
    }
}

impl<T: Default, S: Scope> Default for SeqLock<T, S> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Copy + Send + fmt::Debug + 'static, S: Scope> fmt::Debug for SeqLock<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SeqLock").field(&self.try_read()).finish()
    }
}

// SAFETY: it is `repr(C)`, and made of atomics of a scope that covers at least a workgroup.
unsafe impl<T: DeviceData, S: CrossWave> DeviceData for SeqLock<T, S> {
    const SYSTEM_SCOPE: bool = Atomic::<u64, S>::SYSTEM_SCOPE;
    crate::data::fingerprint!("SeqLock", AtomicPerWord<T, S>);
    const HAS_INVALID_BYTES: bool = T::HAS_INVALID_BYTES;

    unsafe fn bytes_are_valid(lock: *const Self) -> bool {
        // SAFETY: the value is within the bytes.
        unsafe { T::bytes_are_valid((&raw const (*lock).value).cast()) }
    }
}
