//! Loaded code: checking a launch, running it, and saying how it ended.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::backend::{Dispatch, Program, Runtime, Schedule, Workgroup};
use crate::console::Console;
use crate::declaration::Compiled;
use crate::link::Link;
use crate::memory::{Block, Claim};
use crate::signature::Signature;
use crate::turns::Turns;
use crate::watch::Watch;
use crate::{
    Backend, Call, Device, Error, Fault, FindingKind, Launch, RawCall, Report, Result, Shape,
};

/// Long for a kernel, and short enough for a person to wait out.
const DEADLINE: Duration = Duration::from_secs(30);
/// The simulator is slow, and finds hangs by itself unless the kernel might be waiting for the host.
const SIMULATOR_DEADLINE: Duration = Duration::from_secs(600);

/// Code that is loaded on a [`Device`], with statics of its own.
///
/// A module runs one [`Launch`] at a time; those of other threads wait their turn, but not past
/// their deadline or their [`Stop`](crate::Stop).
///
/// ```no_run
/// let device = wavelock_host::Device::open(&[])?;
/// let module = device.load_file("kernels.hsaco")?;
/// for name in module.kernels() {
///     println!("{name} has waves of {}", module.wave_size(name)?);
/// }
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct Module {
    runtime: Arc<dyn Runtime>,
    program: Box<dyn Program>,
    /// For each of the program's signatures, read at the kernel's first typed launch.
    compiled: Vec<OnceLock<Compiled>>,
    link: Option<Link>,
    console: Option<Console>,
    /// One launch at a time, so that what the mailbox says is about that launch.
    turns: Turns,
    deadline: Option<Duration>,
}

