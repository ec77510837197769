//! Launches and copies that are queued, and waited for later.

mod batches;
mod copy;

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use self::batches::Batches;
use crate::backend::{Command, RawStream, Runtime, Work};
use crate::call::CallRef;
use crate::dispatch::Arguments;
use crate::module::Instance;
use crate::watch::Watch;
use crate::{Backend, Call, Device, Error, Module, RawCall, Result, Shape, Stop, outcome, target};

/// Runs launches and copies in the order in which they are queued, while the host goes on. Those of
/// different streams overlap.
///
/// ```
/// # use wavelock_host::{Buffer, Device, Result, Shape};
/// # #[wavelock::kernel]
/// # pub fn blur(from: &[f32], to: wavelock::grid::StrideMut<'_, f32>) {}
/// fn smooth(device: &Device, image: &mut Buffer<f32>) -> Result<Vec<f32>> {
///     let (mut spare, shape) = (device.zeroed_buffer(image.len())?, Shape::new(64, 256));
///     let mut stream = device.stream()?;
///     for _ in 0..1000 {
///         stream.launch(blur(image, &mut spare), shape)?;
///         stream.launch(blur(&spare, image), shape)?;
///     }
///     stream.wait()?;
///     image.read()
/// }
/// ```
///
/// # Memory
///
/// A borrow ends once its launch or copy is queued, and the stream takes over from the borrow checker.
/// Until [`wait`](Self::wait), it keeps that memory allocated and its modules loaded. Reading or
/// writing the memory meanwhile fails with [`Error::InUse`], unless both only copy from it. A kernel of
/// another stream or launch fails in the same way, unless both kernels take it as `&`. A stream that is
/// [forgotten](mem::forget) keeps all that for good.
///
/// # Errors
///
/// A call that is wrong in itself fails at once, and queues nothing. What goes wrong in a kernel is
/// returned by `wait`, or by an earlier call that notices it; that call has waited too, and has
/// queued nothing. Kernels that were queued behind the one that failed may have run. Dropping a stream
/// waits, and loses the error.
///
/// A module has one mailbox. So a fault, a deadline or a [`Stop`] ends the waiting waves of every
/// stream and launch that has work in the module, and each of them fails: with that fault, or else with
/// [`Error::Interrupted`].
///
/// # Progress
///
/// At most 256 launches and copies are queued, and then the next waits for room. The deadline and the
/// `Stop` are watched while the host waits, there or in `wait`. The deadline starts anew each time
/// that 64 of them have ended, so it must allow for that many.
pub struct Stream<'a> {
    runtime: Arc<dyn Runtime>,
    raw: Arc<dyn RawStream>,
    /// `raw`, as modules know it.
    work: Arc<dyn Work>,
    module: Option<Arc<Instance>>,
    deadline: Option<Duration>,
    stop: Option<&'a Stop>,
    arguments: Arguments,
    batches: Batches,
    /// Each kernel that was queued since the last wait, by its module and its place there.
    kernels: Vec<(Arc<Instance>, usize)>,
    /// Whether any of them shares memory with the host.
    shares_memory: bool,
}

impl Device {
    /// A new stream, with the device's deadline. It waits for no other.
    pub fn stream<'a>(&self) -> Result<Stream<'a>> {
        // SAFETY: there is no handle to vouch for.
        Ok(Stream::new(self, unsafe {
            Arc::clone(&self.runtime).stream(None)
        }?))
    }

    /// Queues on another library's `hipStream_t` or `CUstream`, in order with that library's work.
    /// Null is the default stream. The simulator has no such handles, and makes a new stream.
    ///
    /// # Safety
    ///
    /// `raw` is a stream of this GPU, on CUDA in its primary context. It lives until the result is
    /// dropped, which is never if that is forgotten. It is not capturing a graph while the result is
    /// used or has work. If it is the per-thread default stream, the result is used on one thread only,
    /// and so is its module.
    pub unsafe fn stream_from_raw<'a>(&self, raw: *mut c_void) -> Result<Stream<'a>> {
        // SAFETY: the caller's promise.
        Ok(Stream::new(self, unsafe {
            Arc::clone(&self.runtime).stream(Some(raw))
        }?))
    }
}

impl<'a> Stream<'a> {
    fn new(device: &Device, raw: Arc<dyn RawStream>) -> Self {
        Self {
            runtime: Arc::clone(&device.runtime),
            work: raw.clone(),
            raw,
            module: device.module.as_ref().map(|module| Arc::clone(&module.0)),
            deadline: device.deadline,
            stop: None,
            arguments: Arguments::default(),
            batches: Batches::new(),
            kernels: Vec::new(),
            shares_memory: false,
        }
    }

    /// Overrides [the device's deadline](crate::Options::deadline).
    #[must_use]
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Lets another thread end the stream's work early. After that request it takes no more.
    ///
    /// ```compile_fail,E0597
    /// fn outlive(device: &wavelock_host::Device) -> wavelock_host::Result<()> {
    ///     let mut stream = {
    ///         let stop = wavelock_host::Stop::new();
    ///         device.stream()?.stop_on(&stop)
    ///     };
    ///     stream.wait()
    /// }
    /// ```
    #[must_use]
    pub fn stop_on(mut self, stop: &'a Stop) -> Self {
        self.stop = Some(stop);
        self
    }

