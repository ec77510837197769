//! The simulator.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::num::NonZeroU32;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{slice, thread};

use wavelock_sim::{self as sim, CodeObject, Finding, FindingKind};

use super::{ALIGNMENT, Allocation, Dispatch, Place, Program, Runtime, Schedule, Workgroup, amd};
use crate::memory::freeze;
use crate::signature::{Signature, name_of};
use crate::turns::Turns;
use crate::watch::Watch;
use crate::{Backend, Code, DeviceInfo, Error, Options, Report, Result, Shape, lock, target};

const WATCH_INTERVAL: Duration = Duration::from_millis(5);
/// The instructions in which kernels can stop as they would on a GPU, before the run is cancelled.
/// That is about 60,000 for each wave of a full GPU.
const GRACE: u64 = 30_000_000;

/// A transfer goes through a copy. In pieces, that stays in the cache and takes no memory to speak of.
const PIECE: usize = 64 << 10;

pub(super) struct Sim {
    info: DeviceInfo,
    options: sim::Options,
    /// A launch takes its turn first, so that it never blocks on `machine` behind another.
    turns: Turns,
    /// Locked for the whole of a run.
    machine: Mutex<Machine>,
    /// What was dropped during a run, by a thread that the kernel might be waiting for.
    postponed: Mutex<Vec<Release>>,
}

struct Machine {
    gpu: sim::Gpu,
    /// The memory behind each mapping, by its address.
    mapped: HashMap<u64, Vec<u8>>,
}

enum Release {
    Memory(u64),
    Module(sim::Module),
}

impl Sim {
    /// Simulates the target that `options` name, or else the first that `code` has.
    pub(super) fn open(options: &Options, code: Code) -> Result<Self> {
        let name = match (options.target.as_deref(), target::simulated(code).next()) {
            (Some(name), _) | (None, Some(name)) => target::processor(name),
            (None, None) if code.is_empty() => target::SIMULATED_BY_DEFAULT,
            (None, None) => return Err(target::no_code(code, target::SIMULATED_BY_DEFAULT)),
        };
        let target: sim::Target = name.parse()?;
        // The deadline is for `Watch` to keep.
        let untimed = sim::Options::default().timeout(Duration::MAX);
        let mut sim_options = untimed.seed(options.seed.unwrap_or(0));
        sim_options = sim_options.stack_bytes(options.stack()?);
        if let Some(waves) = options.resident_waves {
            sim_options = sim_options.resident_waves(waves);
        }
        Ok(Self {
            info: DeviceInfo {
                backend: Backend::Sim,
                name: format!("simulated {target}"),
                target: target.to_string(),
                compute_units: None,
                shares_memory: true,
                clock_khz: NonZeroU32::new((sim::Gpu::CLOCK_HZ / 1000) as u32),
            },
            options: sim_options,
            turns: Turns::default(),
            machine: Mutex::new(Machine {
                gpu: sim::Gpu::new(target),
                mapped: HashMap::new(),
            }),
            postponed: Mutex::default(),
        })
    }

    fn release(&self, release: Release) {
        let mut postponed = lock(&self.postponed);
        postponed.push(release);
        let Ok(mut machine) = self.machine.try_lock() else {
            return;
        };
        for release in postponed.drain(..) {
            let freed = match release {
                Release::Memory(address) => {
                    let freed = machine.gpu.free(address);
                    machine.mapped.remove(&address);
                    freed
                }
                Release::Module(module) => machine.gpu.unload(module),
            };
            debug_assert!(freed.is_ok(), "each is released once, by its owner");
        }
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
        let mut machine = lock(&self.machine);
        if place == Place::Device {
            let address = machine.gpu.alloc(bytes as u64)?;
            return Ok(Allocation::new(address, std::ptr::null_mut()));
        }
        // A vector of zero bytes takes no pages until it is used, as most of a console never is.
        let mut memory = vec![0_u8; bytes + ALIGNMENT];
        let start = memory.as_mut_ptr();
        let host = start.wrapping_add(start.align_offset(ALIGNMENT));
        // SAFETY: a vector's pointer is never null, and `mapped` keeps its memory where it is
        // until the mapping has ended.
        let address = unsafe { machine.gpu.map_host(NonNull::new_unchecked(host), bytes) }?;
        machine.mapped.insert(address, memory);
        Ok(Allocation::new(address, host))
    }

