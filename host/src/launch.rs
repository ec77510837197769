//! What to launch, and what comes of it.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::{Counts, Module, RawCall, Shape};

/// A launch with more to it than one call and its shape, for [`Device::run`](crate::Device::run).
///
/// ```
/// # use std::time::Duration;
/// # use wavelock_host::{Call, Device, Launch, Result, Shape};
/// fn exchange(device: &Device, produce: Call, consume: Call) -> Result<()> {
///     let both = Launch::new(produce, Shape::new(4, 64)).alongside(consume, Shape::new(2, 64));
///     device.run(both.deadline(Duration::from_secs(1)))?;
///     Ok(())
/// }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Launch<'a> {
    /// A call without a module is of the one that runs the launch.
    pub(crate) calls: Vec<(Option<&'a Module>, RawCall<'a>, Shape)>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) seed: Option<u64>,
    pub(crate) stop: Option<&'a Stop>,
}

// A module's own state is behind locks, and a launch only names it.
impl UnwindSafe for Launch<'_> {}
impl RefUnwindSafe for Launch<'_> {}

impl<'a> Launch<'a> {
    /// A launch of one kernel, with the device's settings.
    pub fn new(call: impl Into<RawCall<'a>>, shape: Shape) -> Self {
        Self {
            calls: vec![(None, call.into(), shape)],
            deadline: None,
            seed: None,
            stop: None,
        }
    }

    /// Adds a kernel that runs at the same time, on a stream of its own.
    ///
    /// A GPU overlaps kernels only as far as it has room, so they may contend for a lock, but
    /// should not count on each other's having started. HIP runs four at most, unless
    /// `GPU_MAX_HW_QUEUES` allows more.
    pub fn alongside(mut self, call: impl Into<RawCall<'a>>, shape: Shape) -> Self {
        self.calls.push((None, call.into(), shape));
        self
    }

    /// Like [`alongside`](Self::alongside), for a kernel of another module on the same device. A
    /// fault in either module stops the waiting waves of both.
    pub fn alongside_from(
        mut self,
        module: &'a Module,
        call: impl Into<RawCall<'a>>,
        shape: Shape,
    ) -> Self {
        self.calls.push((Some(module), call.into(), shape));
        self
    }

    /// Overrides [the device's deadline](crate::Options::deadline).
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Overrides [the simulator's seed](crate::Options::seed).
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Lets another thread end the launch early.
    pub fn stop_on(mut self, stop: &'a Stop) -> Self {
        self.stop = Some(stop);
        self
    }
}

/// Lets one host thread end a launch that another is waiting for.
///
/// Waves notice the request while they wait for a lock or the like, and the launch fails with
/// [`Error::Stopped`](crate::Error::Stopped).
///
/// ```
/// # use std::{thread, time::Duration};
/// # use wavelock_host::{Call, Device, Launch, Shape, Stop};
/// fn serve_for_a_second(device: &Device, serve: Call) {
///     let stop = Stop::new();
///     thread::scope(|scope| {
///         scope.spawn(|| device.run(Launch::new(serve, Shape::new(1, 64)).stop_on(&stop)));
///         thread::sleep(Duration::from_secs(1));
///         stop.request();
///     });
/// }
/// ```
#[derive(Debug, Default)]
pub struct Stop(AtomicBool);

impl Stop {
    /// A stop that nobody has requested yet.
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    /// Stops each launch that was given this, whether it is running or has yet to start.
    pub fn request(&self) {
        self.0.store(true, Relaxed);
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// What a finished launch cost.
///
/// ```
/// fn print_cost(report: wavelock_host::Report) {
///     if let Some(time) = report.time {
///         println!("took {time:?}");
///     }
///     if let Some(counts) = report.counts {
///         println!("ran {} instructions", counts.instructions);
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The time between device events before the first kernel and after the last. The simulator
    /// has none.
    pub time: Option<Duration>,
    /// What the kernels did. Only the simulator counts.
    pub counts: Option<Counts>,
    /// How many lines of [`wavelock::println!`] did not fit in
    /// [the buffer](crate::Options::print_bytes).
    pub lost_lines: u64,
}
