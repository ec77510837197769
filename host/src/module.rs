//! Loaded code, and launches that are waited for.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, iter};

use crate::backend::{Program, Runtime, Schedule, Work};
use crate::call::CallRef;
use crate::console::Console;
use crate::declaration::Compiled;
use crate::dispatch::Arguments;
use crate::link::Link;
use crate::memory::Holder;
use crate::turns::Turns;
use crate::users::Users;
use crate::watch::Watch;
use crate::{Backend, Call, Device, Error, Launch, RawCall, Report, Result, Shape, outcome};

/// Code that is loaded on a [`Device`], with statics of its own.
///
/// A module runs one [`Launch`] at a time; those of other threads wait their turn, but not past
/// their deadline or their [`Stop`](crate::Stop). The work of [streams](crate::Stream) runs beside it.
///
/// ```no_run
/// let device = wavelock_host::Device::open(&[])?;
/// let module = device.load_file("kernels.hsaco")?;
/// for name in module.kernels() {
///     println!("{name} has waves of {}", module.wave_size(name)?);
/// }
/// # Ok::<(), wavelock_host::Error>(())
/// ```
pub struct Module(pub(crate) Arc<Instance>);

/// A module, which stays loaded for as long as a stream has work in it.
pub(crate) struct Instance {
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) program: Box<dyn Program>,
    /// Each kernel's place among the program's signatures.
    positions: HashMap<String, usize>,
    /// For each of those, read at the kernel's first typed launch.
    compiled: Vec<OnceLock<Compiled>>,
    pub(crate) users: Users,
    /// One `Launch` at a time, so that what the mailbox says is not about another.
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
        let names = program.signatures().iter().map(|it| it.name.clone());
        Ok(Self(Arc::new(Instance {
            runtime: Arc::clone(&device.runtime),
            compiled: iter::repeat_with(OnceLock::new).take(names.len()).collect(),
            positions: names.zip(0..).collect(),
            users: Users::new(
                Link::connect(&device.runtime, &*program, code)?,
                Console::connect(&device.runtime, &*program, device.console_bytes)?,
            ),
            turns: Turns::default(),
            program,
            deadline: device.deadline,
        })))
    }

    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.0.kernels()
    }

    /// The lanes in each wave of `kernel`: 32 or 64.
    pub fn wave_size(&self, kernel: &str) -> Result<u32> {
        Ok(self.0.program.signatures()[self.0.position(kernel)?].wave_size)
    }

    /// How many workgroups of `kernel`, each of `threads` threads, the device holds at once. A
    /// kernel with a grid barrier can have no more.
    pub fn max_resident_workgroups(&self, kernel: &str, threads: u32) -> Result<u32> {
        self.max_resident_workgroups_of(&Call::new(kernel), threads)
    }

    /// Like [`max_resident_workgroups`](Self::max_resident_workgroups), and counts the LDS that
    /// `call` sizes at launch.
    pub fn max_resident_workgroups_of(&self, call: &Call<'_>, threads: u32) -> Result<u32> {
        let (index, program) = (self.0.position(call.name())?, &self.0.program);
        let (kernel, shape) = (&program.signatures()[index], Shape::new(1, threads));
        program.resident_workgroups(index, self.0.workgroup(kernel, shape, call.lds_bytes())?)
    }

    /// Runs one of this module's kernels, as [`Device::launch`] does.
    pub fn launch<'a>(&self, call: impl Into<RawCall<'a>>, shape: Shape) -> Result<Report> {
        self.run(Launch::new(call, shape))
    }

    /// Runs this module's kernels, as [`Device::run`] does.
    pub fn run(&self, launch: Launch<'_>) -> Result<Report> {
        let runtime = &self.0.runtime;
        let calls = launch.calls.iter();
        let calls =
            Vec::from_iter(calls.map(|(module, call, shape)| {
                (&module.unwrap_or(self).0, CallRef::from(call), *shape)
            }));
        let mut arguments = Vec::from_iter(calls.iter().map(|_| Arguments::default()));
        let mut dispatches = Vec::new();
        for (&(module, call, shape), arguments) in calls.iter().zip(&mut arguments) {
            module.check_is_on(runtime, call)?;
            dispatches.push(module.dispatch(call, shape, arguments)?);
        }

        // The memory is reserved for as long as the launch waits or runs.
        let (mut claims, mut host_takes_part) = (Vec::new(), launch.stop.is_some());
        for &(_, call, _) in &calls {
            for (region, access) in call.regions() {
                let claim = region.claim(Holder::Host, access);
                claims.push(claim.ok_or_else(|| call.in_use())?);
                host_takes_part |= region.block().is_shared();
            }
        }

        // Turns are taken in the order of the addresses, so that two launches cannot deadlock.
        let mut modules = Vec::from_iter(calls.iter().map(|call| call.0));
        modules.sort_by_key(|module| Arc::as_ptr(module));
        modules.dedup_by_key(|module| Arc::as_ptr(module));
        let watch = Watch::new(
            Vec::from_iter(calls.iter().map(|call| call.1.name)).join(" + "),
            runtime.info().backend,
            launch.deadline.or(self.0.deadline),
            launch.stop,
            host_takes_part,
            modules.iter().copied(),
        );
        let turns = modules.iter().map(|module| &module.turns);
        let turns = turns.chain(runtime.turns()).map(|turns| turns.take(&watch));
        let _turns = turns.collect::<Result<Vec<_>>>()?;

        let running = Arc::new(Running::default());
        let work: Arc<dyn Work> = running.clone();
        let joined = calls
            .iter()
            .try_for_each(|(module, call, _)| module.users.join(&work, call.name, &watch));
        let schedule = Schedule {
            seed: launch.seed,
            host_takes_part,
        };
        let result = joined.and_then(|()| runtime.run(&dispatches, schedule, &watch));
        running.has_ended.store(true, Release);
        let (report, lost_lines) = outcome::conclude(result, modules, &work, &watch)?;
        Ok(Report {
            lost_lines,
            ..report
        })
    }
}

impl Instance {
    fn kernels(&self) -> impl Iterator<Item = &str> {
        self.program.signatures().iter().map(|kernel| &*kernel.name)
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let find = |name| self.positions.get(name).copied();
        // `stringify!` keeps the prefix of a raw identifier.
        let found = find(name).or_else(|| find(name.strip_prefix("r#")?));
        found.ok_or_else(|| Error::UnknownKernel {
            name: name.to_owned(),
            available: self.kernels().map(str::to_owned).collect(),
        })
    }

    pub(crate) fn compiled(&self, index: usize) -> Result<&Compiled> {
        if let Some(compiled) = self.compiled[index].get() {
            return Ok(compiled);
        }
        let symbol = &self.program.signatures()[index].symbol;
        let compiled = Compiled::read(self.users.link(), &*self.program, symbol)?;
        Ok(self.compiled[index].get_or_init(|| compiled))
    }

    pub(crate) fn check_is_on(&self, runtime: &Arc<dyn Runtime>, call: CallRef<'_>) -> Result<()> {
        if !Arc::ptr_eq(&self.runtime, runtime) {
            return Err(Error::BadArguments {
                kernel: call.name.to_owned(),
                reason: "its module is on another `Device`; load it on this one".into(),
            });
        }
        Ok(())
    }
}

/// The kernels of one [`Launch`].
#[derive(Default)]
struct Running {
    has_ended: AtomicBool,
}

impl Work for Running {
    fn is_idle(&self) -> Result<bool> {
        // Pairs with the release in `Module::run`.
        Ok(self.has_ended.load(Acquire))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Module ")?;
        f.debug_set().entries(self.kernels()).finish()
    }
}
