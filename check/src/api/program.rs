//! The kernels and variables that clang's start-up code registers.

use std::ffi::c_uint;
use std::ops::Range;

use super::{Out, Text, call};
use crate::runtime::allocation::{self, Allocation, Kind};
use crate::runtime::code::{self, FAT_BINARIES, FatBinary, Function, Image, Symbol};
use crate::runtime::handles::Handle;
use crate::runtime::settings::is_checking;
use crate::runtime::status::{Result, Status};
use crate::runtime::{gpu, lock, outcome, stream};

/// What clang puts in front of a translation unit's bundle.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: Image,
}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterFatBinary(wrapper: &Wrapper) -> Handle<FatBinary> {
    let Wrapper { magic, version, .. } = *wrapper;
    if (magic.to_be_bytes(), version) != (*b"HIPF", 1) {
        outcome::refuse(format_args!(
            "a fat binary of kind {magic:#x}, version {version}"
        ));
    }
    FAT_BINARIES.add(FatBinary::new(wrapper.image))
}

#[unsafe(no_mangle)]
extern "C" fn __hipUnregisterFatBinary(binary: Handle<FatBinary>) {
    if is_checking() {
        _ = stream::synchronize(|_| true);
    }
    if let Ok(binary) = FAT_BINARIES.remove(binary) {
        binary.unregister();
    }
}

fn register(binary: Handle<FatBinary>, address: u64, name: Text) {
    if let (Ok(binary), Ok(name)) = (FAT_BINARIES.get(binary), name.string()) {
        Symbol { binary, name }.register(address);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterFunction(binary: Handle<FatBinary>, stub: u64, _: Text, name: Text) {
    register(binary, stub, name);
}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterVar(binary: Handle<FatBinary>, shadow: u64, name: Text) {
    register(binary, shadow, name);
}

/// A texture or a surface is of no use until it is bound, and that is refused.
#[unsafe(no_mangle)]
extern "C" fn __hipRegisterTexture(binary: Handle<FatBinary>, shadow: u64, name: Text) {
    register(binary, shadow, name);
}

#[unsafe(no_mangle)]
extern "C" fn __hipRegisterSurface(binary: Handle<FatBinary>, shadow: u64, name: Text) {
    register(binary, shadow, name);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterManagedVar(
    binary: Handle<FatBinary>,
    pointer: Out<u64>,
    first_value: *const u8,
    name: Text,
    len: usize,
    _alignment: c_uint,
) {
    call(|| {
        // SAFETY: clang passes the variable's initialiser and its size.
        let bytes = unsafe { std::slice::from_raw_parts(first_value, len) };
        let address = allocation::managed_variable(gpu::current()?, bytes)?;
        lock(&FAT_BINARIES.get(binary)?.managed).push((name.string()?, address));
        pointer.set(address)
    });
}

/// The bytes of a variable on the current GPU. A `__managed__` one stands for itself.
pub(super) fn variable(symbol: u64) -> Result<Range<u64>> {
    match Allocation::at(symbol, &[Kind::Managed]) {
        Some(managed) => Ok(symbol..symbol + managed.len),
        None => code::variable_at(symbol, gpu::current()?),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipGetSymbolAddress(out: Out<u64>, symbol: u64) -> Status {
    call(|| out.set(variable(symbol)?.start))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetSymbolSize(out: Out<u64>, symbol: u64) -> Status {
    call(|| variable(symbol).and_then(|range| out.set(range.end - range.start)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetFuncBySymbol(out: Out<Handle<Function>>, stub: u64) -> Status {
    call(|| out.set(code::function_at(stub, gpu::current()?)?))
}
