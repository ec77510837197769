//! What a case is given, and what it gives back.

use std::cell::Cell;
use std::fmt::{self, Debug};
use std::iter::Sum;
use std::ops::{Deref, Range};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use wavelock::{DeviceData, Mutex, raw::RawLock};
use wavelock_host::{Buffer, Counts, Device, Error, Fault, Launch, RawCall, Shape, Stop};
use wavelock_suite::Rig;

/// The most that a case may allocate in one buffer whose size follows the shape.
const MAX_BUFFER_BYTES: usize = 256 << 20;

/// One run of a case, at one shape and with one seed. It dereferences to the device.
pub(crate) struct Trial<'a> {
    pub(crate) rig: &'a Rig,
    pub(crate) shape: Shape,
    pub(crate) seed: u64,
    wave_size: usize,
    counts: Cell<Counts>,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(rig: &'a Rig, shape: Shape, seed: u64) -> Self {
        let module = rig.module();
        let mut sizes = module.kernels().flat_map(|name| module.wave_size(name));
        Self {
            rig,
            shape,
            seed,
            wave_size: sizes.next().map_or(1, |size| size as usize),
            counts: Cell::default(),
        }
    }

    /// Runs a kernel at the trial's shape.
    pub(crate) fn launch<'c>(&self, call: impl Into<RawCall<'c>>) -> Result<(), Error> {
        self.run(Launch::new(call, self.shape))
    }

    /// Runs any launch, with the trial's seed.
    pub(crate) fn run(&self, launch: Launch<'_>) -> Result<(), Error> {
        let report = self.rig.module().run(launch.seed(self.seed))?;
        let mut counts = self.counts.get();
        counts += report.counts.unwrap_or_default();
        self.counts.set(counts);
        Ok(())
    }

    /// Runs a kernel that must end in `expected`, and returns the place that the error names.
    pub(crate) fn launch_to_fault<'c>(
        &self,
        call: impl Into<RawCall<'c>>,
        expected: Fault,
    ) -> Result<Option<String>> {
        match self.launch(call) {
            Err(Error::Fault {
                fault, location, ..
            }) if fault == expected => Ok(location),
            Err(error) => Err(error.into()),
            Ok(()) => bail!("the kernel succeeded, but should have reported: {expected}"),
        }
    }

    /// Runs a kernel that must wait until it is stopped, and asks it to stop.
    pub(crate) fn launch_to_stop<'c>(&self, call: impl Into<RawCall<'c>>) -> Result<()> {
        let (call, stop) = (call.into(), Stop::new());
        stop.request();
        match self.run(Launch::new(call, self.shape).stop_on(&stop)) {
            Err(Error::Stopped { .. }) => Ok(()),
            Err(error) => Err(error.into()),
            Ok(()) => bail!("the kernel ran to its end, but should have been stopped"),
        }
    }

    /// What the simulator has counted in the launches that succeeded.
    pub(crate) fn counts(&self) -> Counts {
        self.counts.get()
    }

    pub(crate) fn workgroups(&self) -> usize {
        self.shape.workgroups() as usize
    }

    /// The threads in one workgroup.
    pub(crate) fn block(&self) -> usize {
        self.shape.workgroup_size() as usize
    }

    pub(crate) fn threads(&self) -> usize {
        self.shape.threads() as usize
    }

    pub(crate) fn wave_size(&self) -> usize {
        self.wave_size
    }

    /// The waves in the grid, partial ones included.
    pub(crate) fn waves(&self) -> usize {
        self.workgroups() * self.block().div_ceil(self.wave_size())
    }

    /// A zeroed buffer of `len` values. If that is too much memory, the case is skipped.
    pub(crate) fn array<T: DeviceData>(&self, len: usize) -> Result<Buffer<T>> {
        let fits = len.saturating_mul(size_of::<T>()) <= MAX_BUFFER_BYTES;
        require(fits, "at this shape it needs a buffer of over 256 MiB")?;
        Ok(self.zeroed_buffer(len)?)
    }

    /// An [`array`](Self::array) with a value for each thread.
    pub(crate) fn per_thread<T: DeviceData>(&self) -> Result<Buffer<T>> {
        self.array(self.threads())
    }

    /// What `make` gives for each thread, from its index and the seed: here, and on the device.
    pub(crate) fn input<T: DeviceData + Copy>(
        &self,
        mut make: impl FnMut(usize, &mut Rng) -> T,
    ) -> Result<(Vec<T>, Buffer<T>)> {
        let (mut buffer, mut rng) = (self.per_thread()?, Rng::with_seed(self.seed));
        let values: Vec<_> = (0..self.threads()).map(|i| make(i, &mut rng)).collect();
        buffer.write(&values)?;
        Ok((values, buffer))
    }

    /// The threads of the wave that `thread` is in.
    pub(crate) fn wave_of(&self, thread: usize) -> Range<usize> {
        let workgroup = self.workgroup_of(thread);
        let first = thread - (thread - workgroup.start) % self.wave_size();
        first..workgroup.end.min(first + self.wave_size())
    }

    /// The threads of the workgroup that `thread` is in.
    pub(crate) fn workgroup_of(&self, thread: usize) -> Range<usize> {
        let first = thread - thread % self.block();
        first..first + self.block()
    }
}

