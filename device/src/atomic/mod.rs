//! Atomics and fences whose [scope](crate::scope) is part of their type.
//!
//! `core`'s atomics always have system scope. These inline to the instructions of their own.

mod ordering;
mod per_word;
mod value;

pub use core::sync::atomic::Ordering;
use core::{cell::UnsafeCell, fmt, marker::PhantomData};

pub use ordering::{Order, Orderings};
pub use per_word::AtomicPerWord;
use value::Arithmetic;
pub use value::{Integer, Value};

use crate::{
    DeviceData,
    arch::{self, Level, Op, Word},
    scope::{Agent, CrossWave, Scope},
};

/// A number that the threads within scope `S` may access at the same time.
///
/// It has the layout of `T`, and the methods of `core`'s atomics. Each takes an [`Ordering`] or
/// a set of [`Orderings`]. Integers wrap around; floats are compared by their bits.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
///
/// static HOTTEST: Atomic<f32> = Atomic::new(f32::MIN);
///
/// HOTTEST.fetch_max(21.5, Relaxed);
/// assert_eq!(HOTTEST.load(Relaxed), 21.5);
/// ```
#[repr(transparent)]
pub struct Atomic<T: Value, S: Scope = Agent> {
    value: UnsafeCell<T>,
    scope: PhantomData<S>,
}

// SAFETY: every shared access is atomic, and the scopes that are `Sync` cover the whole GPU.
unsafe impl<T: Value, S: Scope + Sync> Sync for Atomic<T, S> {}

// SAFETY: it has the layout of a number, and `S` covers at least a workgroup.
unsafe impl<T: Value, S: CrossWave> DeviceData for Atomic<T, S> {
    const SYSTEM_SCOPE: bool = matches!(S::LEVEL, Level::System);
    crate::data::fingerprint!("Atomic", T; S::LEVEL);
}

impl<T: Value, S: Scope> Atomic<T, S> {
    /// Creates an atomic that holds `value`.
    pub const fn new(value: T) -> Self {
        Self {
            value: UnsafeCell::new(value),
            scope: PhantomData,
        }
    }

    /// Views existing memory as an atomic.
    ///
    /// # Safety
    /// `ptr` is aligned and valid for `'a`. Any access to it that races with one through this
    /// atomic is also atomic, of the same size, and made by a thread within `S` with a scope that
    /// covers this one. Unless `S` is [`System`](crate::scope::System), the memory is the GPU's own.
    pub const unsafe fn from_ptr<'a>(ptr: *mut T) -> &'a Self {
        // SAFETY: `Self` is transparent over `T`, and the caller vouches for the rest.
        unsafe { &*ptr.cast() }
    }

    /// The address of the value.
    pub const fn as_ptr(&self) -> *mut T {
        self.value.get()
    }

    /// The value, which the exclusive borrow keeps others from touching.
    pub const fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// Consumes the atomic and returns its value.
    pub const fn into_inner(self) -> T {
        self.value.into_inner()
    }

    /// Reads the value.
    ///
    /// # Panics
    /// If `order` is `Release` or `AcqRel`.
    #[inline(always)]
    #[track_caller]
    pub fn load(&self, order: impl Order) -> T {
        // SAFETY: the word is ours, and `for_load` refuses illegal orderings.
        T::from_bits(unsafe { Word::load(self.word(), S::LEVEL, order.for_load()) })
    }

