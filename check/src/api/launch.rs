//! The many ways to launch a kernel.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::{ptr, slice};

use wavelock_sim::Kernel;

use super::event::Event;
use super::{Dim3, Out, Stream, call, error, forward};
use crate::runtime::code::{self, FUNCTIONS, Function};
use crate::runtime::handles::Handle;
use crate::runtime::launch::Shape;
use crate::runtime::outcome::refuse;
use crate::runtime::status::{Result, Status};

/// `kernelParams`: null, or from the caller of HIP, a pointer to the value of each parameter.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Values(*const *const u8);

/// `extra`: null, or from the caller of HIP, a list that names a buffer with all the arguments.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Extra(*const usize);

const NO_EXTRA: Extra = Extra(ptr::null());

/// A `hipLaunchConfig_t`.
#[repr(C)]
struct Config {
    grid: Dim3,
    block: Dim3,
    lds: usize,
    stream: Stream,
    attributes: *const Attribute,
    count: u32,
}

/// A `hipLaunchAttribute`.
#[repr(C, align(8))]
struct Attribute {
    id: c_int,
    padding: u32,
    value: [c_int; 16],
}

thread_local! {
    /// What stands between `<<<` and `>>>`. The arguments of one launch can make others.
    static CONFIGURATIONS: ManuallyDrop<RefCell<Vec<(Shape, Stream)>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    /// Whether the next launch is one of those, whose status the compiler's code throws away.
    static IS_IN_CHEVRONS: Cell<bool> = const { Cell::new(false) };
}

impl Extra {
    /// The buffer, and its size.
    fn buffer(self) -> Result<(*const u8, usize)> {
        const MARKS: [(usize, usize); 3] = [(0, 1), (2, 2), (4, 3)];
        // SAFETY: each word is read only if the marks before it say that the list goes on, and the
        // fourth points to the size.
        unsafe {
            let word = |index: usize| *self.0.add(index);
            Status::INVALID_VALUE.unless(MARKS.iter().all(|&(at, mark)| word(at) == mark))?;
            let size = ptr::with_exposed_provenance::<usize>(word(3)).read_unaligned();
            Ok((ptr::with_exposed_provenance(word(1)), size))
        }
    }
}

/// The kernel's explicit arguments. As in HIP, its metadata says how large each is.
fn arguments(kernel: &Kernel, values: Values, extra: Extra) -> Result<Vec<u8>> {
    let buffer = match (values.0.is_null(), extra.0.is_null()) {
        (true, false) => Some(extra.buffer()?),
        (false, true) => None,
        (true, true) if kernel.params.is_empty() => None,
        _ => return Err(Status::INVALID_VALUE),
    };
    let mut bytes = Vec::new();
    for (index, parameter) in kernel.params.iter().enumerate() {
        let (offset, size) = (parameter.offset as usize, parameter.size as usize);
        Status::INVALID_VALUE.unless(buffer.is_none_or(|(_, len)| offset + size <= len))?;
        bytes.resize(offset, 0);
        // SAFETY: the caller of HIP has a value of this size for each parameter, in either form.
        bytes.extend(unsafe {
            let value = buffer.map_or_else(|| *values.0.add(index), |(all, _)| all.add(offset));
            slice::from_raw_parts(value, size)
        });
    }
    Ok(bytes)
}

/// Launches a `__global__` function.
pub(super) fn by_stub(stub: u64, shape: Shape, values: Values, stream: Stream) -> Result {
    let launched = stream.get().and_then(|stream| {
        let function = FUNCTIONS.get(code::function_at(stub, stream.gpu)?)?;
        function.check_shape(shape, Status::INVALID_CONFIGURATION)?;
        let arguments = arguments(&function.kernel, values, NO_EXTRA)?;
        function.launch(shape, arguments, &stream)
    });
    if IS_IN_CHEVRONS.take() && launched.is_err() {
        error::note_unseen_failure();
    }
    launched
}

/// Launches a kernel of a module.
fn by_handle(
    kernel: Handle<Function>,
    shape: Shape,
    values: Values,
    extra: Extra,
    on: Stream,
) -> Result {
    let (function, [x, y, z]) = (FUNCTIONS.get(kernel)?, shape.grid);
    Status::INVALID_VALUE.unless(x <= i32::MAX as u32 && y.max(z) <= 1 << 16)?;
    function.launch(
        shape,
        arguments(&function.kernel, values, extra)?,
        &*on.get()?,
    )
}