impl Module {
    pub(crate) fn load(device: &Device, code: &[u8], path: Option<&Path>) -> Result<Self> {
        if wavelock_gfx::is_cut_bundle(code) {
            return Err(Error::BadCode("the file is cut short".into()));
        }
        let program = Arc::clone(&device.runtime).load(code, path)?;
        let (for_gpu, for_simulator) = wavelock_gfx::unbundle(code);
        let is_simulated = device.info().backend == Backend::Sim;
        let code = if is_simulated { for_simulator } else { for_gpu };
        Ok(Self {
            runtime: Arc::clone(&device.runtime),
            compiled: program
                .signatures()
                .iter()
                .map(|_| OnceLock::new())
                .collect(),
            link: Link::connect(&device.runtime, &*program, code)?,
            console: Console::connect(&device.runtime, &*program, device.console_bytes)?,
            turns: Turns::default(),
            program,
            deadline: device.deadline,
        })
    }

    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.program.signatures().iter().map(|kernel| &*kernel.name)
    }

    /// The lanes in each wave of `kernel`: 32 or 64.
    pub fn wave_size(&self, kernel: &str) -> Result<u32> {
        Ok(self.signature(kernel)?.wave_size)
    }

    /// How many workgroups of `kernel`, each of `threads` threads, the device holds at once. A
    /// kernel with a grid barrier can have no more.
    pub fn max_resident_workgroups(&self, kernel: &str, threads: u32) -> Result<u32> {
        self.max_resident_workgroups_of(&Call::new(kernel), threads)
    }

    /// Like [`max_resident_workgroups`](Self::max_resident_workgroups), and counts the LDS that
    /// `call` sizes at launch.
    pub fn max_resident_workgroups_of(&self, call: &Call<'_>, threads: u32) -> Result<u32> {
        let kernel = self.signature(call.name())?;
        let workgroup = self.workgroup(kernel, Shape::new(1, threads), call.lds_bytes())?;
        self.program.resident_workgroups(kernel, workgroup)
    }

    /// Runs one of this module's kernels, as [`Device::launch`] does.
    pub fn launch<'a>(&self, call: impl Into<RawCall<'a>>, shape: Shape) -> Result<Report> {
        self.run(Launch::new(call, shape))
    }

    /// Runs this module's kernels, as [`Device::run`] does.
    pub fn run(&self, launch: Launch<'_>) -> Result<Report> {
        let calls = || launch.calls.iter().map(|(call, _)| call);
        let dispatches = launch
            .calls
            .iter()
            .map(|(call, shape)| self.dispatch(call, *shape));
        let dispatches = dispatches.collect::<Result<Vec<_>>>()?;
        let _claims = claim_buffers(&launch)?;
        let shares_memory = calls().flat_map(RawCall::blocks).any(Block::is_shared);
        let schedule = Schedule {
            seed: launch.seed,
            host_takes_part: shares_memory || launch.stop.is_some(),
        };
        let backend = self.runtime.info().backend;
        let finds_hangs = backend == Backend::Sim && !schedule.host_takes_part;
        let by_default = if finds_hangs {
            SIMULATOR_DEADLINE
        } else {
            DEADLINE
        };
        let deadline = launch.deadline.or(self.deadline).unwrap_or(by_default);
        let names = calls()
            .map(|call| call.name)
            .collect::<Vec<_>>()
            .join(" + ");

        let mailbox = self.link.as_ref().map(Link::mailbox);
        let watch = Watch::start(names, backend, deadline, launch.stop, mailbox);
        let _module = self.turns.take(&watch)?;
        let _device = self
            .runtime
            .turns()
            .map(|turns| turns.take(&watch))
            .transpose()?;
        let result = self.program.run(&dispatches, schedule, &watch);
        let console = self.console.as_ref();
        let lost_lines = console.map_or(Ok(0), |console| console.flush(&watch.kernel));
        let report = match &self.link {
            Some(link) => explain(result, link, console, &watch),
            None => result,
        }?;
        Ok(Report {
            lost_lines: lost_lines?,
            ..report
        })
    }

    fn signature(&self, name: &str) -> Result<&Signature> {
        Ok(&self.program.signatures()[self.position(name)?])
    }

    fn position(&self, name: &str) -> Result<usize> {
        let find = |name| self.kernels().position(|kernel| kernel == name);
        // `stringify!` keeps the prefix of a raw identifier.
        let found = find(name).or_else(|| find(name.strip_prefix("r#")?));
        found.ok_or_else(|| Error::UnknownKernel {
            name: name.to_owned(),
            available: self.kernels().map(str::to_owned).collect(),
        })
    }

    fn compiled(&self, index: usize) -> Result<&Compiled> {
        if let Some(compiled) = self.compiled[index].get() {
            return Ok(compiled);
        }
        let symbol = &self.program.signatures()[index].symbol;
        let compiled = Compiled::read(self.link.as_ref(), &*self.program, symbol)?;
        Ok(self.compiled[index].get_or_init(|| compiled))
    }

    /// Checks all that can be checked before the kernel runs.
    fn dispatch(&self, call: &RawCall<'_>, shape: Shape) -> Result<Dispatch<'_>> {
        let index = self.position(call.name)?;
        let kernel = &self.program.signatures()[index];
        let bad_arguments = |reason| Error::BadArguments {
            kernel: kernel.name.clone(),
            reason,
        };
        if let Some(declaration) = &call.declaration {
            declaration
                .check(self.compiled(index)?)
                .map_err(bad_arguments)?;
        }
        let (sizes, arguments) = call.encode();
        kernel.check(&sizes).map_err(bad_arguments)?;
        if !call.blocks().all(|block| block.belongs_to(&self.runtime)) {
            let reason = "one is in the memory of another `Device`; allocate it on this one";
            return Err(bad_arguments(reason.into()));
        }
        let workgroup = self.workgroup(kernel, shape, call.lds_bytes)?;
        if call.cooperative {
            self.check_residency(kernel, shape, workgroup)?;
        }
        Ok(Dispatch {
            kernel,
            shape,
            arguments,
            cooperative: call.cooperative,
            lds_bytes: workgroup.lds_bytes,
        })
    }

    /// Checks the shape, and the LDS that a launch asks for.
    fn workgroup(&self, kernel: &Signature, shape: Shape, lds_bytes: usize) -> Result<Workgroup> {
        let checked = shape.check(kernel.max_threads, self.runtime.info().backend);
        checked.map_err(|reason| Error::BadShape {
            kernel: kernel.name.clone(),
            shape,
            reason,
        })?;
        let spare = kernel.spare_lds_bytes;
        if lds_bytes > spare as usize {
            return Err(Error::BadArguments {
                kernel: kernel.name.clone(),
                reason: format!(
                    "they ask for {lds_bytes} bytes of LDS, and a workgroup has {spare} to spare; \
                     pass smaller lengths"
                ),
            });
        }
        Ok(Workgroup {
            threads: shape.workgroup_size() as u32,
            lds_bytes: lds_bytes as u32,
        })
    }

    fn check_residency(
        &self,
        kernel: &Signature,
        shape: Shape,
        workgroup: Workgroup,
    ) -> Result<()> {
        let limit = self.program.resident_workgroups(kernel, workgroup)?;
        if shape.workgroups() > limit.into() {
            return Err(Error::NotResident {
                kernel: kernel.name.clone(),
                workgroups: shape.workgroups(),
                limit,
            });
        }
        Ok(())
    }
}

