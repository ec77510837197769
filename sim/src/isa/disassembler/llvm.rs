//! The AMDGPU disassembler in the LLVM library that comes with rustc.

use std::env;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{NonNull, null_mut};

use libloading::Library;

/// Names the library to use instead of rustc's.
const OVERRIDE: &str = "WAVELOCK_LIBLLVM";

/// Older versions lack some targets, and end the process when asked for one, or misread them.
const OLDEST: c_uint = 22;

/// LLVM's disassembler could not be used. The message names the cause and the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the simulator decodes with the LLVM library that comes with rustc, but {0}; install Rust with \
     rustup, or set {OVERRIDE} to the path of a libLLVM ({OLDEST} or later) with the AMDGPU target"
)]
pub(crate) struct NoDisassembler(pub(super) String);

type Handle = NonNull<c_void>;
type Create = unsafe extern "C" fn(
    triple: *const c_char,
    cpu: *const c_char,
    features: *const c_char,
    info: *mut c_void,
    tag_type: c_int,
    operand_callback: *mut c_void,
    symbol_callback: *mut c_void,
) -> Option<Handle>;
type Disassemble = unsafe extern "C" fn(
    context: Handle,
    bytes: *const u8,
    length: u64,
    address: u64,
    text: *mut u8,
    capacity: usize,
) -> usize;
type GetVersion = unsafe extern "C" fn(major: &mut c_uint, minor: &mut c_uint, patch: &mut c_uint);
type Dispose = unsafe extern "C" fn(context: Handle);

pub(super) struct Llvm {
    version: c_uint,
    create: Create,
    disassemble: Disassemble,
    dispose: Dispose,
    /// Keeps the functions above loaded.
    _library: Library,
}

impl Llvm {
    pub(super) fn load() -> Result<Self, NoDisassembler> {
        let of = |rustc: &OsStr| Self::load_from(&in_sysroot(rustc)?);
        match [OVERRIDE, "RUSTC"].map(env::var_os) {
            [Some(path), _] => Self::load_from(path.as_ref()),
            [None, Some(rustc)] => of(&rustc),
            // An installed program may run where PATH has no rustc, or leads to an old one.
            [None, None] => of("rustc".as_ref()).or_else(|error| {
                let builder = option_env!("CARGO").map(|it| Path::new(it).with_file_name("rustc"));
                builder.and_then(|it| of(it.as_ref()).ok()).ok_or(error)
            }),
        }
    }

    fn load_from(path: &Path) -> Result<Self, NoDisassembler> {
        let cause = match Self::open(path) {
            Ok(llvm) if llvm.version >= OLDEST => return Ok(llvm),
            Ok(llvm) => format!("it is version {}", llvm.version),
            Err(error) => std::error::Error::source(&error)
                .unwrap_or(&error)
                .to_string(),
        };
        Err(NoDisassembler(format!(
            "{} cannot be used ({cause})",
            path.display()
        )))
    }

    fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: loading LLVM only registers its options, and these are the signatures in
        // the headers of `llvm-c`, which LLVM keeps stable.
        unsafe {
            let library = Library::new(path)?;
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                let name = format!("LLVMInitializeAMDGPU{part}");
                library.get::<unsafe extern "C" fn()>(name.as_str())?();
            }
            let mut version = 0;
            library.get::<GetVersion>("LLVMGetVersion")?(&mut version, &mut 0, &mut 0);
            Ok(Self {
                version,
                create: *library.get("LLVMCreateDisasmCPUFeatures")?,
                disassemble: *library.get("LLVMDisasmInstruction")?,
                dispose: *library.get("LLVMDisasmDispose")?,
                _library: library,
            })
        }
    }

    pub(super) fn context(
        &self,
        gfx: &str,
        features: &CStr,
    ) -> Result<Context<'_>, NoDisassembler> {
        let handle = CString::new(gfx).ok().and_then(|cpu| {
            let (triple, cpu, features) = (
                c"amdgcn-amd-amdhsa".as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
            );
            // SAFETY: the strings end in NUL and outlive the call; the callbacks are optional.
            unsafe { (self.create)(triple, cpu, features, null_mut(), 0, null_mut(), null_mut()) }
        });
        let handle = handle.ok_or_else(|| NoDisassembler(format!("it does not know {gfx}")))?;
        Ok(Context { llvm: self, handle })
    }
}

/// A disassembler for one processor.
pub(super) struct Context<'a> {
    llvm: &'a Llvm,
    handle: Handle,
}

impl Context<'_> {
    /// Writes the instruction that `code` starts with into `text`, ending it with NUL, and returns
    /// its size: zero if there is none. Some invalid instructions crash the process instead.
    pub(super) fn disassemble(&mut self, code: &[u8], text: &mut [u8]) -> usize {
        let (length, capacity) = (code.len() as u64, text.len());
        // SAFETY: the handle is live and not shared, and each pointer goes with its own length.
        unsafe {
            (self.llvm.disassemble)(
                self.handle,
                code.as_ptr(),
                length,
                0,
                text.as_mut_ptr(),
                capacity,
            )
        }
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle came from `create`, and is not used again.
        unsafe { (self.llvm.dispose)(self.handle) }
    }
}

fn in_sysroot(rustc: &OsStr) -> Result<PathBuf, NoDisassembler> {
    let failed = |why: &dyn std::fmt::Display| {
        NoDisassembler(format!(
            "`{} --print sysroot` failed ({why})",
            rustc.display()
        ))
    };
    let output = Command::new(rustc)
        .args(["--print", "sysroot"])
        .output()
        .map_err(|error| failed(&error))?;
    if !output.status.success() {
        return Err(failed(&String::from_utf8_lossy(&output.stderr).trim()));
    }
    let folder = Path::new(String::from_utf8_lossy(&output.stdout).trim_end()).join("lib");
    let files = folder.read_dir().into_iter().flatten().flatten();
    files
        .filter(|file| file.file_name().as_encoded_bytes().starts_with(b"libLLVM"))
        // Beside the library lies a tiny linker script with much the same name.
        .max_by_key(|file| file.metadata().map_or(0, |metadata| metadata.len()))
        .map(|file| file.path())
        .ok_or_else(|| NoDisassembler(format!("{} has no libLLVM", folder.display())))
}