impl Deref for Trial<'_> {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.rig.device
    }
}

/// The value of a mutex that has been read back, which the kernel must have left unlocked.
pub(crate) fn unlocked<T, R: RawLock>(mutex: Mutex<T, R>) -> Result<T> {
    ensure!(mutex.try_with(|_| ()).is_some(), "a lock was left held");
    Ok(mutex.into_inner())
}

/// The same for a buffer of mutexes.
pub(crate) fn all_unlocked<T, R: RawLock>(mutexes: Vec<Mutex<T, R>>) -> Result<Vec<T>> {
    mutexes.into_iter().map(unlocked).collect()
}

/// Skips the case, saying `why`, unless it is `possible` at this shape and on this device.
pub(crate) fn require(possible: bool, why: &str) -> Result<()> {
    ensure!(possible, Skip(why.into()));
    Ok(())
}

/// Why a case cannot run.
#[derive(Debug)]
pub(crate) struct Skip(String);

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A case's result. It passes if the two numbers are equal.
#[derive(Debug)]
pub(crate) struct Tally {
    pub(crate) expected: u64,
    pub(crate) actual: u64,
    pub(crate) detail: Option<String>,
}

impl Tally {
    /// A count that the kernel made.
    pub(crate) fn new(expected: usize, actual: u64) -> Self {
        Self {
            expected: expected as u64,
            actual,
            detail: None,
        }
    }

    /// That many calls, whose history has passed its check.
    pub(crate) fn checked(calls: usize) -> Self {
        Self::new(calls, calls as u64)
    }

    /// Counts the places at which two sequences agree, and describes the first where they do not.
    pub(crate) fn matching<T: PartialEq + Debug>(
        expected: impl IntoIterator<Item = T>,
        actual: impl IntoIterator<Item = T>,
    ) -> Self {
        let (mut expected, mut actual) = (expected.into_iter().fuse(), actual.into_iter().fuse());
        let mut tally = Self::new(0, 0);
        loop {
            match (expected.next(), actual.next()) {
                (None, None) => return tally,
                (wanted, got) if wanted == got => tally.actual += 1,
                (wanted, got) => {
                    let at = tally.expected;
                    let describe = || format!("item {at} is {got:?}, and should be {wanted:?}");
                    tally.detail.get_or_insert_with(describe);
                }
            }
            tally.expected += 1;
        }
    }

    /// Checks that `slots` holds each number below `len` once.
    pub(crate) fn permutation(len: usize, mut slots: Vec<u64>) -> Self {
        slots.sort_unstable();
        Self::matching(0..len as u64, slots)
    }

    /// Both checks: their sums, or the first that failed, so that two errors cannot cancel.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self.passed(), other.passed()) {
            (true, true) => Self::new(
                (self.expected + other.expected) as usize,
                self.actual + other.actual,
            ),
            (true, false) => other,
            (false, _) => self,
        }
    }

    /// Passes, as 1 of 1, if the check `inner` failed. `what` follows its numbers in the detail.
    pub(crate) fn control(inner: Self, what: &str) -> Self {
        Self {
            detail: Some(format!("{} of {} {what}", inner.actual, inner.expected)),
            ..Self::new(1, (!inner.passed()).into())
        }
    }

    /// Says, if it has failed, which `part` of the case it is about.
    pub(crate) fn of(mut self, part: impl fmt::Display) -> Self {
        if !self.passed() {
            let detail = self.detail.unwrap_or("wrong count".into());
            self.detail = Some(format!("{part}: {detail}"));
        }
        self
    }

    pub(crate) fn passed(&self) -> bool {
        self.expected == self.actual
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::new(0, 0), Self::and)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_match_only_if_they_are_equal_and_equally_long() {
        assert!(Tally::matching([1, 2], [1, 2]).passed());
        assert!(!Tally::matching(vec![1, 2], vec![1]).passed());
        assert!(!Tally::matching(vec![1], vec![1, 2]).passed());
        let detail = Tally::matching([1, 2, 3], [1, 5, 6]).detail.unwrap();
        assert!(detail.starts_with("item 1 "), "{detail}");
    }

    #[test]
    fn a_repeated_slot_or_a_gap_is_no_permutation() {
        assert!(Tally::permutation(3, vec![2, 0, 1]).passed());
        assert!(!Tally::permutation(3, vec![0, 1, 1]).passed());
        assert!(!Tally::permutation(3, vec![0, 1, 3]).passed());
    }

    #[test]
    fn an_excess_does_not_make_up_for_a_loss() {
        assert!(!Tally::new(2, 1).and(Tally::new(2, 3)).passed());
    }
}
