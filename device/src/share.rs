//! Handing out unique, consecutive slots: the head of a queue, or a share of some work.
//!
//! | strategy | shared by | cost of [`fetch_incr`](Counter::fetch_incr) |
//! |---|---|---|
//! | [`Private`] | nobody | a plain increment |
//! | [`Block`] | a workgroup | one workgroup-scope add per wave |
//! | [`Grid`] | a GPU | one agent-scope add per wave |
//! | [`Global`] | every GPU and the host | one system-scope add per wave |
//!
//! Choose by type with a [`Counter`], or at run time with a [`ShareStrategy`].

use core::fmt;

use crate::{
    DeviceData,
    arch::{self, Level},
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
    },
    scope::{self, CrossWave, Scope},
    sealed::Sealed,
    wait::Cohort,
    workgroup,
};

/// Who shares a [`Counter`].
pub trait Strategy: Sealed + 'static {
    /// The threads that share it.
    type Scope: Scope;
    /// The same choice, as a value.
    const VALUE: ShareStrategy;
}

macro_rules! strategies {
    ($($(#[$doc:meta])* $name:ident: $scope:ident;)*) => {
        /// A [`Strategy`] chosen at run time.
        ///
        /// ```
        /// use wavelock::share::ShareStrategy;
        ///
        /// let mut head = 5;
        /// // SAFETY: no other thread can see `head`.
        /// assert_eq!(unsafe { ShareStrategy::Private.fetch_incr(&mut head) }, 5);
        /// assert_eq!(head, 6);
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum ShareStrategy {
            $($(#[$doc])* $name,)*
        }

        impl ShareStrategy {
            /// [`Counter::fetch_incr`] on existing memory.
            ///
            /// # Safety
            /// `counter` is valid, and meanwhile is accessed only by this call, with this
            /// strategy, from threads that the strategy covers.
            #[inline(always)]
            pub unsafe fn fetch_incr(self, counter: *mut usize) -> usize {
                match self {
                    // SAFETY: a `Counter` has the layout of a `usize`; the caller vouches for the rest.
                    $(Self::$name => unsafe { &*counter.cast::<Counter<$name>>() }.fetch_incr(),)*
                }
            }

            #[inline(always)]
            fn level(self) -> Level {
                match self {
                    $(Self::$name => scope::$scope::LEVEL,)*
                }
            }
        }

        $(
            $(#[$doc])*
            #[derive(Debug)]
            pub enum $name {}

            impl Sealed for $name {}

            impl Strategy for $name {
                type Scope = scope::$scope;
                const VALUE: ShareStrategy = ShareStrategy::$name;
            }
        )*
    };
}

strategies! {
    /// One thread has the counter to itself.
    Private: Thread;
    /// The threads of one workgroup share the counter.
    Block: Workgroup;
    /// The threads of one GPU share the counter.
    Grid: Agent;
    /// Every GPU and the host share the counter.
    Global: System;
}

impl ShareStrategy {
    /// [`Counter::fetch_incr_pe`] on the `num_pes` counters that start at `counters`.
    ///
    /// # Errors
    /// If `my_pe` is not below `num_pes`.
    ///
    /// # Safety
    /// As for [`fetch_incr`](Self::fetch_incr), for each of the counters.
    #[inline(always)]
    pub unsafe fn fetch_incr_pe(
        self,
        counters: *mut usize,
        my_pe: usize,
        num_pes: usize,
    ) -> Result<usize, PeOutOfRange> {
        if my_pe >= num_pes {
            return Err(PeOutOfRange { my_pe, num_pes });
        }
        // SAFETY: the index is in range, and the caller vouches for the rest.
        Ok(unsafe { self.fetch_incr(counters.add(my_pe)) })
    }

    /// Waits for the workgroup, and makes what it has written visible at the strategy's scope.
    /// For `Private` it does nothing. It never waits for another workgroup.
    ///
    /// # Progress
    /// As for [`workgroup::barrier`].
    #[inline(always)]
    pub fn syncthreads(self) {
        if self != Self::Private {
            arch::fence(self.level(), Release);
            workgroup::barrier();
            arch::fence(self.level(), Acquire);
        }
    }

    /// Whether one thread should send what the sharers have gathered, rather than each its own.
    #[inline(always)]
    pub const fn uses_designated_send_thread(self) -> bool {
        !matches!(self, Self::Private)
    }
}

/// The next free slot, shared as strategy `S` says. All-zero bytes start at slot zero.
///
/// It orders no other memory: publish what the slots hold with a barrier or a release.
///
/// ```
/// use wavelock::share::{Counter, Grid};
///
/// static TAIL: Counter<Grid> = Counter::new(0);
///
/// assert_eq!(TAIL.fetch_incr(), 0);
/// assert_eq!(TAIL.fetch_incr(), 1);
/// ```
#[repr(transparent)]
pub struct Counter<S: Strategy = Grid>(Atomic<usize, S::Scope>);

// SAFETY: it is one atomic.
unsafe impl<S: Strategy<Scope: CrossWave>> DeviceData for Counter<S> {
    const SYSTEM_SCOPE: bool = Atomic::<usize, S::Scope>::SYSTEM_SCOPE;
    crate::data::fingerprint!("Counter", Atomic<usize, S::Scope>);
}

impl<S: Strategy> Counter<S> {
    /// Creates a counter whose first slot is `start`.
    pub const fn new(start: usize) -> Self {
        Self(Atomic::new(start))
    }

    /// Takes the next slot. It never blocks, and any lanes may call it, on any counters.
    ///
    /// The lanes of a wave that name the same counter make one add between them, and get
    /// consecutive slots in the order of their lanes.
    #[inline(always)]
    pub fn fetch_incr(&self) -> usize {
        if S::VALUE == ShareStrategy::Private {
            let next = self.0.as_ptr();
            // SAFETY: at thread scope the counter is not `Sync`, so no other thread has it.
            return unsafe { next.replace(next.read().wrapping_add(1)) };
        }
        let cohort = Cohort::naming(self);
        let base = match cohort.is_leader() {
            true => self.0.fetch_add(cohort.len() as usize, Relaxed),
            false => 0,
        };
        cohort.broadcast(base).wrapping_add(cohort.rank() as usize)
    }

    /// Takes the next slot of processing element `my_pe`, given a counter for each of them.
    /// The lanes of a wave may name different ones.
    ///
    /// # Errors
    /// If there is no counter at `my_pe`.
    #[inline(always)]
    pub fn fetch_incr_pe(counters: &[Self], my_pe: usize) -> Result<usize, PeOutOfRange> {
        let num_pes = counters.len();
        let counter = counters.get(my_pe).ok_or(PeOutOfRange { my_pe, num_pes })?;
        Ok(counter.fetch_incr())
    }

    /// The next slot that would be handed out.
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    /// Makes `next` the next slot.
    #[inline(always)]
    pub fn set(&self, next: usize) {
        self.0.store(next, Relaxed);
    }
}

impl<S: Strategy> Default for Counter<S> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<S: Strategy> fmt::Debug for Counter<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counter").field(&self.0).finish()
    }
}

/// A processing element that has no counter.
///
/// ```
/// use wavelock::share::Counter;
///
/// let heads: [Counter; 2] = Default::default();
/// assert_eq!(Counter::fetch_incr_pe(&heads, 2).unwrap_err().num_pes, 2);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PeOutOfRange {
    /// The one that was asked for.
    pub my_pe: usize,
    /// How many there are.
    pub num_pes: usize,
}

impl fmt::Display for PeOutOfRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "my_pe is {}, but there are {} PEs",
            self.my_pe, self.num_pes
        )
    }
}

impl core::error::Error for PeOutOfRange {}
