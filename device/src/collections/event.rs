//! Events that need no zeroing between launches.

use super::SeqLock;
use crate::{
    DeviceData,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    data::made_of_atomics,
    scope::{Agent, CrossWave, Scope},
    wait::{Group, until},
};

/// Tells the last of a number of threads that it is the last. Nobody waits.
///
/// The last arrival starts the count again, so it serves launch after launch.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
/// use wavelock::{collections::Arrivals, grid, kernel, workgroup};
///
/// #[kernel]
/// pub fn sum(input: &[u32], parts: &[Atomic<u32>], arrivals: &Arrivals, total: &Atomic<u32>) {
///     let mine = grid::stride(input.len()).map(|i| input[i]).sum();
///     let ours = workgroup::reduce(mine, u32::wrapping_add);
///     if workgroup::is_leader() {
///         parts[workgroup::index()].store(ours, Relaxed);
///         if arrivals.arrive(grid::workgroups() as u32) {
///             total.store(parts.iter().map(|part| part.load(Relaxed)).sum(), Relaxed);
///         }
///     }
/// }
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct Arrivals<S: Scope = Agent> {
    count: Atomic<u32, S>,
}

made_of_atomics!(Arrivals);

impl<S: Scope> Default for Arrivals<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Scope> Arrivals<S> {
    /// Creates one at which nobody has arrived.
    pub const fn new() -> Self {
        let count = Atomic::new(0);
        Self { count }
    }

    /// Returns whether the caller is the last of `expected` arrivals. If so, it sees what all the
    /// others wrote before they arrived.
    ///
    /// They all pass the same `expected`. An arrival of the next round must come after the last of
    /// this one has returned, as it does in a later launch.
    ///
    /// # Panics
    /// If more than `expected` arrive at once, or a launch that was cut short has left some.
    #[inline(always)]
    #[must_use]
    #[track_caller]
    pub fn arrive(&self, expected: u32) -> bool {
        let (before, rank) = Group::naming(self).once(
            // Pairs with the acquire below.
            #[inline(always)]
            |lanes| self.count.fetch_add(lanes, Release),
        );
        assert!(before + rank < expected, "more arrivals than expected");
        let is_last = before + rank + 1 == expected;
        if is_last {
            fence::<S>(Acquire);
            self.count.fetch_sub(expected, Relaxed);
        }
        is_last
    }
}

/// A count that threads add to, and others wait to see reach a target.
///
/// Each call names a *round*, such as the number of the launch, and the count starts from 0 in each.
/// So it needs no zeroing, even after a launch that was cut short. Rounds only go up: once a later
/// one has been counted in, an earlier one has reached every target.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
/// use wavelock::{collections::EventCount, kernel, workgroup};
///
/// /// The workgroups add to `sum` in order, so that it rounds the same way each time.
/// #[kernel]
/// pub fn add_in_order(parts: &[f32], sum: &Atomic<f32>, added: &EventCount, launch: u32) {
///     if workgroup::is_leader() {
///         added.wait_then(launch, workgroup::index() as u32, || {
///             sum.store(sum.load(Relaxed) + parts[workgroup::index()], Relaxed);
///             added.add(launch, 1);
///         });
///     }
/// }
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct EventCount<S: Scope = Agent> {
    /// The round in the high half and its count in the low one, so that the word only grows.
    state: Atomic<u64, S>,
}

made_of_atomics!(EventCount);

impl<S: Scope> Default for EventCount<S> {
    fn default() -> Self {
        Self::new()
    }
}

#[inline(always)]
fn state(round: u32, count: u32) -> u64 {
    u64::from(round) << 32 | u64::from(count)
}

impl<S: Scope> EventCount<S> {
    /// Creates one that has counted nothing.
    pub const fn new() -> Self {
        let state = Atomic::new(0);
        Self { state }
    }

    /// Adds `n` to the count of `round`, whose total must fit in a `u32`. All of a round's calls must
    /// come before any of the next round's.
    #[inline(always)]
    pub fn add(&self, round: u32, n: u32) {
        Group::with_key(self, state(round, n)).once(
            #[inline(always)]
            |lanes| {
                if self.state.load(Relaxed) < state(round, 0) {
                    self.state.fetch_max(state(round, 0), Relaxed);
                }
                // Pairs with the acquire in `has_reached`.
                self.state
                    .fetch_add(u64::from(n) * u64::from(lanes), Release);
            },
        );
    }

