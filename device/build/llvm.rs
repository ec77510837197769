//! Turns IR text into bitcode with the LLVM library that ships with rustc, so that the bitcode
//! always matches the linker and no ROCm is needed.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    fs,
    path::{Path, PathBuf},
    ptr,
};

use libloading::Library;

use crate::Result;

type Handle = *mut c_void;
type CreateContext = unsafe extern "C" fn() -> Handle;
type CreateBuffer = unsafe extern "C" fn(*const u8, usize, *const c_char) -> Handle;
type Parse = unsafe extern "C" fn(Handle, Handle, *mut Handle, *mut *mut c_char) -> c_int;
type Write = unsafe extern "C" fn(Handle, *const c_char) -> c_int;

pub(crate) fn assemble(sysroot: &Path, ir: &str, bitcode: &Path) -> Result<()> {
    let path = CString::new(bitcode.as_os_str().as_encoded_bytes())?;
    // SAFETY: the library is the compiler's own, the signatures are those of LLVM's C API, and
    // each handle is used after the call that made it succeeded. Exit frees them all.
    unsafe {
        let llvm = Library::new(library(sysroot)?)?;
        let context = llvm.get::<CreateContext>("LLVMContextCreate")?();
        let buffer = llvm.get::<CreateBuffer>("LLVMCreateMemoryBufferWithMemoryRangeCopy")?(
            ir.as_ptr(),
            ir.len(),
            c"wavelock".as_ptr(),
        );
        let (mut module, mut message) = (ptr::null_mut(), ptr::null_mut());
        let parse = llvm.get::<Parse>("LLVMParseIRInContext")?;
        if parse(context, buffer, &mut module, &mut message) != 0 {
            return Err(CStr::from_ptr(message).to_string_lossy().into());
        }
        if llvm.get::<Write>("LLVMWriteBitcodeToFile")?(module, path.as_ptr()) != 0 {
            return Err(format!("cannot write {}", bitcode.display()).into());
        }
    }
    Ok(())
}

/// The library is `libLLVM.so.VERSION`; the `libLLVM-VERSION.so` beside it is a linker script.
fn library(sysroot: &Path) -> Result<PathBuf> {
    let folder = sysroot.join("lib");
    fs::read_dir(&folder)?
        .flatten()
        .find(|file| {
            file.file_name()
                .as_encoded_bytes()
                .starts_with(b"libLLVM.so")
        })
        .map(|file| file.path())
        .ok_or_else(|| {
            let folder = folder.display();
            format!("no libLLVM.so in {folder}: build with a Linux toolchain from rustup").into()
        })
}
