//! The typed mutex.

mod combine;
mod guard;
mod mapped;
mod several;
mod timeout;
mod turns;
mod wave;
mod workgroup;

use core::{cell::UnsafeCell, fmt};

pub use guard::MutexGuard;
pub use mapped::MappedMutexGuard;
pub use several::SameLock;

use crate::{
    DeviceData,
    hold::Hold,
    job::Job,
    raw::{RawLock, TicketLock},
    wait::{Cohort, attempt},
    wave::Solo,
};

/// A value that one thread at a time may use, and that any lane may ask for.
///
/// | call | from | use it |
/// |---|---|---|
/// | [`with`](Self::with), [`try_with`](Self::try_with) | any lanes | by default |
/// | [`with_both`](Self::with_both), [`with_all`](Self::with_all) | any lanes | for several mutexes at once |
/// | [`combine`](Self::combine) | any lanes | when locks are in demand, and the section is a function of a small request |
/// | [`combine_workgroup`](Self::combine_workgroup) | the whole workgroup | the same, when all threads want one lock |
/// | [`with_wave`](Self::with_wave) | any lanes | for the lanes to work on the value in parallel |
/// | [`with_workgroup`](Self::with_workgroup) | the whole workgroup | to work on the value in parallel |
/// | [`lock`](Self::lock), [`try_lock`](Self::try_lock) | one lane of a wave | for a guard |
///
/// They all take the same lock, and mix freely. `R` chooses the [algorithm](crate::raw) and its
/// [scope](crate::scope). All-zero bytes are an unlocked mutex, and there is no poisoning.
///
/// ```
/// use wavelock::{Mutex, grid};
///
/// struct Best {
///     score: u32,
///     thread: usize,
/// }
///
/// static BEST: Mutex<Best> = Mutex::new(Best { score: 0, thread: 0 });
///
/// let (score, thread) = (7, grid::thread_index());
/// BEST.with(|best| {
///     if score > best.score {
///         *best = Best { score, thread };
///     }
/// });
/// ```
#[repr(C)]
pub struct Mutex<T, R: RawLock = TicketLock> {
    raw: R,
    value: UnsafeCell<T>,
}

// SAFETY: the lock gives the value to one thread at a time, and `R` is `Sync` only if its scope
// covers the whole GPU.
unsafe impl<T: Send, R: RawLock + Sync> Sync for Mutex<T, R> {}

// SAFETY: it is `repr(C)`, and the value is reached only through the lock.
unsafe impl<T: DeviceData, R: RawLock + DeviceData> DeviceData for Mutex<T, R> {
    const SYSTEM_SCOPE: bool = R::SYSTEM_SCOPE;
    crate::data::fingerprint!("Mutex", R, T);
    const HAS_INVALID_BYTES: bool = T::HAS_INVALID_BYTES;

    unsafe fn bytes_are_valid(mutex: *const Self) -> bool {
        // SAFETY: the value is within the bytes.
        unsafe { T::bytes_are_valid(mutex.byte_add(Self::VALUE_OFFSET).cast()) }
    }
}

impl<T, R: RawLock> Mutex<T, R> {
    pub(crate) const VALUE_OFFSET: usize = core::mem::offset_of!(Self, value);

    /// Creates an unlocked mutex that holds `value`.
    pub const fn new(value: T) -> Self {
        Self {
            raw: R::UNLOCKED,
            value: UnsafeCell::new(value),
        }
    }

    /// Runs `f` on the value, under the lock.
    ///
    /// Any lanes may call it: in a branch, in a loop, on the same mutex or on different ones. The
    /// lanes of a wave that name the same mutex take it once and then go in turn, lowest first.
    /// A value of up to 64 bytes may pass between them in registers, so `f` may be lent a copy that
    /// is moved back afterwards.
    ///
    /// # Progress
    /// It returns if every holder's closure does. So `f` must not wait for another thread, at a
    /// barrier for instance.
    ///
    /// While one lane's `f` runs, its wave may hold *every* mutex that any of its lanes passed to
    /// this call. So nest calls only in tiers: the lanes of one call all name mutexes of one tier,
    /// and `f` takes only those of a later tier, in every thread. A bucket and then a total are
    /// fine. Peers, such as two accounts, can hang even in a fixed order: use
    /// [`with_both`](Self::with_both) for those. Taking the same mutex again hangs, or with a
    /// [`PseudoLock`](crate::raw::PseudoLock) faults.
    #[inline(always)]
    pub fn with<O>(&self, f: impl FnOnce(&mut T) -> O) -> O {
        if let Some(solo) = Solo::for_free() {
            return f(&mut self.lock(&solo));
        }
        let cohort = Cohort::naming(self);
        let mut job = Job::new(f);
        // SAFETY: a cohort that has members holds the lock, and each of them has one turn.
        unsafe {
            Hold::during(
                &self.raw,
                cohort,
                #[inline(always)]
                |served| {
                    self.lend_in_turn_quickly(
                        served,
                        #[inline(always)]
                        |value| {
                            job.run(
                                #[inline(always)]
                                |f| f(value),
                            )
                        },
                    )
                },
            );
            job.finish()
        }
    }

    /// Like [`with`](Self::with), but returns `None` if the lock is taken. The lanes of a wave
    /// that name the same mutex succeed or fail together.
    #[inline(always)]
    #[must_use]
    pub fn try_with<O>(&self, f: impl FnOnce(&mut T) -> O) -> Option<O> {
        let cohort = Cohort::naming(self);
        // SAFETY: the driver serves a cohort when its leader holds the lock.
        attempt(
            cohort,
            || Hold::try_take(&self.raw),
            |_hold, served| unsafe { self.take_turns(cohort.among(served), f) },
        )
    }

    /// Waits for the lock, and returns a guard that unlocks when dropped.
    ///
    /// # Progress
    /// It returns if every holder unlocks. Guards nest as on a CPU: take them in a fixed order.
    #[inline(always)]
    pub fn lock<'a>(&'a self, solo: &'a Solo) -> MutexGuard<'a, T, R> {
        // SAFETY: the hold is on this value's lock.
        unsafe { MutexGuard::new(&self.value, Hold::take(&self.raw, solo)) }
    }

    /// Like [`lock`](Self::lock), but returns `None` if the lock is taken.
    #[inline(always)]
    #[must_use]
    pub fn try_lock<'a>(&'a self, _: &'a Solo) -> Option<MutexGuard<'a, T, R>> {
        // SAFETY: the hold is on this value's lock.
        Hold::try_take(&self.raw).map(|hold| unsafe { MutexGuard::new(&self.value, hold) })
    }

    /// Whether some thread holds the lock or is queueing for it. The answer may be out of date at
    /// once, and orders no memory. For a lock of your own it comes from [`RawLock::is_locked`].
    #[inline(always)]
    #[must_use]
    pub fn is_locked(&self) -> bool {
        self.raw.is_locked()
    }

    /// The value, which the exclusive borrow keeps others from touching.
    pub const fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// Consumes the mutex and returns its value.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }

    #[inline(always)]
    pub(crate) fn raw(&self) -> &R {
        &self.raw
    }

    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> *mut T {
        self.value.get()
    }
}

impl<T: Default, R: RawLock> Default for Mutex<T, R> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T, R: RawLock> From<T> for Mutex<T, R> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: fmt::Debug, R: RawLock> fmt::Debug for Mutex<T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.try_with(|value| f.debug_tuple("Mutex").field(value).finish())
            .unwrap_or_else(|| f.write_str("Mutex(<locked>)"))
    }
}
