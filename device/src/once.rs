//! Initialisation that happens once.

use core::{
    cell::UnsafeCell,
    fmt,
    mem::{self, MaybeUninit},
    time::Duration,
};

use crate::{
    DeviceData, TimedOut,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    data::made_of_atomics,
    scope::{Agent, CrossWave, Scope},
    wait::{Cohort, backing_off, drive, watch, watch_timeout},
};

const NEW: u32 = 0;
const RUNNING: u32 = 1;
const COMPLETE: u32 = 2;

/// Runs one closure, however many threads offer one.
///
/// Any lanes may make any call. All-zero bytes are a `Once` that has not run. There is no
/// poisoning: on a CPU, a closure that panics leaves the job to the next caller.
///
/// ```
/// use wavelock::Once;
///
/// static START: Once = Once::new();
///
/// let mut runs = 0;
/// START.call_once(|| runs += 1);
/// START.call_once(|| runs += 1);
/// assert_eq!(runs, 1);
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct Once<S: Scope = Agent> {
    /// `NEW`, `RUNNING` or `COMPLETE`.
    state: Atomic<u32, S>,
}

made_of_atomics!(Once);

impl<S: Scope> Once<S> {
    /// Creates a `Once` that has not run.
    pub const fn new() -> Self {
        Self {
            state: Atomic::new(NEW),
        }
    }

    /// Runs `f` unless another closure has been run. Either way, what that closure wrote is
    /// visible when this returns.
    ///
    /// # Progress
    /// It returns if the chosen closure does, under the same rules as for
    /// [`Mutex::with`](crate::Mutex::with).
    #[inline(always)]
    pub fn call_once(&self, f: impl FnOnce()) {
        if self.is_completed() {
            return;
        }
        let poll = backing_off(|| {
            let state = self.state.load(Relaxed);
            let chosen = state == NEW
                && (self.state.compare_exchange(NEW, RUNNING, Relaxed, Relaxed)).is_ok();
            (chosen || state == COMPLETE).then(|| {
                // Pairs with the release in `Leave`.
                fence::<S>(Acquire);
                chosen
            })
        });
        drive(Cohort::naming(self), poll, |chosen, _| {
            if chosen == Some(true) {
                let mut leave = Leave(&self.state, NEW);
                f();
                leave.1 = COMPLETE;
            }
        });
    }

    /// Whether a closure has run to its end. If so, what it wrote is visible.
    #[inline(always)]
    pub fn is_completed(&self) -> bool {
        let complete = self.state.load(Relaxed) == COMPLETE;
        if complete {
            // Pairs with the release in `Leave`.
            fence::<S>(Acquire);
        }
        complete
    }

    /// Blocks until a closure has run to its end.
    ///
    /// # Progress
    /// The closure must come from another wave, which is running or sure to start.
    #[inline(always)]
    pub fn wait(&self) {
        watch(backing_off(|| self.is_completed().then_some(())));
    }

    /// Like [`wait`](Self::wait), but gives up after `timeout`.
    #[inline(always)]
    pub fn wait_timeout(&self, timeout: Duration) -> Result<(), TimedOut> {
        watch_timeout(timeout, backing_off(|| self.is_completed().then_some(())))
    }
}

impl<S: Scope> Default for Once<S> {
    fn default() -> Self {
        Self::new()
    }
}

/// Leaves `RUNNING` for the given state when dropped.
struct Leave<'a, S: Scope>(&'a Atomic<u32, S>, u32);

impl<S: Scope> Drop for Leave<'_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(self.1, Release);
    }
}

