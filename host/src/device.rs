//! An open GPU, real or simulated.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::backend::{self, Runtime};
use crate::{
    Backend, Code, Error, Launch, Module, Options, RawCall, Report, Result, Shape, target,
};

/// Code for one GPU takes a few MiB at most.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// A GPU, real or simulated, with the kernels that it was opened with.
///
/// ```
/// let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let input = device.buffer(&[1_u32, 2, 3])?;
/// println!("{} holds {} values", device.info().name, input.len());
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct Device {
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) console_bytes: u32,
    pub(crate) module: Option<Module>,
}

/// What a [`Device`] is.
///
/// ```
/// let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
/// let info = device.info();
/// println!("{} ({}) through {}", info.name, info.target, info.backend);
/// # Ok::<(), wavelock_host::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What runs the kernels.
    pub backend: Backend,
    /// Its place among the back end's GPUs, as [`Options::gpu`] and the runtime count them.
    pub index: u32,
    /// The product's name, or `simulated` and the target.
    pub name: String,
    /// The processor, such as `gfx942` or `sm_90`.
    pub target: String,
    /// A real GPU's compute units: WGPs on RDNA, and SMs on NVIDIA.
    pub compute_units: Option<u32>,
    /// Whether kernels' atomics work on host memory, as [`Device::shared`] needs. ROCm 5 does not
    /// say, and then this is false.
    pub shares_memory: bool,
    /// The rate of an AMD GPU's fixed-rate clock.
    pub(crate) clock_khz: Option<NonZeroU32>,
}

impl Device {
    /// Opens the first AMD GPU if there is one, else the simulator, and loads the code that fits it.
    ///
    /// `code` is usually [`kernels!()`](crate::kernels), and may be empty. [`Options`] has the
    /// other choices, and the environment variables that override these.
    pub fn open(code: Code<'_>) -> Result<Self> {
        Options::new().open(code)
    }

    pub(crate) fn new(options: &Options, code: Code<'_>) -> Result<Self> {
        let mut device = Self {
            runtime: backend::open(options, code)?,
            deadline: options.deadline,
            console_bytes: options.console_bytes(),
            module: None,
        };
        if !code.is_empty() {
            let code = target::choose(code, &device.info().target, options.target.as_deref())?;
            device.module = Some(device.load(code)?);
        }
        Ok(device)
    }

    /// What this device is.
    pub fn info(&self) -> &DeviceInfo {
        self.runtime.info()
    }

    /// Runs a kernel, and waits for it until [the deadline](Options::deadline).
    pub fn launch<'a>(&self, call: impl Into<RawCall<'a>>, shape: Shape) -> Result<Report> {
        self.module()?.launch(call, shape)
    }

    /// Runs several kernels at once, or one with settings of its own, and waits for them.
    pub fn run(&self, launch: Launch<'_>) -> Result<Report> {
        self.module()?.run(launch)
    }

    /// The code that the device was opened with. Fails if there was none.
    pub fn module(&self) -> Result<&Module> {
        let no_code = || target::no_code(&[], &self.info().target);
        self.module.as_ref().ok_or_else(no_code)
    }

    /// Checks and loads more code: an AMD code object, or for CUDA, PTX or a cubin.
    pub fn load(&self, code: &[u8]) -> Result<Module> {
        Module::load(self, code, None)
    }

    /// Like [`load`](Self::load), from a file of at most 256 MiB.
    pub fn load_file(&self, path: impl AsRef<Path>) -> Result<Module> {
        let (path, mut code) = (path.as_ref(), Vec::new());
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut code))
            .map_err(|cause| Error::Io {
                path: path.to_owned(),
                cause,
            })?;
        if code.len() as u64 > MAX_FILE_BYTES {
            let path = path.display();
            return Err(Error::BadCode(format!(
                "{path} is over the limit of 256 MiB"
            )));
        }
        Module::load(self, &code, Some(path))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info().name).finish()
    }
}
