//! Choosing and configuring a device.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use crate::{Code, Device, DeviceInfo, Error, Result, backend, target};

/// What runs the kernels.
///
/// ```
/// use wavelock_host::Backend;
///
/// assert_eq!("sim".parse::<Backend>()?, Backend::Sim);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// An AMD GPU. Needs the cargo feature `hip`.
    Hip,
    /// An NVIDIA GPU. Needs the cargo feature `cuda`.
    Cuda,
    /// The simulator, which runs AMD code on the CPU and checks it for hangs and races.
    Sim,
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = [Self::Hip, Self::Cuda, Self::Sim].into_iter();
        all.find(|backend| backend.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                Error::BadSetting(format!(
                    "no back end is named {name:?}; use hip, cuda or sim"
                ))
            })
    }
}

impl Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hip => "hip",
            Self::Cuda => "cuda",
            Self::Sim => "sim",
        })
    }
}

/// Opens a [`Device`] with settings of your own.
///
/// What is not set here is taken from the environment variable that each method names, if that is
/// set.
///
/// ```
/// use wavelock_host::{Backend, Options};
///
/// let device = Options::new().backend(Backend::Sim).target("gfx1100").seed(7).open(&[])?;
/// assert_eq!(device.info().name, "simulated gfx1100");
/// # Ok::<(), wavelock_host::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) backend: Option<Backend>,
    pub(crate) gpu: Option<u32>,
    pub(crate) simulated_gpus: Option<u32>,
    pub(crate) target: Option<String>,
    pub(crate) seed: Option<u64>,
    pub(crate) resident_waves: Option<u32>,
    pub(crate) deadline: Option<Duration>,
    stack_bytes: Option<u32>,
    print_bytes: Option<u32>,
}

impl Options {
    /// The settings that [`Device::open`] uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// The back end (`WAVELOCK_BACKEND`): by default HIP if there is an AMD GPU, else the simulator.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Which of the GPUs that [`list`](Self::list) finds to open (`WAVELOCK_GPU`): 0 by default.
    pub fn gpu(mut self, index: u32) -> Self {
        self.gpu = Some(index);
        self
    }

    /// How many GPUs the simulator lists: 2 by default.
    pub fn simulated_gpus(mut self, count: u32) -> Self {
        self.simulated_gpus = Some(count);
        self
    }

    /// Which embedded code to load (`WAVELOCK_TARGET`), such as `gfx942` or `gfx1100-wave64`: by
    /// default the one that fits the GPU. The simulator becomes that GPU.
    pub fn target(mut self, target: &str) -> Self {
        self.target = Some(target::normalize(target));
        self
    }

    /// The simulator's schedule (`WAVELOCK_SEED`): 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// How many waves the simulator holds at once: 512 by default.
    pub fn resident_waves(mut self, waves: u32) -> Self {
        self.resident_waves = Some(waves);
        self
    }

    /// How long each launch may take (`WAVELOCK_DEADLINE`, in seconds).
    ///
    /// The default is 30 seconds. The simulator is slow and finds hangs by itself, so there it is
    /// 10 minutes, unless host threads take part in the launch.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// The stack of each lane (`WAVELOCK_STACK`), on every back end: 16,384 bytes by default, and
    /// at most 131,056.
    ///
    /// It matters only to a kernel that recurses or calls through a pointer, as `core`'s sorts and
    /// formatting do; the compiler works out what any other needs. A GPU may not notice an
    /// overflow, but the simulator does.
    pub fn stack_bytes(mut self, bytes: u32) -> Self {
        self.stack_bytes = Some(bytes);
        self
    }

    /// The room for what one launch prints with [`wavelock::println!`] (`WAVELOCK_PRINT_BYTES`):
    /// 1 MiB by default. A line takes 64 bytes for each 56 of its own, or part of them.
    pub fn print_bytes(mut self, bytes: u32) -> Self {
        self.print_bytes = Some(bytes);
        self
    }

    /// Opens the device, and loads the one of `code`'s objects that fits it.
    pub fn open(&self, code: Code<'_>) -> Result<Device> {
        Device::new(&self.clone().or_environment()?, code)
    }

    /// The back end's GPUs, in its runtime's order. This opens none of them.
    ///
    /// ```
    /// let options = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim);
    /// for info in options.list()? {
    ///     let device = options.clone().gpu(info.index).open(&[])?;
    ///     println!("GPU {} is a {}", info.index, device.info().name);
    /// }
    /// # Ok::<(), wavelock_host::Error>(())
    /// ```
    pub fn list(&self) -> Result<Vec<DeviceInfo>> {
        backend::list(&self.clone().or_environment()?)
    }

    pub(crate) fn or_environment(mut self) -> Result<Self> {
        let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        let name = |text: &str| Some(target::normalize(text));
        fill(
            &mut self.backend,
            "WAVELOCK_BACKEND",
            "hip, cuda or sim",
            parse,
        )?;
        fill(&mut self.gpu, "WAVELOCK_GPU", "a GPU's index", parse)?;
        fill(&mut self.target, "WAVELOCK_TARGET", "a target's name", name)?;
        fill(&mut self.seed, "WAVELOCK_SEED", "a whole number", parse)?;
        fill(
            &mut self.deadline,
            "WAVELOCK_DEADLINE",
            "a number of seconds",
            seconds,
        )?;
        fill(
            &mut self.stack_bytes,
            "WAVELOCK_STACK",
            "the stack of each lane, as a number of bytes",
            parse,
        )?;
        fill(
            &mut self.print_bytes,
            "WAVELOCK_PRINT_BYTES",
            "a number of bytes below 4 GiB",
            parse,
        )?;
        Ok(self)
    }

    /// The index of the chosen GPU, if it is one of the `count` that `backend` has.
    pub(crate) fn gpu_among(&self, count: u32, backend: Backend) -> Result<u32> {
        match self.gpu.unwrap_or(0) {
            index if index < count => Ok(index),
            index => Err(Error::Unavailable {
                backend,
                reason: format!(
                    "it has no GPU {index}; set `gpu` or WAVELOCK_GPU to less than {count}"
                ),
            }),
        }
    }

    pub(crate) fn console_bytes(&self) -> u32 {
        self.print_bytes.unwrap_or(1 << 20)
    }

    /// The stack of each lane, rounded up as HIP and CUDA round it.
    pub(crate) fn stack(&self) -> Result<u32> {
        const MAX: u32 = wavelock_sim::Options::MAX_STACK_BYTES;
        match self.stack_bytes {
            None => Ok(wavelock_sim::Options::DEFAULT_STACK_BYTES),
            Some(bytes @ 1..=MAX) => Ok(bytes.next_multiple_of(16)),
            Some(bytes) => Err(Error::BadSetting(format!(
                "a lane cannot have a stack of {bytes} bytes; set `stack_bytes` or WAVELOCK_STACK \
                 to between 1 and {MAX}"
            ))),
        }
    }
}

fn parse<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

/// Gives an unset `setting` the value of `variable`, unless that is unset or empty too.
fn fill<T>(
    setting: &mut Option<T>,
    variable: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<()> {
    let text = std::env::var_os(variable).unwrap_or_default();
    if setting.is_none() && !text.is_empty() {
        let bad = || Error::BadSetting(format!("{variable} is {text:?}; set it to {expected}"));
        *setting = Some(
            text.to_str()
                .map(str::trim)
                .and_then(parse)
                .ok_or_else(bad)?,
        );
    }
    Ok(())
}