    /// Whether the count of `round` is at least `target`. If so, the caller sees what was written
    /// before each [`add`](Self::add) so far.
    #[inline(always)]
    #[must_use]
    pub fn has_reached(&self, round: u32, target: u32) -> bool {
        let reached = target == 0 || self.state.load(Relaxed) >= state(round, target);
        if reached {
            // Pairs with the release in each `add`.
            fence::<S>(Acquire);
        }
        reached
    }

    /// Blocks until [`has_reached`](Self::has_reached).
    ///
    /// # Progress
    /// What is still to be counted must come from other waves, which are running or sure to start.
    #[inline(always)]
    pub fn wait(&self, round: u32, target: u32) {
        self.wait_then(round, target, || ());
    }

    /// Like [`wait`](Self::wait), and then runs `f`.
    ///
    /// # Progress
    /// As for `wait`, but the count may also come from the `f` of another lane in this call.
    #[inline(always)]
    pub fn wait_then<R>(&self, round: u32, target: u32, f: impl FnOnce() -> R) -> R {
        until(
            #[inline(always)]
            || self.has_reached(round, target).then_some(()),
            #[inline(always)]
            |()| f(),
        )
    }
}

/// A value that one thread sends, and any number wait for.
///
/// As with an [`EventCount`], each call names a round, so that it needs no zeroing. A receiver gets
/// the latest value once that is of its round or a later one, and sees what the sender wrote before.
///
/// ```
/// use wavelock::{collections::Handoff, grid, kernel};
///
/// /// A chained scan: each thread adds its number to the sum of those before it.
/// #[kernel]
/// pub fn running_sums(input: &[u32], sums: &[Handoff<u32>], launch: u32) {
///     let i = grid::thread_index();
///     if i == 0 {
///         sums[0].send(launch, 0);
///     }
///     sums[i].wait_then(launch, |before| sums[i + 1].send(launch, before + input[i]));
/// }
/// ```
#[derive(Debug)]
#[repr(C)]
pub struct Handoff<T: Copy + Send + 'static, S: Scope = Agent> {
    /// One more than the latest round, so that zeroed memory has none.
    sent: Atomic<u64, S>,
    value: SeqLock<T, S>,
}

impl<T: Copy + Send + 'static, S: Scope> Handoff<T, S> {
    /// Creates one to which nothing has been sent. No receiver sees the `placeholder`.
    pub const fn new(placeholder: T) -> Self {
        Self {
            sent: Atomic::new(0),
            value: SeqLock::new(placeholder),
        }
    }

    /// Replaces the value. All of a round's sends must come before any of the next round's.
    #[inline(always)]
    pub fn send(&self, round: u32, value: T) {
        self.value.write(value);
        // Pairs with the acquire in `get`.
        self.sent.fetch_max(u64::from(round) + 1, Release);
    }

    /// The value, if it has been sent.
    #[inline(always)]
    #[must_use]
    pub fn get(&self, round: u32) -> Option<T> {
        if self.sent.load(Relaxed) <= u64::from(round) {
            return None;
        }
        // Pairs with the release in `send`.
        fence::<S>(Acquire);
        Some(self.value.read())
    }

    /// Blocks until the value has been sent.
    ///
    /// # Progress
    /// The sender must be in another wave, which is running or sure to start.
    #[inline(always)]
    pub fn wait(&self, round: u32) -> T {
        self.wait_then(round, |value| value)
    }

    /// Like [`wait`](Self::wait), and then runs `f` on the value.
    ///
    /// # Progress
    /// As for `wait`, but the sender may also be the `f` of another lane in this call.
    #[inline(always)]
    pub fn wait_then<R>(&self, round: u32, f: impl FnOnce(T) -> R) -> R {
        until(
            #[inline(always)]
            || self.get(round),
            f,
        )
    }
}

impl<T: Copy + Default + Send + 'static, S: Scope> Default for Handoff<T, S> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

// SAFETY: it is `repr(C)`, and its fields are `DeviceData`.
unsafe impl<T: DeviceData + Copy, S: CrossWave> DeviceData for Handoff<T, S> {
    const SYSTEM_SCOPE: bool = SeqLock::<T, S>::SYSTEM_SCOPE;
    crate::data::fingerprint!("Handoff", SeqLock<T, S>);
    const HAS_INVALID_BYTES: bool = T::HAS_INVALID_BYTES;

    unsafe fn bytes_are_valid(handoff: *const Self) -> bool {
        // SAFETY: the value is within the bytes.
        unsafe { SeqLock::bytes_are_valid(&raw const (*handoff).value) }
    }
}
