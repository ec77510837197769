//! The calling wave: its lanes, and what they can do together.
//!
//! Everything here concerns the *active* lanes, those that are executing the same call, so it
//! may be used inside a branch. A branch that ends in `break` or `return` is no part of the loop
//! around it: there the active lanes may have come from different iterations.

mod scan;

use core::marker::PhantomData;

use crate::{
    DeviceData, Fault,
    arch::{self, map_chunks},
    job::Job,
};
pub(crate) use scan::Operator;
pub use scan::{exclusive_scan, inclusive_scan, reduce};

/// The number of lanes in a wave: 32 or 64 on a GPU, 1 on a CPU.
#[inline(always)]
pub fn size() -> u32 {
    arch::wave_size()
}

/// The caller's place in its wave, below [`size`].
#[inline(always)]
pub fn lane() -> u32 {
    arch::lane()
}

/// The lanes that are making this call.
#[inline(always)]
pub fn active() -> Lanes {
    Lanes::new(arch::active())
}

/// The active lanes that passed `true`.
#[inline(always)]
pub fn ballot(vote: bool) -> Lanes {
    active().ballot(vote)
}

/// Whether the caller is the lowest active lane.
#[inline(always)]
pub fn is_leader() -> bool {
    active().rank() == 0
}

/// The `value` that the lowest active lane passed.
#[inline(always)]
pub fn broadcast<T: DeviceData + Copy>(value: T) -> T {
    let lanes = active();
    // SAFETY: the lane is active, and `T` is plain data.
    unsafe { lanes.read(&value, lanes.lowest()) }
}

/// The `value` that lane `from` passed, or the caller's own if that lane is not active. Each lane
/// has a `from` of its own, which is taken modulo [`size`].
///
/// ```
/// use wavelock::wave;
///
/// let next = wave::shuffle(wave::lane(), wave::lane() + 1);
/// assert_eq!(next, (wave::lane() + 1) % wave::size());
/// ```
#[inline(always)]
pub fn shuffle<T: Copy + Send + 'static>(value: T, from: u32) -> T {
    active().specialise(
        #[inline(always)]
        |lanes| {
            let from = from % size();
            let from = if lanes.contains(from) { from } else { lane() };
            // SAFETY: the lane is active, and `T` is `Copy` and borrows nothing from a lane's stack.
            unsafe { lanes.shuffle(&value, from) }
        },
    )
}

/// Runs `f` in the lowest active lane, while the others wait. They get `None`.
///
/// ```
/// use wavelock::{Mutex, wave};
///
/// static WAVES: Mutex<u32> = Mutex::new(0);
///
/// wave::leader(|solo| *WAVES.lock(solo) += 1);
/// ```
#[inline(always)]
pub fn leader<R>(f: impl FnOnce(&Solo) -> R) -> Option<R> {
    Solo::run_if(is_leader(), f)
}

/// Runs `f` in each active lane, one lane at a time.
#[inline(always)]
pub fn solo<R>(f: impl FnOnce(&Solo) -> R) -> R {
    let lanes = active();
    lanes.take_turns(lanes.rank(), || f(&Solo(PhantomData)))
}

/// Pauses for about `nanos`, up to a millisecond. An AMD wave sleeps as one, for the shortest
/// time that an active lane asks for. A CPU thread yields.
#[inline(always)]
pub fn sleep(nanos: u32) {
    doze(nanos);
}

/// [`sleep`], which returns how long it slept. Lanes that are scheduled one by one need not agree.
#[inline(always)]
pub(crate) fn doze(nanos: u32) -> u32 {
    Lanes::only(lane()).sleep(nanos.min(MAX_SLEEP_NS))
}

/// The longest `nanosleep` on NVIDIA; also short enough that sleepers soon see a request to stop.
pub(crate) const MAX_SLEEP_NS: u32 = 1_000_000;

/// Proof that no other lane of the wave is running, which calls that return a guard ask for.
///
/// A lane that has won a lock cannot go on until its siblings have left the spin loop too, so
/// two lanes that call `lock` together would wait for ever. A `Solo` is lent only to the closure
/// of [`leader`], [`solo`] or [`workgroup::leader`](crate::workgroup::leader), and a guard cannot
/// outlive it:
///
/// ```compile_fail
/// use wavelock::{Mutex, wave};
///
/// static TOTAL: Mutex<u32> = Mutex::new(0);
///
/// let guard = wave::solo(|solo| TOTAL.lock(solo));
/// ```
#[derive(Debug)]
pub struct Solo(PhantomData<*const ()>);

