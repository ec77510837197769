//! The reader-writer lock.

mod gate;

use core::{fmt, time::Duration};

use gate::GateLock;

use crate::{
    DeviceData, Mutex, TimedOut,
    atomic::Atomic,
    scope::{Agent, CrossWave, Scope},
    wait::{Cohort, Deadline, Poll, attempt, drive, drive_timed},
    wave::Lanes,
};

/// A value that many threads may read at once, or one at a time may write.
///
/// Any lanes may make any call, and those of a wave that name the same lock take it once between
/// them. Nobody starves: writers go in order, the first keeps new readers out, and after at most
/// 32 waves of writers all the waiting readers go together. All-zero bytes are an unlocked lock,
/// and there is no poisoning.
///
/// ```
/// use wavelock::RwLock;
///
/// static RANGE: RwLock<(f32, f32)> = RwLock::new((0.0, 1.0));
///
/// let x = 2.5;
/// if !RANGE.read(|&(low, high)| (low..=high).contains(&x)) {
///     RANGE.write(|(low, high)| (*low, *high) = (low.min(x), high.max(x)));
/// }
/// assert_eq!(RANGE.read(|range| *range), (0.0, 2.5));
/// ```
///
/// A reader cannot write, neither outright nor through a `Cell`:
///
/// ```compile_fail,E0594
/// wavelock::RwLock::<u32>::new(0).read(|x| *x += 1);
/// ```
///
/// ```compile_fail,E0277
/// use core::cell::Cell;
///
/// static HITS: wavelock::RwLock<Cell<u32>> = wavelock::RwLock::new(Cell::new(0));
/// ```
///
/// # Progress
/// As for [`Mutex::with`], for readers too: a second `read` inside the first hangs if a writer
/// comes between them.
#[repr(transparent)]
pub struct RwLock<T, S: Scope = Agent> {
    /// To a writer, it is a mutex.
    mutex: Mutex<T, GateLock<S>>,
}

// SAFETY: readers share the value, and writers have it alone.
unsafe impl<T: Send + Sync, S: Scope + Sync> Sync for RwLock<T, S> {}

// SAFETY: it is two atomics and then the value, which readers share as they would a bare `T`.
unsafe impl<T: DeviceData, S: CrossWave> DeviceData for RwLock<T, S> {
    const SYSTEM_SCOPE: bool = Atomic::<u64, S>::SYSTEM_SCOPE && T::SYSTEM_SCOPE;
    const NEEDS_RESIDENT_GRID: bool = T::NEEDS_RESIDENT_GRID;
    crate::data::fingerprint!("RwLock", Atomic<u64, S>, T);
    const HAS_INVALID_BYTES: bool = T::HAS_INVALID_BYTES;

    unsafe fn bytes_are_valid(value: *const Self) -> bool {
        let offset = Mutex::<T, GateLock<S>>::VALUE_OFFSET;
        // SAFETY: the value is within the bytes.
        unsafe { T::bytes_are_valid(value.byte_add(offset).cast()) }
    }
}

impl<T, S: Scope> RwLock<T, S> {
    /// Creates an unlocked lock that holds `value`.
    pub const fn new(value: T) -> Self {
        Self {
            mutex: Mutex::new(value),
        }
    }

    /// Runs `f` on the value, while no writer has it. The lanes of a wave run side by side.
    #[inline(always)]
    pub fn read<O>(&self, f: impl FnOnce(&T) -> O) -> O {
        let (cohort, lock) = (Cohort::naming(self), self.mutex.raw());
        let mut reader = lock.reader();
        // SAFETY: the driver serves a cohort when its leader is in.
        drive(
            cohort,
            move || reader.poll(),
            |_pass, served| unsafe { self.lend(served, f) },
        )
    }

    /// Like [`read`](Self::read), but returns `None` if a writer has the lock or is next.
    #[inline(always)]
    #[must_use]
    pub fn try_read<O>(&self, f: impl FnOnce(&T) -> O) -> Option<O> {
        // SAFETY: the driver serves a cohort when its leader is in.
        attempt(
            Cohort::naming(self),
            || self.mutex.raw().try_read(),
            |_pass, served| unsafe { self.lend(served, f) },
        )
    }

    /// Like [`read`](Self::read), but gives up after `timeout`.
    #[inline(always)]
    pub fn read_timeout<O>(
        &self,
        timeout: Duration,
        f: impl FnOnce(&T) -> O,
    ) -> Result<O, TimedOut> {
        let (cohort, deadline) = Deadline::shared(Cohort::naming(self), timeout);
        let mut reader = self.mutex.raw().reader();
        let poll = move || {
            let answer = deadline.bound(reader.poll());
            if let Poll::Ready(Err(TimedOut)) = answer {
                reader.withdraw();
            }
            answer
        };
        // SAFETY: the driver serves a cohort when its leader is in.
        drive_timed(cohort, poll, |_pass, served| unsafe {
            self.lend(served, f)
        })
    }

    /// Runs `f` on the value, while nobody else has it, as [`Mutex::with`] does.
    #[inline(always)]
    pub fn write<O>(&self, f: impl FnOnce(&mut T) -> O) -> O {
        self.mutex.with(f)
    }

    /// Like [`write`](Self::write), but returns `None` if anybody has the lock.
    #[inline(always)]
    #[must_use]
    pub fn try_write<O>(&self, f: impl FnOnce(&mut T) -> O) -> Option<O> {
        self.mutex.try_with(f)
    }

    /// Like [`write`](Self::write), but gives up after `timeout`. It does not queue, so it needs a
    /// moment at which nobody has the lock.
    #[inline(always)]
    pub fn write_timeout<O>(
        &self,
        timeout: Duration,
        f: impl FnOnce(&mut T) -> O,
    ) -> Result<O, TimedOut> {
        self.mutex.with_timeout(timeout, f)
    }

    /// The value, which the exclusive borrow keeps others from touching.
    pub const fn get_mut(&mut self) -> &mut T {
        self.mutex.get_mut()
    }

    /// Consumes the lock and returns its value.
    pub fn into_inner(self) -> T {
        self.mutex.into_inner()
    }

    /// # Safety
    /// The lanes of `served` call this together, and each one's leader is in as a reader.
    #[inline(always)]
    unsafe fn lend<O>(&self, served: Lanes, f: impl FnOnce(&T) -> O) -> O {
        // SAFETY: no writer gets in until the leader leaves.
        let result = f(unsafe { &*self.mutex.as_ptr() });
        // Keeps the leader from leaving while a member is still reading.
        served.rejoin();
        result
    }
}

impl<T: Default, S: Scope> Default for RwLock<T, S> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T, S: Scope> From<T> for RwLock<T, S> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: fmt::Debug, S: Scope> fmt::Debug for RwLock<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.try_read(|value| f.debug_tuple("RwLock").field(value).finish())
            .unwrap_or_else(|| f.write_str("RwLock(<locked>)"))
    }
}