    /// The `hipStream_t` or `CUstream`, for another library to queue on while this lives. Null on
    /// the simulator.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.handle()
    }

    /// Queues a kernel of the device's own module.
    ///
    /// The order of a stream protects one launch from the next, but not a call from itself:
    ///
    /// ```compile_fail,E0502
    /// # use wavelock_host::{Buffer, Result, Shape, Stream};
    /// # #[wavelock::kernel]
    /// # pub fn blur(from: &[f32], to: wavelock::grid::StrideMut<'_, f32>) {}
    /// fn in_place(stream: &mut Stream, image: &mut Buffer<f32>) -> Result<()> {
    ///     stream.launch(blur(image, image), Shape::new(64, 256))
    /// }
    /// ```
    pub fn launch(&mut self, call: Call<'_>, shape: Shape) -> Result<()> {
        let no_code = || target::no_code(&[], &self.runtime.info().target);
        let module = self.module.clone().ok_or_else(no_code)?;
        self.queue_kernel(&module, (&call).into(), shape)
    }

    /// Queues a kernel of another module on the same device.
    pub fn launch_from(&mut self, module: &Module, call: Call<'_>, shape: Shape) -> Result<()> {
        self.queue_kernel(&module.0, (&call).into(), shape)
    }

    /// Like [`launch_from`](Self::launch_from), for a call that was put together by hand.
    pub fn launch_raw(&mut self, module: &Module, call: &RawCall<'_>, shape: Shape) -> Result<()> {
        self.queue_kernel(&module.0, call.into(), shape)
    }

    /// Waits for all that is queued, by another library too, and prints what the kernels printed.
    /// The stream is then empty, whatever this returns.
    pub fn wait(&mut self) -> Result<()> {
        self.finish(self.watch(), Ok(()))
    }

    fn queue_kernel(&mut self, module: &Arc<Instance>, call: CallRef, shape: Shape) -> Result<()> {
        module.check_is_on(&self.runtime, call)?;
        let mut arguments = mem::take(&mut self.arguments);
        let dispatch = module.dispatch(call, shape, &mut arguments)?;
        loop {
            self.make_room(call.name)?;
            if !self.batches.claim(call.regions()) {
                return Err(call.in_use());
            }
            self.join(module, dispatch.index, call.name)?;
            self.shares_memory |= call.regions().any(|(region, _)| region.block().is_shared());
            let command = Command::Launch {
                dispatch: &dispatch,
                host_takes_part: self.host_takes_part(),
            };
            // SAFETY: the call was checked, and the stream keeps its memory and its module.
            let push = || unsafe { self.raw.push(command) };
            match module.users.unless_ended(&self.work, push) {
                Some(pushed) => break pushed?,
                // This succeeds if there was only a request to stop that no wave saw.
                None => self.wait()?,
            }
        }
        self.arguments = arguments;
        Ok(())
    }

    fn join(&mut self, module: &Arc<Instance>, index: usize, name: &str) -> Result<()> {
        let is_it = |kernel: &(_, _)| kernel.1 == index && Arc::ptr_eq(&kernel.0, module);
        if !self.kernels.iter().any(is_it) {
            module
                .users
                .join(&self.work, name, &self.watch_of(name.into()))?;
            self.kernels.push((Arc::clone(module), index));
        }
        Ok(())
    }

    /// Counts one more command, after waiting for older ones if there are too many.
    fn make_room(&mut self, name: &str) -> Result<()> {
        if self.stop.is_some_and(Stop::is_requested) {
            self.wait()?;
            return Err(Error::Stopped {
                kernel: name.to_owned(),
                started: false,
            });
        }
        if self.batches.is_full() {
            let watch = self.watch();
            let result = self.batches.start_next(&*self.raw, &watch);
            if result.is_err() || watch.has_asked_to_stop() {
                self.finish(watch, result)?;
            }
        }
        self.batches.count();
        Ok(())
    }

    /// Waits for the rest of the work, and gives back all that it held.
    fn finish(&mut self, mut watch: Watch<'a>, so_far: Result<()>) -> Result<()> {
        let result = so_far.and_then(|()| self.batches.wait(&*self.raw, &mut watch));
        let result = self.raw.conclude(result, &watch);
        if result.is_err() && self.runtime.info().backend != Backend::Sim {
            self.batches.leak_host_memory();
        }
        let modules = self.kernels.iter().map(|(module, _)| module);
        let result = outcome::conclude(result, modules, &self.work, &watch);
        self.kernels.clear();
        self.batches.clear();
        self.shares_memory = false;
        result.map(drop)
    }

    fn host_takes_part(&self) -> bool {
        self.shares_memory || self.stop.is_some()
    }

    /// A watch over all that is queued.
    fn watch(&self) -> Watch<'a> {
        let kernels = self.kernels.iter();
        let names = kernels.map(|(module, index)| &*module.program.signatures()[*index].name);
        let watch = self.watch_of(match &Vec::from_iter(names)[..] {
            [] => "the stream".into(),
            names => names.join(" + "),
        });
        watch.note_start();
        watch
    }

    fn watch_of(&self, kernel: String) -> Watch<'a> {
        Watch::new(
            kernel,
            self.runtime.info().backend,
            self.deadline,
            self.stop,
            self.host_takes_part(),
            self.kernels.iter().map(|(module, _)| module),
        )
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        if !self.batches.is_empty() {
            // A destructor has nobody to tell.
            let _ = self.wait();
        }
    }
}

impl fmt::Debug for Stream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream on {}", self.runtime.info().name)
    }
}