/// Records each event that is not null, around a launch.
fn between(
    [start, stop]: [Event; 2],
    flags: u32,
    on: Stream,
    launch: impl FnOnce() -> Result,
) -> Result {
    if flags != 0 {
        refuse("hipExtAnyOrderLaunch");
    }
    let record = |event: Event| {
        if event.0 == 0 {
            Ok(())
        } else {
            event.record(on)
        }
    };
    record(start).and_then(|()| launch())?;
    record(stop)
}

/// The shape of a launch whose grid is given in threads.
fn from_threads(threads: [u32; 3], block: [u32; 3], lds: usize) -> Result<Shape> {
    let block = [0, 1, 2].map(|axis| block[axis].min(threads[axis]));
    Status::INVALID_VALUE.unless(!block.contains(&0))?;
    if (0..3).any(|axis| !threads[axis].is_multiple_of(block[axis])) {
        refuse("hipExtModuleLaunchKernel with a last workgroup that is not whole");
    }
    Ok(Shape::new(
        [0, 1, 2].map(|axis| threads[axis] / block[axis]),
        block,
        lds,
    ))
}

#[unsafe(no_mangle)]
extern "C" fn __hipPushCallConfiguration(
    grid: Dim3,
    block: Dim3,
    lds: usize,
    on: Stream,
) -> Status {
    let configuration = (Shape::new(grid.0, block.0, lds), on);
    CONFIGURATIONS.with(|stack| stack.borrow_mut().push(configuration));
    call(|| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn __hipPopCallConfiguration(
    grid: Out<Dim3>,
    block: Out<Dim3>,
    lds: Out<usize>,
    stream: Out<Stream>,
) -> Status {
    call(|| {
        let top = CONFIGURATIONS.with(|stack| stack.borrow_mut().pop());
        let (shape, on) = top.ok_or(Status::MISSING_CONFIGURATION)?;
        IS_IN_CHEVRONS.set(true);
        grid.set(Dim3(shape.grid))?;
        block.set(Dim3(shape.block))?;
        lds.set(shape.dynamic_lds).and(stream.set(on))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipLaunchKernelExC(
    config: Option<&Config>,
    stub: u64,
    values: Values,
) -> Status {
    const COOPERATIVE: c_int = 2;
    call(|| {
        let config = config.ok_or(Status::INVALID_VALUE)?;
        let mut shape = Shape::new(config.grid.0, config.block.0, config.lds);
        for index in 0..config.count as usize {
            // SAFETY: the caller has that many attributes.
            match unsafe { &*config.attributes.add(index) } {
                it if it.id == COOPERATIVE => shape.cooperative = it.value[0] != 0,
                it => refuse(format_args!("hipLaunchKernelExC with attribute {}", it.id)),
            }
        }
        by_stub(stub, shape, values, config.stream)
    })
}

/// Older headers declare it without `extern "C"`, and so it has two names.
macro_rules! ext_module_launch {
    ($($name:ident),*) => {forward! {$(
        $name(
            kernel: Handle<Function>, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, lds: usize,
            on: Stream, values: Values, extra: Extra, start: Event, stop: Event, flags: u32
        ) => call(|| {
            let shape = from_threads([x, y, z], [i, j, k], lds)?;
            between([start, stop], flags, on, || by_handle(kernel, shape, values, extra, on))
        });
    )*}};
}

ext_module_launch!(
    hipExtModuleLaunchKernel,
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
);

forward! {
    hipLaunchKernel(stub: u64, grid: Dim3, block: Dim3, values: Values, lds: usize, on: Stream) =>
        call(|| by_stub(stub, Shape::new(grid.0, block.0, lds), values, on));
    hipLaunchCooperativeKernel(stub: u64, grid: Dim3, block: Dim3, values: Values, lds: u32, on: Stream) =>
        call(|| by_stub(stub, Shape::new(grid.0, block.0, lds as usize).cooperative(true), values, on));
    hipExtLaunchKernel(stub: u64, grid: Dim3, block: Dim3, values: Values, lds: usize, on: Stream, start: Event, stop: Event, flags: u32) =>
        call(|| between([start, stop], flags, on, || by_stub(stub, Shape::new(grid.0, block.0, lds), values, on)));

    hipModuleLaunchKernel(
        kernel: Handle<Function>, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, lds: u32, on: Stream, values: Values, extra: Extra
    ) => call(|| by_handle(kernel, Shape::new([x, y, z], [i, j, k], lds as usize), values, extra, on));
    hipModuleLaunchCooperativeKernel(
        kernel: Handle<Function>, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, lds: u32, on: Stream, values: Values
    ) => call(|| by_handle(kernel, Shape::new([x, y, z], [i, j, k], lds as usize).cooperative(true), values, NO_EXTRA, on));
}
