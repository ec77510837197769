//! A module on the simulator.

use std::cell::RefCell;
use std::sync::Arc;

use wavelock_sim::{self as sim, CodeObject};

use super::Sim;
use crate::backend::{Program, Workgroup, amd};
use crate::dispatch::Dispatch;
use crate::signature::Signature;
use crate::{Result, Shape};

pub(super) struct SimProgram {
    sim: Arc<Sim>,
    module: sim::Module,
    /// The same code, unless `module` is a copy that formats the messages of panics.
    for_gpu: CodeObject,
    signatures: Vec<Signature>,
}

impl SimProgram {
    pub(super) fn load(sim: Arc<Sim>, code: &[u8]) -> Result<Self> {
        let [for_gpu, object] = parse_or_reuse(code)?;
        amd::check_target(&object, &sim.info.target)?;
        Ok(Self {
            signatures: amd::signatures(&object, &sim.info.target),
            module: sim.machine.system.load(sim.gpu, &object)?,
            for_gpu,
            sim,
        })
    }

    /// The launch for one of its own kernels, and the options that this needs.
    pub(super) fn prepare(&self, dispatch: &Dispatch) -> Result<(sim::Launch, sim::Options)> {
        let launch = self.launch(dispatch.kernel, dispatch.shape)?;
        let launch = launch
            .args(pack(dispatch))
            .dynamic_lds(dispatch.lds_bytes)
            .cooperative(dispatch.cooperative);
        let mut options = self.sim.options.clone();
        if let Some(bytes) = self.stack_for_messages(dispatch.kernel) {
            options = options.stack_bytes(bytes);
        }
        Ok((launch, options))
    }

    /// A stack for a kernel that has a dynamic one only to format a panic's message.
    ///
    /// On a GPU it cannot overflow, whatever `stack_bytes` is. So here it gets its own frame, and
    /// the default on top.
    fn stack_for_messages(&self, kernel: &Signature) -> Option<u32> {
        if self.for_gpu.kernel(&kernel.symbol).ok()?.dynamic_stack {
            return None;
        }
        let frame = self
            .module
            .code()
            .kernel(&kernel.symbol)
            .ok()?
            .scratch_bytes;
        let bytes = frame.saturating_add(sim::Options::DEFAULT_STACK_BYTES);
        Some(bytes.min(sim::Options::MAX_STACK_BYTES))
    }

    fn launch(&self, kernel: &Signature, shape: Shape) -> Result<sim::Launch> {
        let launch = sim::Launch::new(&self.module, &kernel.symbol)?;
        Ok(launch.grid(shape.grid()).block(shape.workgroup()))
    }
}

impl Program for SimProgram {
    fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    fn global(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.module.global(name).map(|range| range.start))
    }

    fn resident_workgroups(&self, kernel: usize, workgroup: Workgroup) -> Result<u32> {
        let launch = self.launch(&self.signatures[kernel], Shape::new(1, workgroup.threads))?;
        let launch = launch.dynamic_lds(workgroup.lds_bytes);
        Ok(launch.resident_workgroups(&self.sim.options))
    }
}

impl Drop for SimProgram {
    fn drop(&mut self) {
        let unloaded = self.sim.machine.system.unload(self.module.clone());
        debug_assert!(unloaded.is_ok(), "it is unloaded once, by its owner");
    }
}

/// A test opens a fresh device for each seed. Clones of a `CodeObject` share their decoded
/// instructions, so remembering the last one saves decoding them each time.
///
/// It returns what a GPU would run, and what the simulator does.
fn parse_or_reuse(code: &[u8]) -> Result<[CodeObject; 2]> {
    thread_local! {
        static LAST: RefCell<Option<(Vec<u8>, [CodeObject; 2])>> = const { RefCell::new(None) };
    }
    let parse = || match wavelock_gfx::unbundle(code) {
        (gpu, simulator) if gpu == simulator => amd::parse(code).map(|only| [only.clone(), only]),
        (gpu, simulator) => Ok([amd::parse(gpu)?, amd::parse(simulator)?]),
    };
    LAST.with_borrow_mut(|last| match last {
        Some((bytes, object)) if bytes == code => Ok(object.clone()),
        _ => Ok(last.insert((code.to_vec(), parse()?)).1.clone()),
    })
}

/// Lays the arguments out as the kernel reads them.
fn pack(dispatch: &Dispatch) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (parameter, value) in dispatch
        .kernel
        .parameters
        .iter()
        .zip(&dispatch.arguments.words)
    {
        bytes.resize(parameter.offset, 0);
        bytes.extend(&value[..parameter.size]);
    }
    bytes
}