/// Reserves the memory that each kernel borrows, for as long as the launch waits or runs.
fn claim_buffers<'a>(launch: &'a Launch<'_>) -> Result<Vec<Claim<'a>>> {
    let mut claims = Vec::new();
    for (call, _) in &launch.calls {
        for (region, exclusive) in call.regions() {
            claims.push(region.claim(exclusive).ok_or_else(|| {
                Error::BadArguments {
                    kernel: call.name.to_owned(),
                    reason: "a clone of this call, or another use of its memory, is under way, and one of them \
                         has it as `&mut`; run them one after another, or give each its own buffer"
                        .into(),
                }
            })?);
        }
    }
    Ok(claims)
}

/// Puts what the kernel reported in the place of what followed from it: a wave that ends early
/// leaves locks held and barriers short, which the simulator finds.
fn explain(
    result: Result<Report>,
    link: &Link,
    console: Option<&Console>,
    watch: &Watch,
) -> Result<Report> {
    // The kernel still runs, and the request to stop must stay in its mailbox.
    if let Err(
        Error::Hung {
            simulated: false, ..
        }
        | Error::DeviceLost,
    ) = result
    {
        return result;
    }
    // Nothing ran, so there is nothing to report or to clear.
    if let Err(
        Error::Deadline { started: false, .. }
        | Error::Stopped { started: false, .. }
        | Error::TooManyKernels { .. },
    ) = result
    {
        return result;
    }
    let (thread, message) = console.and_then(Console::take_panic).unzip();
    let report = link.take_report().and_then(|report| {
        if report.is_some() || result.is_err() {
            link.clear_leftovers()?;
        }
        Ok(report)
    });
    match report {
        _ if matches!(result, Err(Error::Runtime { .. })) => result,
        Err(error) => Err(error),
        Ok(None) => result,
        Ok(Some(report)) if report.fault == Fault::Stopped => Err(after_stop(result, watch)),
        Ok(Some(report)) => Err(Error::Fault {
            kernel: watch.kernel.clone(),
            fault: report.fault,
            location: link.location(&report),
            message,
            thread,
        }),
    }
}

/// How a launch ended in which some waves stopped on request. It is a clean stop only if all did.
fn after_stop(result: Result<Report>, watch: &Watch) -> Error {
    match result {
        Err(Error::Findings(findings)) => match findings.last().map(|last| last.kind) {
            Some(FindingKind::Hang(_) | FindingKind::Timeout) => watch.hung(),
            Some(kind) if kind.is_fatal() => Error::Findings(findings),
            _ => watch.stopped(),
        },
        Err(error) => error,
        Ok(_) => watch.stopped(),
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Module ")?;
        f.debug_set().entries(self.kernels()).finish()
    }
}
