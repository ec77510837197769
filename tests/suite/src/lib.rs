//! What the suite and the benchmark share: the options that choose a device and its code.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use wavelock_host::{Backend, Code, Device, Module, Options};
use wavelock_sim::CodeObject;

/// What `cargo xtask dist` put into this program.
pub const EMBEDDED: Code<'static> = wavelock_host::kernels!();

/// The command-line options that choose a device and its code.
#[derive(Clone, Debug, clap::Args)]
pub struct DeviceArgs {
    /// What runs the kernels: hip, cuda or sim [default: a GPU that fits the code, else sim]
    #[arg(long)]
    pub backend: Option<Backend>,
    /// The target that the code was built for, such as gfx942, gfx1100-wave64 or sm_90
    #[arg(long)]
    pub gfx: Option<String>,
    /// A file from `cargo xtask build` [default: the code inside this program]
    #[arg(long, value_name = "FILE")]
    pub code: Option<PathBuf>,
}

impl DeviceArgs {
    /// Opens the device, and loads the code.
    pub fn open(&self) -> Result<Rig> {
        ensure!(
            self.code.is_some() || !EMBEDDED.is_empty(),
            "this program carries no kernels; start it through `cargo xtask`, pass `--code FILE`, \
             or pack it with `cargo xtask dist`"
        );
        let mut options = Options::new();
        if let Some(backend) = self
            .backend
            .or(self.is_for_nvidia().then_some(Backend::Cuda))
        {
            options = options.backend(backend);
        }
        // A file that is no code object is left for `load_file` to explain.
        let of_file = || Some(CodeObject::open(self.code.as_ref()?).ok()?.gfx().to_owned());
        let gfx = self.gfx.clone().or_else(of_file);
        if let Some(gfx) = &gfx {
            options = options.target(gfx);
        }
        let device = options.open(if self.code.is_some() { &[] } else { EMBEDDED })?;
        let from_file = self.code.as_ref().map(|path| device.load_file(path));
        let target = gfx.as_ref().unwrap_or(&device.info().target);
        Ok(Rig {
            target: target.split(':').take(1).collect::<String>().to_lowercase(),
            from_file: from_file.transpose()?,
            device,
        })
    }

    fn is_for_nvidia(&self) -> bool {
        let is_nvidia = |target: &str| target.to_lowercase().starts_with("sm_");
        match (&self.gfx, &self.code) {
            (Some(gfx), _) => is_nvidia(gfx),
            (None, Some(code)) => code.extension().is_some_and(|ending| ending == "ptx"),
            (None, None) => EMBEDDED.iter().all(|(target, _)| is_nvidia(target)),
        }
    }
}

/// An open device with its code loaded. It prints as a phrase that says what runs the kernels.
#[derive(Debug)]
pub struct Rig {
    /// The device.
    pub device: Device,
    /// What the code was built for, such as `gfx1100-wave64`.
    pub target: String,
    from_file: Option<Module>,
}

impl Rig {
    /// The code.
    pub fn module(&self) -> &Module {
        let module = self.from_file.as_ref().or(self.device.module().ok());
        module.expect("`open` loads either a file or embedded code")
    }

    /// What runs the kernels.
    pub fn backend(&self) -> Backend {
        self.device.info().backend
    }

    /// Whether it is a real GPU: not the simulator, and not the HIP stand-in that runs on it.
    pub fn is_hardware(&self) -> bool {
        self.backend() != Backend::Sim && !self.device.info().name.contains("stand-in")
    }
}

impl fmt::Display for Rig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, target) = (&self.device.info().name, &self.target);
        match self.backend() {
            Backend::Sim => write!(f, "the simulator, as {target} (no GPU)"),
            _ if !self.is_hardware() => write!(f, "the {name} (no GPU)"),
            backend => write!(f, "{name} ({target}), through {backend}"),
        }
    }
}
