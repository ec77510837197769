//! GPU code: that of modules, and the fat binaries that a program registers when it starts.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use wavelock_sim::{Bundle, CodeObject, Error, Kernel, Launch, Target};

use super::allocation::{self, Allocation, Kind};
use super::gpu::Gpu;
use super::handles::{Handle, Handles};
use super::settings::{is_checking, version};
use super::status::{Result, Status};
use super::{SYSTEM, lock, outcome, stream};

pub(crate) static FAT_BINARIES: Handles<FatBinary> = Handles::new();
pub(crate) static FUNCTIONS: Handles<Function> = Handles::new();

/// The kernel or the variable that each address in the host's code or data stands for.
static SYMBOLS: Mutex<BTreeMap<u64, Symbol>> = Mutex::new(BTreeMap::new());

/// A code object that is loaded on one GPU.
pub(crate) struct Module {
    pub(crate) gpu: &'static Gpu,
    loaded: wavelock_sim::Module,
    functions: Mutex<BTreeMap<String, Handle<Function>>>,
    /// The `__managed__` variables that the program has asked for by name.
    managed: Mutex<BTreeMap<String, Range<u64>>>,
}

pub(crate) struct Function {
    pub(crate) gpu: &'static Gpu,
    pub(crate) kernel: Kernel,
    pub(super) code: CodeObject,
    pub(super) launch: Launch,
}

/// The code of one translation unit. As in HIP, a GPU loads it when it is first used.
pub(crate) struct FatBinary {
    image: Image,
    /// By the GPU's number.
    modules: Mutex<BTreeMap<usize, Arc<Module>>>,
    /// The name and the address of each `__managed__` variable.
    pub(crate) managed: Mutex<Vec<(String, u64)>>,
}

/// A bundle or a code object in the program's memory, where it stays for as long as it is used.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Image(Option<NonNull<u8>>);

// SAFETY: it is only read.
unsafe impl Send for Image {}
// SAFETY: as above.
unsafe impl Sync for Image {}

#[derive(Clone)]
pub(crate) struct Symbol {
    pub(crate) binary: Arc<FatBinary>,
    pub(crate) name: String,
}

impl Image {
    pub(crate) fn read(self) -> Result<Bundle> {
        // SAFETY: an `Image` comes only from a caller of HIP, which also trusts the headers.
        unsafe { Bundle::from_ptr(self.0.ok_or(Status::INVALID_VALUE)?) }.map_err(cannot_load)
    }

    pub(crate) fn is_aligned(self) -> bool {
        self.0.is_none_or(|start| start.cast::<u64>().is_aligned())
    }
}

/// Few programs would get far without their code, and a status does not say what is wrong.
pub(crate) fn cannot_load(error: Error) -> Status {
    match (is_checking(), &error) {
        (true, Error::NoCodeFor { .. }) => outcome::stop(format_args!("{error}, or use --gfx")),
        (true, _) => outcome::stop(error),
        (false, Error::Foreign(_) | Error::Damaged(_)) => Status::INVALID_IMAGE,
        (false, _) => Status::NO_BINARY_FOR_GPU,
    }
}

/// The GPU to simulate if the user has named none: one that the program has code for.
pub(crate) fn suitable_gpu() -> String {
    let bundles = match FAT_BINARIES.all().last() {
        _ if !is_checking() => Vec::new(),
        // Libraries register theirs before the program does.
        Some(binary) => Vec::from_iter(binary.image.read()),
        None => Bundle::open_all("/proc/self/exe").unwrap_or_default(),
    };
    let built_for: Vec<_> = bundles.iter().flat_map(Bundle::targets).collect();
    let has_code = |gpu: &&Target| {
        let runs =
            |target: &&str| wavelock_gfx::runs_on(&wavelock_gfx::normalize(target), gpu.name());
        built_for.iter().any(runs)
    };
    let usual = &Target::Gfx942;
    let found = [usual].into_iter().chain(Target::ALL).find(has_code);
    if found.is_none() && !built_for.is_empty() {
        let error = Error::UnknownTarget(built_for.join(", "));
        outcome::stop(format_args!("{error}, and build the program for that"));
    }
    found.unwrap_or(usual).to_string()
}

impl Module {
    pub(crate) fn load(gpu: &'static Gpu, bundle: &Bundle) -> Result<Self> {
        let code = bundle.code_for(&gpu.target).map_err(cannot_load)?;
        let is_too_new = (code.version() >= 6 && version() < (6, 3))
            || (code.gfx().ends_with("-generic") && version() < (6, 4));
        Status::NO_BINARY_FOR_GPU.unless(is_checking() || !is_too_new)?;
        Ok(Self {
            gpu,
            loaded: SYSTEM.load(gpu.index, &code).map_err(cannot_load)?,
            functions: Mutex::default(),
            managed: Mutex::default(),
        })
    }