    /// Writes the value.
    ///
    /// # Panics
    /// If `order` is `Acquire` or `AcqRel`.
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, value: T, order: impl Order) {
        // SAFETY: the word is ours, and `for_store` refuses illegal orderings.
        unsafe { Word::store(self.word(), value.to_bits(), S::LEVEL, order.for_store()) }
    }

    /// Writes the value and returns the old one.
    #[inline(always)]
    pub fn swap(&self, value: T, order: impl Order) -> T {
        self.update(Op::Swap, value, order)
    }

    /// Writes `new` if the value is `current`. Returns the old value, in `Ok` if it wrote.
    ///
    /// # Panics
    /// If `failure` is `Release` or `AcqRel`.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(
        &self,
        current: T,
        new: T,
        success: impl Order,
        failure: impl Order,
    ) -> Result<T, T> {
        let order = ordering::either_way(success.for_update(), failure.for_load());
        let (current, new) = (current.to_bits(), new.to_bits());
        // SAFETY: the word is ours, and every ordering is legal for an update.
        let old = unsafe { Word::exchange(self.word(), current, new, S::LEVEL, order) };
        if old == current {
            Ok(T::from_bits(old))
        } else {
            Err(T::from_bits(old))
        }
    }

    /// Like [`compare_exchange`](Self::compare_exchange), but allowed to fail spuriously. No
    /// supported GPU has a cheaper instruction that does.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange_weak(
        &self,
        current: T,
        new: T,
        success: impl Order,
        failure: impl Order,
    ) -> Result<T, T> {
        self.compare_exchange(current, new, success, failure)
    }

    /// Replaces the value with what `f` makes of it, unless that is `None`. Returns the old value,
    /// in `Ok` if it wrote. `f` is called again whenever another thread has got in between.
    ///
    /// ```
    /// use wavelock::atomic::{Atomic, Ordering::Relaxed};
    ///
    /// let stock: Atomic<u32> = Atomic::new(3);
    /// assert_eq!(stock.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(2)), Ok(3));
    /// assert_eq!(stock.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(2)), Err(1));
    /// ```
    ///
    /// # Panics
    /// If `fetch` is `Release` or `AcqRel`.
    ///
    /// # Progress
    /// Any lanes may call it, since some thread succeeds in each round. But N threads that update
    /// one value make up to N² attempts between them; a [`Mutex`](crate::Mutex) queues them.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_update(
        &self,
        set: impl Order,
        fetch: impl Order,
        mut f: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut old = self.load(fetch);
        while let Some(new) = f(old) {
            match self.compare_exchange(old, new, set, fetch) {
                Ok(old) => return Ok(old),
                Err(seen) => old = seen,
            }
        }
        Err(old)
    }

    /// Adds `value` and returns the old value.
    #[inline(always)]
    pub fn fetch_add(&self, value: T, order: impl Order) -> T {
        match T::ARITHMETIC {
            Arithmetic::Integer { .. } => self.update(Op::Add, value, order),
            Arithmetic::Float { .. } => self.update(Op::FloatAdd, value, order),
        }
    }

    /// Subtracts `value` and returns the old value.
    #[inline(always)]
    pub fn fetch_sub(&self, value: T, order: impl Order) -> T {
        match T::ARITHMETIC {
            Arithmetic::Integer { .. } => self.update(Op::Sub, value, order),
            Arithmetic::Float { neg, .. } => self.fetch_add(neg(value), order),
        }
    }

    /// Keeps the greater value and returns the old one. Like [`f32::max`], it passes over a NaN.
    #[inline(always)]
    pub fn fetch_max(&self, value: T, order: impl Order) -> T {
        match T::ARITHMETIC {
            Arithmetic::Integer { max, .. } => self.update(max, value, order),
            Arithmetic::Float { max, .. } => self.retry(|old| max(old, value), order),
        }
    }

    /// Keeps the lesser value and returns the old one. Like [`f32::min`], it passes over a NaN.
    #[inline(always)]
    pub fn fetch_min(&self, value: T, order: impl Order) -> T {
        match T::ARITHMETIC {
            Arithmetic::Integer { min, .. } => self.update(min, value, order),
            Arithmetic::Float { min, .. } => self.retry(|old| min(old, value), order),
        }
    }

    #[inline(always)]
    fn word(&self) -> *mut T::Bits {
        self.as_ptr().cast()
    }

    #[inline(always)]
    fn update(&self, op: Op, value: T, order: impl Order) -> T {
        let (value, order) = (value.to_bits(), order.for_update());
        // SAFETY: the word is ours, and every ordering is legal for an update.
        T::from_bits(unsafe { Word::update(self.word(), op, value, S::LEVEL, order) })
    }

    #[inline(always)]
    fn retry(&self, f: impl Fn(T) -> T, order: impl Order) -> T {
        let (Ok(old) | Err(old)) = self.fetch_update(order, Ordering::Relaxed, |old| Some(f(old)));
        old
    }
}

impl<T: Integer, S: Scope> Atomic<T, S> {
    /// Applies a bitwise and, and returns the old value.
    #[inline(always)]
    pub fn fetch_and(&self, value: T, order: impl Order) -> T {
        self.update(Op::And, value, order)
    }

    /// Applies a bitwise or, and returns the old value.
    #[inline(always)]
    pub fn fetch_or(&self, value: T, order: impl Order) -> T {
        self.update(Op::Or, value, order)
    }

    /// Applies a bitwise exclusive or, and returns the old value.
    #[inline(always)]
    pub fn fetch_xor(&self, value: T, order: impl Order) -> T {
        self.update(Op::Xor, value, order)
    }
}

impl<T: Value + Default, S: Scope> Default for Atomic<T, S> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Value, S: Scope> From<T> for Atomic<T, S> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Value + fmt::Debug, S: Scope> fmt::Debug for Atomic<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load(Ordering::Relaxed).fmt(f)
    }
}

/// Orders the calling thread's memory accesses as seen by the threads within scope `S`.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering, fence};
/// use wavelock::scope::Agent;
///
/// static READY: Atomic<u32> = Atomic::new(0);
///
/// fence::<Agent>(Ordering::Release);
/// READY.store(1, Ordering::Relaxed);
/// ```
///
/// # Panics
/// If `order` is `Relaxed`.
#[inline(always)]
#[track_caller]
pub fn fence<S: Scope>(order: impl Order) {
    let order = order.for_update();
    assert!(order != Ordering::Relaxed, "a fence cannot be relaxed");
    arch::fence(S::LEVEL, order);
}