impl Solo {
    /// A proof for a lane that is scheduled by itself and happens to be running alone. In lock
    /// step there is none to be had this way: a sibling may be parked in another arm of a branch.
    #[inline(always)]
    pub(crate) fn for_free() -> Option<Self> {
        (!arch::LOCK_STEP && active().count() == 1).then_some(Self(PhantomData))
    }

    /// Runs `f` if `chosen`, which must hold in at most one active lane.
    #[inline(always)]
    pub(crate) fn run_if<R>(chosen: bool, f: impl FnOnce(&Solo) -> R) -> Option<R> {
        let lanes = active();
        lanes.sync();
        let result = chosen.then(|| f(&Solo(PhantomData)));
        // Keeps an unlock at the end of `f` from sinking below a later join of two branches.
        lanes.rejoin();
        result
    }
}

/// A set of lanes of the calling wave.
///
/// ```
/// use wavelock::wave;
///
/// let even = wave::ballot(wave::lane() % 2 == 0);
/// assert!(even.contains(0));
/// assert_eq!(even.count(), wave::size().div_ceil(2));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes(arch::Mask);

#[allow(clippy::unnecessary_cast)] // A mask has 32 or 64 bits, by architecture.
impl Lanes {
    #[inline(always)]
    fn new(bits: u64) -> Self {
        Self(bits as arch::Mask)
    }

    /// The set as a mask: bit `n` stands for lane `n`.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0 as u64
    }

    /// The number of lanes in the set.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// Whether the set has no lanes.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether `lane` is in the set.
    #[inline(always)]
    pub fn contains(self, lane: u32) -> bool {
        lane < size()
            && match size() {
                64 => (self.bits() >> lane) & 1 != 0,
                _ => (self.0 as u32 >> lane) & 1 != 0,
            }
    }

    /// The lowest lane in the set.
    #[inline(always)]
    pub fn first(self) -> Option<u32> {
        (!self.is_empty()).then(|| self.lowest())
    }

    /// The number of lanes in the set that are below the caller.
    #[inline(always)]
    pub fn rank(self) -> u32 {
        arch::rank(self.bits())
    }

    /// The lowest lane of a set that is not empty.
    #[inline(always)]
    pub(crate) fn lowest(self) -> u32 {
        match size() {
            64 => self.0.trailing_zeros() & 63,
            _ => (self.0 as u32).trailing_zeros() & 31,
        }
    }

    /// The highest lane of a set that is not empty.
    #[inline(always)]
    pub(crate) fn highest(self) -> u32 {
        match size() {
            64 => (self.0 | 1).ilog2(),
            _ => (self.0 as u32 | 1).ilog2(),
        }
    }

    /// The first `len` lanes of the wave, at least one.
    #[inline(always)]
    pub(crate) fn lowest_n(len: u32) -> Self {
        match size() {
            64 => Self::new(u64::MAX >> (64 - len)),
            _ => Self::new((u32::MAX >> (32 - len)).into()),
        }
    }

    #[inline(always)]
    pub(crate) fn only(lane: u32) -> Self {
        Self(1 << lane)
    }

    #[inline(always)]
    pub(crate) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Every lane below the lowest of the set: all, if it is empty.
    #[inline(always)]
    pub(crate) fn below_lowest(self) -> Self {
        Self(!self.0 & self.0.wrapping_sub(1))
    }

    /// Those of the set that are in `other` if `inside`, and otherwise those that are not.
    #[inline(always)]
    pub(crate) fn side_of(self, other: Self, inside: bool) -> Self {
        Self(self.0 & (other.0 ^ if inside { 0 } else { !0 }))
    }

    /// Calls `f` with this set. Where that pays, `f` is compiled once more for a full wave.
    #[inline(always)]
    pub(crate) fn specialise<R>(self, f: impl FnOnce(Self) -> R) -> R {
        match arch::CONSTANT_MASK {
            Some(full) if self.bits() == full => f(Self::new(full)),
            _ => f(self),
        }
    }

    /// The highest lane of the set that is below the caller, or else the caller.
    #[inline(always)]
    pub(crate) fn previous(self) -> u32 {
        match self.rank() {
            0 => lane(),
            _ => self.previous_or_zero(),
        }
    }

    /// The same, or else lane 0.
    #[inline(always)]
    pub(crate) fn previous_or_zero(self) -> u32 {
        let below = self.0 & ((1 << lane()) - 1) | 1;
        match size() {
            64 => below.ilog2(),
            _ => (below as u32).ilog2(),
        }
    }
}

