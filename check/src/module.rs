//! Loading code, and launching its kernels.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::slice;

use wavelock_sim::{CodeObject, Kernel, Launch};

use crate::queue::{self, Packet, Queue};
use crate::settings::{self, version};
use crate::status::{Out, Status, answer, status};
use crate::stream::Stream;
use crate::{device, gpu, occupancy};

/// What HIP before 7.0 silently cuts a stack down to.
const STACK_CAP: u32 = 16 << 10;

struct Module {
    loaded: wavelock_sim::Module,
    functions: Vec<Function>,
}

struct Function {
    kernel: Kernel,
    launch: Launch,
}

fn load(bytes: &[u8]) -> Result<Box<Module>, Status> {
    let code = CodeObject::parse(bytes).or(Err(Status::INVALID_IMAGE))?;
    let is_generic = code.gfx().ends_with("-generic");
    if (code.version() >= 6 && version() < (6, 3)) || (is_generic && version() < (6, 4)) {
        return Err(Status::NO_BINARY_FOR_GPU);
    }
    let loaded = gpu::with(|gpu| gpu.load(&code)).or(Err(Status::NO_BINARY_FOR_GPU))?;
    let function = |kernel: &Kernel| Function {
        kernel: kernel.clone(),
        launch: Launch::new(&loaded, &kernel.name).expect("the module has its own kernels"),
    };
    let functions = code.kernels().iter().map(function).collect();
    Ok(Box::new(Module { loaded, functions }))
}

/// # Safety
///
/// `text` is a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(text) };
    text.to_string_lossy().into_owned()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLoad(out: Out<Box<Module>>, path: *const c_char) -> Status {
    // SAFETY: the path is a C string.
    let bytes = std::fs::read(unsafe { string(path) }).or(Err(Status::FILE_NOT_FOUND));
    answer(out, bytes.and_then(|bytes| load(&bytes)))
}

/// Like the real one, takes the file to end with its section headers.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLoadData(out: Out<Box<Module>>, image: *const u8) -> Status {
    assert!(image.cast::<u64>().is_aligned(), "the image is misaligned");
    // SAFETY: the image is a whole ELF file; these are `e_shoff`, `e_shentsize` and `e_shnum`.
    let bytes = unsafe {
        let start = *image.add(40).cast::<usize>();
        let [size, count] = *image.add(58).cast::<[u16; 2]>();
        slice::from_raw_parts(image, start + usize::from(size) * usize::from(count))
    };
    answer(out, load(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleUnload(module: Box<Module>) -> Status {
    queue::wait_for_all();
    status(gpu::with(|gpu| gpu.unload(module.loaded)).or(Err(Status::INVALID_VALUE)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleGetFunction<'a>(
    out: Out<&'a Function>,
    module: &'a Module,
    name: *const c_char,
) -> Status {
    // SAFETY: the name is a C string.
    let name = unsafe { string(name) };
    let found = module.functions.iter().find(|f| f.kernel.name == name);
    answer(out, found.ok_or(Status::NOT_FOUND))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleGetGlobal(
    address: Out<u64>,
    bytes: Out<u64>,
    module: &Module,
    name: *const c_char,
) -> Status {
    // SAFETY: the name is a C string.
    let Some(range) = module.loaded.global(&unsafe { string(name) }) else {
        return Status::NOT_FOUND;
    };
    bytes.write(range.end - range.start);
    answer(address, Ok(range.start))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
    out: Out<u32>,
    function: &Function,
    threads: c_int,
    dynamic_lds: usize,
) -> Status {
    answer(
        out,
        Ok(occupancy::as_reported(
            &function.kernel,
            threads as u32,
            dynamic_lds as u32,
        )),
    )
}

impl Function {
    /// # Safety
    ///
    /// `values` has a pointer for each parameter, to as many bytes as the metadata says.
    unsafe fn with_arguments(&self, values: *const *const u8) -> Launch {
        let mut bytes = Vec::new();
        for (index, parameter) in self.kernel.params.iter().enumerate() {
            bytes.resize(parameter.offset as usize, 0);
            // SAFETY: the caller's promise.
            bytes.extend(unsafe { slice::from_raw_parts(*values.add(index), parameter.size as _) });
        }
        self.launch.clone().args(bytes)
    }

    fn submit(
        &self,
        launch: Launch,
        [grid, block]: [[u32; 3]; 2],
        dynamic_lds: u32,
        queues: &[&Queue],
    ) -> Status {
        let failure = Status(settings::number("HIP_STAND_IN_LAUNCH_STATUS", 0));
        if failure != Status::SUCCESS {
            return failure;
        }
        if grid[0] > i32::MAX as u32 || grid[1].max(grid[2]) > 1 << 16 {
            return Status::INVALID_VALUE;
        }
        if dynamic_lds > occupancy::lds_per_workgroup() {
            return Status::INVALID_VALUE;
        }
        let (kernel, threads) = (&self.kernel, block.iter().product());
        let cap = if version() < (7, 0) {
            STACK_CAP
        } else {
            u32::MAX
        };
        if kernel.dynamic_stack && kernel.scratch_bytes > cap {
            // Its own frame is cut short, so none of its results are right.
            return Status::SUCCESS;
        }
        let packet = Packet {
            launch: launch.grid(grid).block(block).dynamic_lds(dynamic_lds),
            stack_bytes: device::stack_bytes().min(cap),
            resident_waves: occupancy::in_truth(kernel, threads, dynamic_lds)
                * threads.div_ceil(kernel.wave_size),
        };
        queue::submit(packet, queues);
        Status::SUCCESS
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLaunchKernel(
    function: &Function,
    x: u32,
    y: u32,
    z: u32,
    i: u32,
    j: u32,
    k: u32,
    dynamic_lds: u32,
    stream: &Stream,
    values: *const *const u8,
    extra: *const c_void,
) -> Status {
    assert!(extra.is_null(), "only `kernelParams` is modelled");
    // SAFETY: HIP asks the same of its caller.
    let launch = unsafe { function.with_arguments(values) };
    function.submit(launch, [[x, y, z], [i, j, k]], dynamic_lds, &[&stream.0])
}

/// The only check is the runtime's formula, and all such launches share one more queue.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLaunchCooperativeKernel(
    function: &Function,
    x: u32,
    y: u32,
    z: u32,
    i: u32,
    j: u32,
    k: u32,
    dynamic_lds: u32,
    stream: &Stream,
    values: *const *const u8,
) -> Status {
    static COOPERATIVE: Queue = Queue::new();
    if !settings::launches_cooperatively() {
        return Status::LAUNCH_FAILURE;
    }
    let each = occupancy::as_reported(&function.kernel, i * j * k, dynamic_lds);
    if x * y * z > each * settings::reported_multiprocessors() {
        return Status::COOPERATIVE_LAUNCH_TOO_LARGE;
    }
    // SAFETY: HIP asks the same of its caller.
    let launch = unsafe { function.with_arguments(values) };
    function.submit(
        launch,
        [[x, y, z], [i, j, k]],
        dynamic_lds,
        &[&stream.0, &COOPERATIVE],
    )
}
