//! Reductions and scans over the lanes of a wave.
//!
//! A full wave exchanges values in fixed patterns, for which GPUs have fast instructions. Any other
//! set of lanes is treated as a linked list, and scanned by pointer jumping.

use core::{
    hint::cold_path,
    marker::PhantomData,
    mem::{MaybeUninit, transmute_copy, zeroed},
};

use super::{Lanes, active, lane, size};
use crate::{
    arch::{
        Op, map_chunks,
        scan::{self, ROW},
    },
    unroll::unroll,
};

/// Combines the values of the active lanes with `f`. Every active lane gets the same result.
///
/// `f` must be associative, and need not be commutative: its first argument comes from lower lanes
/// than its second. How the calls are grouped depends on the GPU and on which lanes are active, and
/// so do the last bits of a sum of floats. `f` may panic, but must have no other effect, since
/// several lanes may make the same call, or none.
///
/// ```
/// use wavelock::wave;
///
/// let distance = 2.5_f32;
/// let nearer = |a: (f32, u32), b: (f32, u32)| if b.0 < a.0 { b } else { a };
/// assert_eq!(wave::reduce((distance, wave::lane()), nearer), (2.5, 0));
/// ```
#[inline(always)]
pub fn reduce<T: Copy + Send + 'static>(value: T, f: impl Fn(T, T) -> T) -> T {
    let (operator, lanes) = (Operator::new(value, f), Lanes::new(scan::active()));
    if let Some(op) = operator.builtin {
        operator.reduce_by(op, lanes, value)
    } else if lanes == full() {
        operator.reduce_full(value)
    } else {
        cold_path();
        let lanes = active();
        // SAFETY: the lane is in the set, and `T` is `Copy`.
        unsafe { lanes.read(&operator.scan_list(lanes, value), lanes.highest()) }
    }
}

/// Combines the values of the active lanes up to and including the caller. `f` is as for
/// [`reduce`].
///
/// ```
/// use wavelock::wave;
///
/// assert_eq!(wave::inclusive_scan(1, |a, b| a + b), wave::active().rank() + 1);
/// ```
#[inline(always)]
pub fn inclusive_scan<T: Copy + Send + 'static>(value: T, f: impl Fn(T, T) -> T) -> T {
    let operator = Operator::new(value, f);
    if Lanes::new(scan::active()) == full() {
        operator.scan_first(full(), None, value)
    } else {
        cold_path();
        operator.scan_list(active(), value)
    }
}

/// Combines `initial` with the values of the active lanes below the caller. `f` is as for
/// [`reduce`].
///
/// ```
/// use wavelock::wave;
///
/// let len = 3;
/// let start = wave::exclusive_scan(len, 100, |a, b| a + b);
/// assert_eq!(start, 100 + 3 * wave::active().rank());
/// ```
#[inline(always)]
pub fn exclusive_scan<T: Copy + Send + 'static>(value: T, initial: T, f: impl Fn(T, T) -> T) -> T {
    let operator = Operator::new(value, f);
    if Lanes::new(scan::active()) == full() {
        let through = operator.scan_first(full(), None, value);
        operator.exclude(full(), initial, value, through)
    } else {
        cold_path();
        let lanes = active();
        let through = operator.scan_list(lanes, value);
        // SAFETY: the lane is in the set, and `T` is `Copy`.
        let below = unsafe { lanes.shuffle(&through, lanes.previous()) };
        operator.extend(lanes, lanes.rank() != 0, initial, below)
    }
}

/// The user's associative function, and what the compiler can tell about it.
///
/// Exactly the lanes in `lanes` call each method, together. A `whole` wave is all the lanes that
/// exist, which in the last wave of a workgroup may be only the first few. Collectives treat the
/// others as having exited, so it can use the mask of a full wave.
pub(crate) struct Operator<T, F> {
    f: F,
    operands: PhantomData<T>,
    /// The operation on 32-bit integers that `f` is, if the GPU can reduce by it in one instruction.
    builtin: Option<Op>,
    /// Whether a lane can end in `f` while its siblings go on.
    pub(crate) can_end_a_lane: bool,
}

/// Runs `$body` with `$step` as 1, 2, 4 and so on, while that is below `$limit`.
macro_rules! each_step {
    ($step:ident < $limit:expr => $body:expr) => {
        unroll!(shift in 0 1 2 3 4 5 => {
            let $step = 1_u32 << shift;
            if $step < $limit {
                $body
            }
        })
    };
}