    unsafe fn free(&self, allocation: Allocation) {
        self.release(Release::Memory(allocation.address));
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range, though not that it is initialised.
        let from = unsafe { slice::from_raw_parts(from.cast::<MaybeUninit<u8>>(), bytes) };
        let mut machine = lock(&self.machine);
        for (to, piece) in (to..).step_by(PIECE).zip(from.chunks(PIECE)) {
            machine.gpu.write(to, freeze(&mut piece.to_vec()))?;
        }
        Ok(())
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range, and has initialised it.
        let to = unsafe { slice::from_raw_parts_mut(to, bytes) };
        Ok(lock(&self.machine).gpu.read(from, to)?)
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        let (mut machine, zeros) = (lock(&self.machine), vec![0; bytes.min(PIECE)]);
        for (offset, len) in pieces(bytes) {
            machine.gpu.write(address + offset, &zeros[..len])?;
        }
        Ok(())
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        let (mut machine, mut piece) = (lock(&self.machine), vec![0; bytes.min(PIECE)]);
        for (offset, len) in pieces(bytes) {
            machine.gpu.read(from + offset, &mut piece[..len])?;
            machine.gpu.write(to + offset, &piece[..len])?;
        }
        Ok(())
    }

    fn load(self: Arc<Self>, code: &[u8], _: Option<&Path>) -> Result<Box<dyn Program>> {
        let [for_gpu, object] = parse_or_reuse(code)?;
        amd::check_target(&object, &self.info.target)?;
        let module = lock(&self.machine).gpu.load(&object)?;
        Ok(Box::new(SimProgram {
            signatures: amd::signatures(&object, &self.info.target),
            module,
            for_gpu,
            sim: self,
        }))
    }
}

/// The offset and the length of each piece of a transfer.
fn pieces(bytes: usize) -> impl Iterator<Item = (u64, usize)> {
    (0..bytes)
        .step_by(PIECE)
        .map(move |offset| (offset as u64, PIECE.min(bytes - offset)))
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

struct SimProgram {
    sim: Arc<Sim>,
    module: sim::Module,
    /// The same code, unless `module` is a copy that formats the messages of panics.
    for_gpu: CodeObject,
    signatures: Vec<Signature>,
}

impl SimProgram {
    /// A stack for kernels that have a dynamic one only to format a panic's message.
    ///
    /// On a GPU they cannot overflow, whatever `stack_bytes` is. So here they get their own frames,
    /// and the default on top.
    fn stack_for_messages(&self, dispatches: &[Dispatch]) -> Option<u32> {
        let mut frame = 0;
        for Dispatch { kernel, .. } in dispatches {
            if self.for_gpu.kernel(&kernel.symbol).ok()?.dynamic_stack {
                return None;
            }
            frame = frame.max(
                self.module
                    .code()
                    .kernel(&kernel.symbol)
                    .ok()?
                    .scratch_bytes,
            );
        }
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

    fn resident_workgroups(&self, kernel: &Signature, workgroup: Workgroup) -> Result<u32> {
        let launch = self.launch(kernel, Shape::new(1, workgroup.threads))?;
        let launch = launch.dynamic_lds(workgroup.lds_bytes);
        Ok(launch.resident_workgroups(&self.sim.options))
    }

    fn run(&self, dispatches: &[Dispatch], schedule: Schedule, watch: &Watch) -> Result<Report> {
        let launch = |dispatch: &Dispatch| {
            let launch = self.launch(dispatch.kernel, dispatch.shape)?;
            Ok(launch
                .args(pack(dispatch))
                .dynamic_lds(dispatch.lds_bytes)
                .cooperative(dispatch.cooperative))
        };
        let launches = dispatches.iter().map(launch).collect::<Result<Vec<_>>>()?;
        let cancel = Arc::new(AtomicBool::new(false));
        let mut options = self
            .sim
            .options
            .clone()
            .cancel(Arc::clone(&cancel))
            .cancel_grace(GRACE);
        options = options.host_threads(schedule.host_takes_part);
        if let Some(bytes) = self.stack_for_messages(dispatches) {
            options = options.stack_bytes(bytes);
        }
        if let Some(seed) = schedule.seed {
            options = options.seed(seed);
        }

        let (running, ended) = mpsc::channel::<()>();
        let report = thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    cancel.store(watch.check(Duration::ZERO).is_err(), Relaxed);
                }
            });
            let _until_this_returns = running;
            lock(&self.sim.machine).gpu.run(&launches, &options)
        })?;
        match &report.findings[..] {
            [] => Ok(Report {
                time: None,
                counts: Some(report.counts),
                lost_lines: 0,
            }),
            // Only `cancel` times a run out.
            [only] if only.kind == FindingKind::Timeout => Err(watch.hung()),
            _ => Err(Error::Findings(
                report.findings.into_iter().map(with_names).collect(),
            )),
        }
    }
}

impl Drop for SimProgram {
    fn drop(&mut self) {
        self.sim.release(Release::Module(self.module.clone()));
    }
}

/// Puts the kernels' names in the place of their symbols.
fn with_names(mut finding: Finding) -> Finding {
    for site in [&mut finding.site].into_iter().chain(&mut finding.other) {
        site.kernel = name_of(&site.kernel);
    }
    finding
}

/// Lays the arguments out as the kernel reads them.
fn pack(dispatch: &Dispatch) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (parameter, value) in dispatch.kernel.parameters.iter().zip(&dispatch.arguments) {
        bytes.resize(parameter.offset, 0);
        bytes.extend(&value[..parameter.size]);
    }
    bytes
}
