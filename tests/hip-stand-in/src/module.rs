//! Loading code, and launching its kernels.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::slice;

use wavelock_sim::{CodeObject, Kernel, Launch, Options};

use crate::device::{COMPUTE_UNITS, gpu, version};
use crate::stream::{self, Stream};
use crate::{Out, Status, answer, status};

struct Module {
    loaded: wavelock_sim::Module,
    functions: Vec<Function>,
}

struct Function {
    kernel: Kernel,
    launch: Launch,
}

fn load(bytes: &[u8]) -> Result<Box<Module>, Status> {
    let code = CodeObject::parse(bytes).or(Err(Status::InvalidImage))?;
    if code.version() >= 6 && version() < (6, 3) {
        return Err(Status::NoBinaryForGpu);
    }
    let loaded = gpu().load(&code).or(Err(Status::NoBinaryForGpu))?;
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
    let bytes = std::fs::read(unsafe { string(path) }).or(Err(Status::FileNotFound));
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
    stream::wait_for_all();
    status(gpu().unload(module.loaded).or(Err(Status::InvalidValue)))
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
    answer(out, found.ok_or(Status::NotFound))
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
        return Status::NotFound;
    };
    bytes.write(range.end - range.start);
    answer(address, Ok(range.start))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
    out: Out<u32>,
    function: &Function,
    threads: c_int,
    _dynamic_lds: usize,
) -> Status {
    let launch = function.launch.clone().block([threads as u32, 1, 1]);
    let workgroups = launch.resident_workgroups(&Options::default());
    answer(out, Ok(workgroups / COMPUTE_UNITS))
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
    let launch = launch.grid([x, y, z]).block([i, j, k]);
    stream.enqueue(launch.dynamic_lds(dynamic_lds));
    Status::Success
}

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
    let launch = function.launch.clone().block([i, j, k]);
    if x * y * z > launch.resident_workgroups(&Options::default()) {
        return Status::CooperativeLaunchTooLarge;
    }
    let extra = std::ptr::null();
    // SAFETY: the two calls have the same contract.
    unsafe {
        hipModuleLaunchKernel(
            function,
            x,
            y,
            z,
            i,
            j,
            k,
            dynamic_lds,
            stream,
            values,
            extra,
        )
    }
}