/// Collectives: exactly the lanes of `self` make each of these calls, together.
impl Lanes {
    #[inline(always)]
    pub(crate) fn ballot(self, vote: bool) -> Self {
        Self::new(arch::ballot(self.bits(), vote))
    }

    /// Makes what each lane has written visible to the others.
    #[inline(always)]
    pub(crate) fn sync(self) {
        arch::sync(self.bits());
    }

    /// A [`sync`](Self::sync) after user code, which nobody gets past if a lane has not come back.
    #[inline(always)]
    pub(crate) fn rejoin(self) {
        self.sync();
        self.check_alive();
    }

    /// Whether every lane has made this call.
    #[inline(always)]
    pub(crate) fn are_alive(self) -> bool {
        !arch::LANES_END_ALONE || self.without(self.ballot(true)).is_empty()
    }

    /// Ends the calling lanes if one of `self` is missing, so that they use nothing it owed them.
    ///
    /// On NVIDIA that lane has faulted or been stopped, and has said so. In lock step it has
    /// panicked, and is masked off short of the panic handler, so the report has no line.
    #[inline(always)]
    pub(crate) fn check_alive(self) {
        if !self.are_alive() {
            match arch::LOCK_STEP {
                true => Fault::Panic.raise(),
                false => arch::end_wave(),
            }
        }
    }

    /// Sleeps for the shortest time that a lane asks for, and returns that.
    #[inline(always)]
    pub(crate) fn sleep(self, nanos: u32) -> u32 {
        arch::sleep(self.bits(), nanos)
    }

    /// Runs `f` in each lane, in the order of their turns. Those with the same go side by side.
    #[inline(always)]
    pub(crate) fn take_turns<R>(self, mine: u32, f: impl FnOnce() -> R) -> R {
        let mut job = Job::new(f);
        self.sync();
        for turn in 0.. {
            if turn == mine {
                // SAFETY: `turn` takes each value once.
                unsafe { job.run(|f| f()) };
            }
            self.sync();
            let waiting = self.ballot(turn < mine);
            self.check_alive();
            if waiting.is_empty() {
                break;
            }
        }
        // SAFETY: this lane's turn has come.
        unsafe { job.finish() }
    }

    /// A bitwise copy of the `value` of lane `from`, which is the same for all.
    ///
    /// # Safety
    /// `from` is in `self`, unless any bytes are a valid `T`. The caller accounts for there now
    /// being several copies.
    #[inline(always)]
    pub(crate) unsafe fn read<T>(self, value: *const T, from: u32) -> T {
        // SAFETY: the chunks are those of that lane's `T`.
        unsafe { map_chunks(value, |chunk| arch::read_lane(self.bits(), chunk, from)) }
    }

    /// The `address` of lane `from`, which is in `self` and the same for all.
    ///
    /// [`read`](Self::read) allows for padding. LLVM would apply that to the pointer that the address
    /// came from, and then no longer know which kind of memory it points to.
    #[inline(always)]
    pub(crate) fn read_address(self, address: usize, from: u32) -> usize {
        let half = |shift: u32| {
            let bits = (address as u64 >> shift) as u32;
            u64::from(arch::read_number(self.bits(), bits, from)) << shift
        };
        (half(0) | half(32)) as usize
    }

    /// Like [`read`](Self::read), but each lane has a `from` of its own.
    #[inline(always)]
    pub(crate) unsafe fn shuffle<T>(self, value: *const T, from: u32) -> T {
        // SAFETY: the chunks are those of that lane's `T`.
        unsafe { map_chunks(value, |chunk| arch::shuffle(self.bits(), chunk, from)) }
    }
}