impl<T: Copy + 'static, F: Fn(T, T) -> T> Operator<T, F> {
    /// `sample` is any value.
    #[inline(always)]
    pub(crate) fn new(sample: T, f: F) -> Self {
        Self {
            builtin: scan::recognise(&f),
            can_end_a_lane: scan::can_end_a_lane(sample, &f),
            f,
            operands: PhantomData,
        }
    }

    /// `f(lower, upper)` in the lanes that `need` it, and `upper` in the others.
    #[inline(always)]
    pub(crate) fn apply(&self, lanes: Lanes, need: bool, lower: T, upper: T) -> T {
        let result = if need { (self.f)(lower, upper) } else { upper };
        self.check_alive(lanes);
        result
    }

    #[inline(always)]
    fn check_alive(&self, lanes: Lanes) {
        if self.can_end_a_lane {
            lanes.check_alive();
        }
    }

    /// `f(lower, upper)` in the lanes that `need` it, and `lower` in the others.
    #[inline(always)]
    pub(crate) fn extend(&self, lanes: Lanes, need: bool, lower: T, upper: T) -> T {
        let result = self.apply(lanes, need, lower, upper);
        if need { result } else { lower }
    }

    /// `op` is the builtin.
    #[inline(always)]
    fn reduce_by(&self, op: Op, lanes: Lanes, value: T) -> T {
        // SAFETY: only a 32-bit integer has a builtin, and any bits are one.
        unsafe { map_chunks(&value, |chunk| scan::reduce(lanes.bits(), op, chunk)) }
    }

    /// Gives the last of the `whole` wave its reduction. The other lanes get any value.
    #[inline(always)]
    pub(crate) fn reduce_to_last(&self, whole: Lanes, value: T) -> T {
        match self.builtin {
            Some(op) => self.reduce_by(op, full(), value),
            None => self.scan_first(whole, None, value),
        }
    }

    /// Gives lane `len - 1` of the `whole` wave the reduction of the lanes up to it. The lanes above
    /// it pass the same value as it does.
    #[inline(always)]
    pub(crate) fn reduce_first(&self, whole: Lanes, len: u32, value: T) -> T {
        let Some(op) = self.builtin else {
            return self.scan_first(whole, Some(len), value);
        };
        // To the other operations a repeat makes no difference.
        let is_extra = matches!(op, Op::Add | Op::Xor) && lane() >= len;
        // SAFETY: only a 32-bit integer has a builtin.
        let value = if is_extra { unsafe { zeroed() } } else { value };
        self.reduce_by(op, full(), value)
    }

    /// A butterfly within each row, and then a fold over the rows.
    #[inline(always)]
    fn reduce_full(&self, mut value: T) -> T {
        each_step!(half < ROW => {
            // SAFETY: every chunk comes from one lane, and `T` is `Copy`.
            let other = unsafe {
                map_chunks(&value, #[inline(always)] |chunk| scan::other_half(chunk, half))
            };
            // The optimiser drops this choice if `f` is commutative.
            let (lower, upper) = if lane() & half == 0 { (value, other) } else { (other, value) };
            value = self.apply(full(), true, lower, upper);
        });
        if ROW == size() {
            return value;
        }
        // SAFETY: every lane is active, and `T` is `Copy`.
        let mut total = unsafe { full().read(&value, 0) };
        unroll!(row in 1 2 3 => if row as u32 * ROW < size() {
            // SAFETY: as above.
            let next = unsafe { full().read(&value, row as u32 * ROW) };
            total = self.apply(full(), true, total, next);
        });
        total
    }

    /// The inclusive scan of a `whole` wave, or of its first `len` lanes. The others keep their value.
    #[inline(always)]
    pub(crate) fn scan_first(&self, whole: Lanes, len: Option<u32>, mut value: T) -> T {
        let takes_part = len.is_none_or(|len| lane() < len);
        each_step!(step < size() => {
            // A test of `len` before each of the first steps would cost more than it saves.
            if step >= 8 && len.is_some_and(|len| len <= step) {
                return value;
            }
            let mut has_lower = true;
            // SAFETY: it may hold anything.
            let lower = unsafe {
                map_chunks(&MaybeUninit::new(value), #[inline(always)] |chunk| {
                    let lower;
                    (lower, has_lower) = scan::from_below(chunk, step, takes_part);
                    lower
                })
            };
            if has_lower && size_of::<T>() > 0 {
                // SAFETY: it is the value of a lower lane, and all of those are active.
                value = scan::opaque((self.f)(unsafe { lower.assume_init() }, value));
            } else if scan::OWN_IF_NONE_BELOW {
                // SAFETY: it is the caller's value.
                value = unsafe { lower.assume_init() };
            }
            self.check_alive(whole);
        });
        value
    }

    /// In each step `from` is the lane that is `step` places down the list, or else the first.
    #[inline(always)]
    fn scan_list(&self, lanes: Lanes, mut value: T) -> T {
        let (mut from, mut step) = (lanes.previous(), 1);
        while step < lanes.count() {
            // SAFETY: `from` is in the set, and `T` is `Copy`.
            let lower = unsafe { lanes.shuffle(&value, from) };
            // SAFETY: as above.
            from = unsafe { lanes.shuffle(&from, from) };
            value = self.apply(lanes, lanes.rank() >= step, lower, value);
            step *= 2;
        }
        value
    }

    /// The exclusive scan of a `whole` wave from `initial`, given the inclusive scan `through` of
    /// `value`.
    #[inline(always)]
    pub(crate) fn exclude(&self, whole: Lanes, initial: T, value: T, through: T) -> T {
        if self.builtin != Some(Op::Add) {
            // SAFETY: the lanes below the caller are active, and `T` is `Copy`.
            let below = unsafe { full().shuffle(&through, lane().saturating_sub(1)) };
            return self.extend(whole, lane() != 0, initial, below);
        }
        // SAFETY: only a 32-bit integer has a builtin, and any bits are one.
        let below = unsafe {
            let [value, through] = [&value, &through].map(|x| transmute_copy::<T, u32>(x));
            transmute_copy(&through.wrapping_sub(value))
        };
        (self.f)(initial, below)
    }
}

#[inline(always)]
fn full() -> Lanes {
    Lanes::lowest_n(size())
}