/// A value that is written once, by whichever thread comes first, and then read by all.
///
/// Any lanes may make any call. All-zero bytes are an empty `OnceLock`.
///
/// ```
/// use wavelock::OnceLock;
///
/// static SQUARES: OnceLock<[u32; 8]> = OnceLock::new();
///
/// let squares = SQUARES.get_or_init(|| core::array::from_fn(|i| (i * i) as u32));
/// assert_eq!(squares[3], 9);
/// assert!(SQUARES.set([0; 8]).is_err());
/// ```
///
/// Every thread gets a reference to the value, so it must be `Sync`:
///
/// ```compile_fail,E0277
/// static HITS: wavelock::OnceLock<core::cell::Cell<u32>> = wavelock::OnceLock::new();
/// ```
#[repr(C)]
pub struct OnceLock<T, S: Scope = Agent> {
    once: Once<S>,
    /// Written by the closure that `once` runs.
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: one thread writes the value, before any reads it; another may drop it.
unsafe impl<T: Send + Sync, S: Scope + Sync> Sync for OnceLock<T, S> {}

// SAFETY: it is `repr(C)`, and the value is used only once the state is `COMPLETE`.
unsafe impl<T: DeviceData, S: CrossWave> DeviceData for OnceLock<T, S> {
    const SYSTEM_SCOPE: bool = Once::<S>::SYSTEM_SCOPE && T::SYSTEM_SCOPE;
    const NEEDS_RESIDENT_GRID: bool = T::NEEDS_RESIDENT_GRID;
    crate::data::fingerprint!("OnceLock", Once<S>, T);
    const HAS_INVALID_BYTES: bool = T::HAS_INVALID_BYTES;

    unsafe fn bytes_are_valid(lock: *const Self) -> bool {
        // SAFETY: both fields are within the bytes, and `Once` is its state.
        unsafe {
            (&raw const (*lock).once).cast::<u32>().read_unaligned() != COMPLETE
                || T::bytes_are_valid((&raw const (*lock).value).cast())
        }
    }
}

impl<T, S: Scope> OnceLock<T, S> {
    /// Creates an empty `OnceLock`.
    pub const fn new() -> Self {
        Self {
            once: Once::new(),
            value: UnsafeCell::new(MaybeUninit::zeroed()),
        }
    }

    /// The value, if it has been written.
    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: it is complete.
        self.once.is_completed().then(|| unsafe { self.value() })
    }

    /// The value, which `f` supplies if no other thread does.
    ///
    /// # Progress
    /// As for [`Once::call_once`].
    #[inline(always)]
    pub fn get_or_init(&self, f: impl FnOnce() -> T) -> &T {
        // SAFETY: one closure runs, nobody reads until it has, and then `call_once` returns.
        unsafe {
            self.once
                .call_once(|| self.value.get().cast::<T>().write(f()));
            self.value()
        }
    }

    /// Writes `value`, or gives it back if another was written first.
    ///
    /// # Progress
    /// As for [`Once::call_once`].
    #[inline(always)]
    pub fn set(&self, value: T) -> Result<(), T> {
        let mut value = Some(value);
        // SAFETY: the closure runs at most once.
        self.get_or_init(|| unsafe { value.take().unwrap_unchecked() });
        value.map_or(Ok(()), Err)
    }

    /// Blocks until the value has been written.
    ///
    /// # Progress
    /// As for [`Once::wait`].
    #[inline(always)]
    pub fn wait(&self) -> &T {
        self.once.wait();
        // SAFETY: it is complete.
        unsafe { self.value() }
    }

    /// Like [`wait`](Self::wait), but gives up after `timeout`.
    #[inline(always)]
    pub fn wait_timeout(&self, timeout: Duration) -> Result<&T, TimedOut> {
        self.once.wait_timeout(timeout)?;
        // SAFETY: it is complete.
        Ok(unsafe { self.value() })
    }

    /// The value, if it has been written, which the exclusive borrow keeps others from touching.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        // SAFETY: it is complete.
        (self.once.is_completed()).then(|| unsafe { self.value.get_mut().assume_init_mut() })
    }

    /// Consumes the `OnceLock` and returns its value, if it has been written.
    pub fn into_inner(self) -> Option<T> {
        // SAFETY: the original is not dropped.
        (mem::ManuallyDrop::new(self).get()).map(|value| unsafe { core::ptr::read(value) })
    }

    /// # Safety
    /// The caller has seen `once` complete.
    #[inline(always)]
    unsafe fn value(&self) -> &T {
        // SAFETY: the value has been written, and does not change again.
        unsafe { (*self.value.get()).assume_init_ref() }
    }
}

impl<T, S: Scope> Drop for OnceLock<T, S> {
    fn drop(&mut self) {
        if mem::needs_drop::<T>()
            && let Some(value) = self.get_mut()
        {
            // SAFETY: nothing uses the value again.
            unsafe { core::ptr::drop_in_place(value) };
        }
    }
}

impl<T, S: Scope> Default for OnceLock<T, S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug, S: Scope> fmt::Debug for OnceLock<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OnceLock").field(&self.get()).finish()
    }
}