    /// Frees it at once. A launch that still uses it fails.
    pub(crate) fn unload(&self) -> Result {
        for &function in lock(&self.functions).values() {
            FUNCTIONS.remove(function)?;
        }
        for range in lock(&self.managed).values() {
            Allocation::at(range.start, &[Kind::Managed]).map_or(Ok(()), Allocation::free)?;
        }
        let unloaded = SYSTEM.unload(self.loaded.clone());
        unloaded.or(Err(Status::INVALID_HANDLE))
    }

    pub(crate) fn function(&self, name: &str) -> Result<Handle<Function>> {
        let mut functions = lock(&self.functions);
        if let Some(&known) = functions.get(name) {
            return Ok(known);
        }
        let mut kernels = self.loaded.code().kernels().iter();
        let kernel = kernels.find(|it| it.name == name);
        let function = FUNCTIONS.add(Function {
            gpu: self.gpu,
            kernel: kernel.ok_or(Status::NOT_FOUND)?.clone(),
            code: self.loaded.code().clone(),
            launch: Launch::new(&self.loaded, name).or(Err(Status::NOT_FOUND))?,
        });
        functions.insert(name.to_owned(), function);
        Ok(function)
    }

    pub(crate) fn kernel_count(&self) -> u32 {
        self.loaded.code().kernels().len() as u32
    }

    /// The bytes of a variable. A `__managed__` one moves to where the host can reach it too.
    pub(crate) fn global(&self, name: &str) -> Result<Range<u64>> {
        let Ok(value) = self.variable(&format!("{name}.managed")) else {
            return self.variable(name);
        };
        let mut managed = lock(&self.managed);
        if let Some(moved) = managed.get(name) {
            return Ok(moved.clone());
        }
        stream::synchronize(|gpu| gpu.index == self.gpu.index)?;
        let len = value.end - value.start;
        let mut bytes = vec![0; len as usize];
        (SYSTEM.read(value.start, &mut bytes)).or(Err(Status::INVALID_SYMBOL))?;
        let start = allocation::managed_variable(self.gpu, &bytes)?;
        self.link_managed(name, start)?;
        managed.insert(name.to_owned(), start..start + len);
        Ok(start..start + len)
    }

    fn variable(&self, name: &str) -> Result<Range<u64>> {
        self.loaded.global(name).ok_or(Status::NOT_FOUND)
    }

    /// The code reaches a `__managed__` variable through a pointer of that name.
    pub(crate) fn link_managed(&self, name: &str, address: u64) -> Result {
        let written = SYSTEM.write(self.variable(name)?.start, &address.to_le_bytes());
        written.or(Err(Status::INVALID_SYMBOL))
    }
}

impl FatBinary {
    pub(crate) fn new(image: Image) -> Self {
        Self {
            image,
            modules: Mutex::default(),
            managed: Mutex::default(),
        }
    }

    pub(crate) fn on(&self, gpu: &'static Gpu) -> Result<Arc<Module>> {
        let mut modules = lock(&self.modules);
        if let Some(module) = modules.get(&gpu.index) {
            return Ok(Arc::clone(module));
        }
        let module = Arc::new(Module::load(gpu, &self.image.read()?)?);
        for (name, address) in &*lock(&self.managed) {
            // The compiler drops the pointer if no kernel uses it.
            _ = module.link_managed(name, *address);
        }
        modules.insert(gpu.index, Arc::clone(&module));
        Ok(module)
    }

    /// Forgets its symbols, whose addresses another library may get.
    pub(crate) fn unregister(self: &Arc<Self>) {
        lock(&SYMBOLS).retain(|_, symbol| !Arc::ptr_eq(&symbol.binary, self));
    }
}

impl Symbol {
    /// A template that several translation units use has one address, and the first of them counts.
    pub(crate) fn register(self, address: u64) {
        lock(&SYMBOLS).entry(address).or_insert(self);
    }

    fn at(address: u64) -> Option<Self> {
        lock(&SYMBOLS).get(&address).cloned()
    }
}

/// The kernel that the address of a `__global__` function stands for.
pub(crate) fn function_at(address: u64, gpu: &'static Gpu) -> Result<Handle<Function>> {
    let Symbol { binary, name } = Symbol::at(address).ok_or(Status::INVALID_DEVICE_FUNCTION)?;
    let function = binary.on(gpu)?.function(&name);
    function.or(Err(Status::INVALID_DEVICE_FUNCTION))
}

/// The bytes that the address of a `__device__` or `__constant__` variable stands for.
pub(crate) fn variable_at(address: u64, gpu: &'static Gpu) -> Result<Range<u64>> {
    let Symbol { binary, name } = Symbol::at(address).ok_or(Status::INVALID_SYMBOL)?;
    let variable = binary.on(gpu)?.variable(&name);
    variable.or(Err(Status::INVALID_SYMBOL))
}
