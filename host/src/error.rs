//! What can go wrong.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::{Backend, Fault, Finding, Shape, ThreadId};

/// The result of most calls in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed. Each message also says what to do about it.
///
/// The device stays usable after any of these but [`Hung`](Self::Hung) on a real GPU and, at times,
/// [`Runtime`](Self::Runtime). Memory that an interrupted kernel was using may be half updated,
/// with its locks held.
///
/// ```
/// use wavelock_host::{Backend, Error, Options};
///
/// let device = Options::new().backend(Backend::Sim).open(&[])?;
/// assert!(matches!(device.load(b"not code"), Err(Error::BadCode(_))));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option or an environment variable has a value that means nothing.
    #[error("{0}")]
    BadSetting(String),
    /// The back end is not compiled in, or finds no GPU.
    #[error("cannot use the {backend} back end: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// The back end that was asked for or chosen.
        backend: Backend,
        /// The cause, and the fix.
        reason: String,
    },
    /// None of the embedded code objects fits the device.
    #[error(
        "the kernels were built for [{}], and not for {target}; build again with \
         WAVELOCK_GFX={target}", available.join(", ")
    )]
    #[non_exhaustive]
    NoCode {
        /// What the device needs.
        target: String,
        /// What is embedded.
        available: Vec<String>,
    },
    /// A file of code could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The code is damaged, or is for another GPU or a newer runtime.
    #[error("cannot load the code: {0}")]
    BadCode(String),
    /// The module has no kernel of this name.
    #[error("no kernel is named `{name}`; the module has [{}]", available.join(", "))]
    #[non_exhaustive]
    UnknownKernel {
        /// The name that was asked for.
        name: String,
        /// The module's kernels.
        available: Vec<String>,
    },
    /// The arguments do not match the kernel's parameters, or are on another device.
    #[error("wrong arguments for `{kernel}`: {reason}")]
    #[non_exhaustive]
    BadArguments {
        /// The kernel's name.
        kernel: String,
        /// The cause, and the fix.
        reason: String,
    },
    /// The launch is empty or too large.
    #[error("cannot launch `{kernel}` as {shape}: {reason}")]
    #[non_exhaustive]
    BadShape {
        /// The kernel's name.
        kernel: String,
        /// The shape that was asked for.
        shape: Shape,
        /// The cause, and the fix.
        reason: String,
    },
    /// A kernel that needs its whole grid resident was given more workgroups than fit.
    #[error(
        "`{kernel}` needs all its workgroups resident at once, but only {limit} of the \
         {workgroups} fit; launch at most `max_resident_workgroups`"
    )]
    #[non_exhaustive]
    NotResident {
        /// The kernel's name.
        kernel: String,
        /// How many were asked for.
        workgroups: u64,
        /// How many fit.
        limit: u32,
    },
    /// More kernels were to run at once than the runtime has hardware queues.
    #[error(
        "`{kernel}` needs {needed} of the {limit} hardware queues{}; run fewer kernels at once, or \
         start the program with a larger GPU_MAX_HW_QUEUES",
        if needed <= limit { ", and other launches or streams held them for half of its deadline" } else { "" }
    )]
    #[non_exhaustive]
    TooManyKernels {
        /// The names of the launch's kernels.
        kernel: String,
        /// How many queues it needs.
        needed: usize,
        /// How many the whole process has on this GPU.
        limit: usize,
    },
    /// A length that no memory can hold, or that differs from the buffer's.
    #[error("{0}")]
    BadLength(String),
    /// A launch or a transfer overlaps another use of the same bytes: work on a
    /// [`Stream`](crate::Stream) that has not been waited for, a kernel that could change the source
    /// of a copy, a clone of the call, or a slice that has been moved out of its borrow, as
    /// `mem::swap` can.
    #[error(
        "the memory{} is in use by a stream, a launch, a clone of a call or an overlapping buffer, \
         and one side has it as `&mut` or copies it; wait until that use has ended, or give each \
         its own buffer",
        kernel.as_ref().map(|kernel| format!(" of `{kernel}`")).unwrap_or_default()
    )]
    #[non_exhaustive]
    InUse {
        /// The kernel that was refused. `None` for a transfer.
        kernel: Option<String>,
    },
    /// Device memory holds a `bool` or an enum with none of its values, so it was not read.
    #[error(
        "value {index} on the device is not a valid `{type_name}`; look for unsafe code or a \
         `RawCall` that writes it"
    )]
    #[non_exhaustive]
    InvalidValue {
        /// The type that was to be read.
        type_name: &'static str,
        /// The first such element of a buffer, and 0 for an object.
        index: usize,
    },
    /// A launch ended early, in the middle of an operation on this [collection](crate::collections).
    #[error("a launch ended in the middle of an operation on this collection; `clear` it")]
    HalfDone,
    /// The device or its platform lacks something that the call needs.
    #[error("{0}")]
    Unsupported(String),
    /// A kernel detected misuse, or panicked, and ended itself.
    #[error(
        "`{kernel}` failed: {fault}{}{}{}",
        after(" at ", location),
        after(", in ", thread),
        after(": ", message)
    )]
    #[non_exhaustive]
    Fault {
        /// The names of the launch's kernels.
        kernel: String,
        /// What it reported.
        fault: Fault,
        /// The file and line of a panic.
        location: Option<String>,
        /// What the panic said, up to 1,792 bytes. By default only the simulator knows; see
        /// `wavelock_build::Kernels::panic_messages`.
        message: Option<String>,
        /// Which thread said so.
        thread: Option<ThreadId>,
    },
    /// A launch had not finished at its deadline, and has been stopped.
    #[error(
        "`{kernel}` was stopped at its deadline of {deadline:?}{}, or allow more seconds with \
         WAVELOCK_DEADLINE",
        match (*started, *simulated) {
            (true, false) => "; look for a hang with WAVELOCK_BACKEND=sim",
            (true, true) => "; look for a wait that does not end, give it less work",
            (false, _) => ", while it waited for another launch to end; launch it after that one",
        }
    )]
    #[non_exhaustive]
    Deadline {
        /// The names of the launch's kernels.
        kernel: String,
        /// How long it was given.
        deadline: Duration,
        /// Whether they ran at all. If not, the launch was waiting for another.
        started: bool,
        /// Whether it ran on the simulator.
        simulated: bool,
    },
    /// A launch was stopped through its [`Stop`](crate::Stop).
    #[error("`{kernel}` was stopped on request{}", if *started { "" } else { ", before it started" })]
    #[non_exhaustive]
    Stopped {
        /// The names of the launch's kernels.
        kernel: String,
        /// Whether they ran at all. If not, the launch was waiting for another.
        started: bool,
    },
    /// A launch was ended along with [other work of its module](crate::Stream#errors), or with work
    /// of its simulated GPU that had a fatal finding.
    #[error(
        "`{kernel}` was ended early along with another stream or launch; see the error of that one"
    )]
    #[non_exhaustive]
    Interrupted {
        /// The names of the launch's kernels.
        kernel: String,
    },
    /// A kernel was asked to stop and did not. On a GPU, only the end of the process ends it.
    #[error(
        "`{kernel}` was asked to stop, and still runs{}; {}, or allow more seconds with \
         WAVELOCK_DEADLINE",
        fault.map(|fault| format!(" after a fault ({fault})")).unwrap_or_default(),
        if *simulated {
            "the simulator cancelled it, which no GPU can do; call `wavelock::stop_requested` in \
             its long loops"
        } else {
            "end this process to free the GPU, then look for a hang with WAVELOCK_BACKEND=sim"
        }
    )]
    #[non_exhaustive]
    Hung {
        /// The names of the launch's kernels.
        kernel: String,
        /// A fault that had ended some of its waves, for which the rest may be waiting.
        fault: Option<Fault>,
        /// Whether it ran on the simulator, which has cancelled it and stays usable.
        simulated: bool,
    },
    /// An earlier launch on this GPU ended in [`Hung`](Self::Hung).
    #[error("an earlier kernel hung, and still occupies the GPU; end this process to free it")]
    DeviceLost,
    /// The simulator found a hang, a race, a trap or an access out of bounds.
    #[error("the simulator found:{}", .0.iter().map(|f| format!("\n{f}")).collect::<String>())]
    Findings(Vec<Finding>),
    /// The simulator cannot do what was asked.
    #[error(transparent)]
    Simulator(#[from] wavelock_sim::Error),
    /// A call to HIP or CUDA failed.
    #[error("{call} failed with error {code}: {message}")]
    #[non_exhaustive]
    Runtime {
        /// The function that was called.
        call: &'static str,
        /// Its status.
        code: u32,
        /// The runtime's text for the status.
        message: String,
    },
}

/// `lead` and then `part`, if there is one.
fn after(lead: &str, part: &Option<impl Display>) -> String {
    part.as_ref()
        .map_or_else(String::new, |part| format!("{lead}{part}"))
}
