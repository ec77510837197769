//! What it costs to queue a launch: a typed one on a `Stream`, and the runtime's own call.
//!
//! Both run one small kernel many times on the same kind of stream, and then wait. The time is the
//! host's, from the first call to the end of the wait.

use std::{
    ffi::{c_char, c_int, c_uint, c_void},
    fs,
    ptr::null_mut,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use libloading::Library;
use wavelock_host::{Backend, Shape, Stream};
use wavelock_suite::{DeviceArgs, EMBEDDED, Rig};

use crate::{
    contender::{self as who, Contender},
    measure::Cost,
    report::Outcome,
    workload::Workload,
};

pub(crate) const WORKLOAD: &str = "queued_launch";
const SAMPLES: usize = 15;

type Handle = *mut c_void;

pub(crate) fn measure(
    rig: &Rig,
    args: &DeviceArgs,
    workload: &Workload,
    contender: &Contender,
) -> Outcome {
    let skipped = || Outcome::Skipped {
        skipped: "only a GPU has a time for this".into(),
    };
    let is_typed = contender.label == who::QUEUED.label;
    if !is_typed && !rig.is_hardware() {
        return skipped();
    }
    match sample(rig, args, workload, is_typed) {
        Ok(cost) if rig.is_hardware() => Outcome::Measured(cost),
        Ok(_) => skipped(),
        Err(error) => Outcome::Failed {
            error: format!("{error:#}"),
        },
    }
}

fn sample(rig: &Rig, args: &DeviceArgs, workload: &Workload, is_typed: bool) -> Result<Cost> {
    let (device, launches) = (&rig.device, workload.rounds);
    let shape = Shape::new(workload.grid, workload.block);
    let (mut total, steps) = (device.zeroed_object()?, device.buffer(&[1, 2, 3])?);
    let mut stream = device.stream()?;
    let runtime = (!is_typed).then(|| Runtime::load(rig, args, &stream));
    let runtime = runtime.transpose()?;

    let mut nanos = Vec::new();
    // The first is the warm-up.
    for _ in 0..=SAMPLES {
        total.slice_mut().zero()?;
        let began = Instant::now();
        if let Some(runtime) = &runtime {
            for launch in 0..launches {
                let index = u64::from(launch % 3);
                runtime.launch([total.address(), steps.address(), 3, index], shape)?;
            }
            runtime.wait()?;
        } else {
            for launch in 0..launches {
                let call = bench_kernels::tick(&total, &steps, launch as usize % 3);
                stream.launch_from(rig.module(), call, shape)?;
            }
            stream.wait()?;
        }
        nanos.push(began.elapsed().as_nanos() as f64 / f64::from(launches));
        let expected: u32 = (0..launches).map(|launch| launch % 3 + 1).sum();
        let total = total.read()?.into_inner();
        ensure!(total == expected, "the total is {total}, not {expected}");
    }
    let nanos = &mut nanos[1..];
    nanos.sort_by(f64::total_cmp);
    Ok(Cost::Time {
        median_ns: nanos[SAMPLES / 2],
        min_ns: nanos[0],
        max_ns: nanos[SAMPLES - 1],
        launches: SAMPLES * launches as usize,
        unfairness: None,
    })
}

#[rustfmt::skip]
type LaunchKernel = unsafe extern "C" fn(
    Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle,
) -> c_int;

/// The kernel `tick`, loaded and launched with nothing of wavelock in between. HIP's functions and
/// CUDA's differ only in their names.
struct Runtime {
    launch: LaunchKernel,
    synchronize: unsafe extern "C" fn(Handle) -> c_int,
    function: Handle,
    stream: Handle,
    /// HIP may go on reading the code.
    _kept: (Library, Vec<u8>),
}

impl Runtime {
    fn load(rig: &Rig, args: &DeviceArgs, stream: &Stream) -> Result<Self> {
        type Load = unsafe extern "C" fn(*mut Handle, *const u8) -> c_int;
        type Find = unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> c_int;

        let mut embedded = EMBEDDED.iter().map(|(_, code)| code);
        let mut code = match &args.code {
            Some(path) => fs::read(path)?,
            None => (embedded.find(|code| rig.device.load(code).is_ok()))
                .context("no embedded code fits")?
                .to_vec(),
        };
        // PTX is a C string.
        code.push(0);
        let (mut module, mut function, stream) = (null_mut(), null_mut(), stream.as_raw());
        // SAFETY: the device has loaded the library already, and the code too. Each type is that of
        // the vendor's header.
        unsafe {
            let (library, prefix, launch) = if rig.backend() == Backend::Cuda {
                let (library, mut context) = (Library::new("libcuda.so.1")?, null_mut());
                type Get = unsafe extern "C" fn(Handle, *mut Handle) -> c_int;
                type Set = unsafe extern "C" fn(Handle) -> c_int;
                check(library.get::<Get>("cuStreamGetCtx")?(stream, &mut context))?;
                check(library.get::<Set>("cuCtxSetCurrent")?(context))?;
                (library, "cu", "cuLaunchKernel")
            } else {
                let library = Library::from(libloading::os::unix::Library::this());
                type Set = unsafe extern "C" fn(c_uint) -> c_int;
                check(library.get::<Set>("hipSetDevice")?(rig.device.info().index))?;
                (library, "hip", "hipModuleLaunchKernel")
            };
            let load = *library.get::<Load>(format!("{prefix}ModuleLoadData"))?;
            let find = *library.get::<Find>(format!("{prefix}ModuleGetFunction"))?;
            check(load(&mut module, code.as_ptr()))?;
            check(find(&mut function, module, c"tick".as_ptr()))?;
            Ok(Self {
                launch: *library.get(launch)?,
                synchronize: *library.get(format!("{prefix}StreamSynchronize"))?,
                function,
                stream,
                _kept: (library, code),
            })
        }
    }

    /// `arguments` are those of `tick`.
    fn launch(&self, mut arguments: [u64; 4], shape: Shape) -> Result<()> {
        let mut pointers = arguments.each_mut().map(|it| (&raw mut *it).cast());
        let ([x, y, z], [i, j, k]) = (shape.grid(), shape.workgroup());
        let (f, stream, list) = (self.function, self.stream, pointers.as_mut_ptr());
        // SAFETY: `sample` keeps the stream and the memory until it has waited.
        check(unsafe { (self.launch)(f, x, y, z, i, j, k, 0, stream, list, null_mut()) })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: as in `launch`.
        check(unsafe { (self.synchronize)(self.stream) })
    }
}

fn check(status: c_int) -> Result<()> {
    ensure!(status == 0, "the runtime failed with status {status}");
    Ok(())
}
