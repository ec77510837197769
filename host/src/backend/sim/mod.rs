//! The simulator.

mod machine;
mod program;
mod stream;

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::num::NonZeroU32;
use std::path::Path;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use wavelock_sim as sim;

use self::machine::Machine;
use self::program::SimProgram;
use self::stream::SimStream;
use super::{Allocation, Place, Program, RawStream, Runtime, Schedule};
use crate::dispatch::Dispatch;
use crate::memory::freeze;
use crate::turns::Turns;
use crate::watch::Watch;
use crate::{Backend, Code, DeviceInfo, Options, Report, Result, target};

/// Enough for a program that uses every GPU to meet a second.
const GPUS: u32 = 2;

/// A transfer goes through a copy. In pieces, that stays in the cache and takes no memory to speak of.
const PIECE: usize = 64 << 10;

pub(super) struct Sim {
    info: DeviceInfo,
    options: sim::Options,
    machine: Arc<Machine>,
    /// What the machine calls this GPU.
    gpu: usize,
    /// One `Launch` at a time, so that its seed alone decides its schedule.
    turns: Turns,
    /// How many launches and streams have kernels here that a host thread may be holding up.
    waiting_for_host: AtomicUsize,
}

pub(super) fn list(options: &Options) -> Result<Vec<DeviceInfo>> {
    let (target, count) = (
        choose(options, &[])?,
        options.simulated_gpus.unwrap_or(GPUS),
    );
    Ok((0..count).map(|index| info(target, index)).collect())
}

/// The target that `options` name, or else the first that `code` has.
fn choose(options: &Options, code: Code) -> Result<sim::Target> {
    let name = match (options.target.as_deref(), target::simulated(code).next()) {
        (Some(name), _) | (None, Some(name)) => target::processor(name),
        (None, None) if code.is_empty() => target::SIMULATED_BY_DEFAULT,
        (None, None) => return Err(target::no_code(code, target::SIMULATED_BY_DEFAULT)),
    };
    Ok(name.parse()?)
}

fn info(target: sim::Target, index: u32) -> DeviceInfo {
    DeviceInfo {
        backend: Backend::Sim,
        index,
        name: format!("simulated {target}"),
        target: target.to_string(),
        compute_units: None,
        shares_memory: true,
        clock_khz: NonZeroU32::new((sim::Gpu::CLOCK_HZ / 1000) as u32),
    }
}

impl Sim {
    pub(super) fn open(options: &Options, code: Code) -> Result<Self> {
        let target = choose(options, code)?;
        let index = options.gpu_among(options.simulated_gpus.unwrap_or(GPUS), Backend::Sim)?;
        // The deadline is for `Watch` to keep.
        let untimed = sim::Options::default().timeout(Duration::MAX);
        let mut sim_options = untimed.seed(options.seed.unwrap_or(0));
        sim_options = sim_options.stack_bytes(options.stack()?);
        if let Some(waves) = options.resident_waves {
            sim_options = sim_options.resident_waves(waves);
        }
        let machine = Machine::with_room_for(index);
        Ok(Self {
            info: info(target, index),
            options: sim_options,
            gpu: machine.system.add_gpu(target),
            machine,
            turns: Turns::default(),
            waiting_for_host: AtomicUsize::new(0),
        })
    }
}

impl Runtime for Sim {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn turns(&self) -> Option<&Turns> {
        Some(&self.turns)
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation> {
        match place {
            Place::Host => self.machine.allocate_on_host(bytes),
            Place::Device => {
                let address = self.machine.system.alloc(self.gpu, bytes as u64)?;
                Ok(Allocation::new(address, std::ptr::null_mut(), bytes))
            }
        }
    }

    unsafe fn adopt(&self, address: u64, bytes: usize) -> Result<Allocation> {
        // SAFETY: the caller's promise.
        unsafe { self.machine.adopt(address, bytes) }
    }

    unsafe fn free(&self, allocation: Allocation) {
        self.machine.free(allocation);
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range, though not that it is initialised.
        let from = unsafe { slice::from_raw_parts(from.cast::<MaybeUninit<u8>>(), bytes) };
        for (to, piece) in (to..).step_by(PIECE).zip(from.chunks(PIECE)) {
            self.machine.system.write(to, freeze(&mut piece.to_vec()))?;
        }
        Ok(())
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range, and has initialised it.
        let to = unsafe { slice::from_raw_parts_mut(to, bytes) };
        Ok(self.machine.system.read(from, to)?)
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        let zeros = vec![0; bytes.min(PIECE)];
        for (offset, len) in pieces(bytes) {
            self.machine.system.write(address + offset, &zeros[..len])?;
        }
        Ok(())
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        let mut piece = vec![0; bytes.min(PIECE)];
        for (offset, len) in pieces(bytes) {
            self.machine.system.read(from + offset, &mut piece[..len])?;
            self.machine.system.write(to + offset, &piece[..len])?;
        }
        Ok(())
    }

    fn load(self: Arc<Self>, code: &[u8], _: Option<&Path>) -> Result<Box<dyn Program>> {
        Ok(Box::new(SimProgram::load(self, code)?))
    }

    fn run(&self, dispatches: &[Dispatch], schedule: Schedule, watch: &Watch) -> Result<Report> {
        stream::run(self, dispatches, schedule, watch)
    }

    unsafe fn stream(self: Arc<Self>, _: Option<*mut c_void>) -> Result<Arc<dyn RawStream>> {
        Ok(Arc::new(SimStream::new(self)))
    }
}

/// The offset and the length of each piece of a transfer.
fn pieces(bytes: usize) -> impl Iterator<Item = (u64, usize)> {
    (0..bytes)
        .step_by(PIECE)
        .map(move |offset| (offset as u64, PIECE.min(bytes - offset)))
}
