//! Finding the HIP runtime, and asking it for its devices.

use std::env;
use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::Command;

use libloading::Library;

use crate::Name;

/// The link without a version comes only with the development package.
const FILES: [&str; 4] = [
    "libamdhip64.so",
    "libamdhip64.so.7",
    "libamdhip64.so.6",
    "libamdhip64.so.5",
];

/// The installation that `hip-runtime-sys` links a program with, or else the first of `others` that it
/// would accept.
pub fn rocm_root(others: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let mut roots = roots().chain(others);
    roots.find(|root| root.join("include/hip/hip_runtime_api.h").is_file())
}

/// Where `hip-runtime-sys` looks, in its order.
fn roots() -> impl Iterator<Item = PathBuf> {
    let configured = Command::new("hipconfig").arg("-p").output().ok();
    let configured = configured.and_then(|output| String::from_utf8(output.stdout).ok());
    let named = ["HIP_PATH", "ROCM_PATH"].into_iter().flat_map(env::var_os);
    (configured.map(PathBuf::from).into_iter())
        .chain(named.map(PathBuf::from))
        .chain(["/opt/rocm", "/opt/rocm/hip"].map(PathBuf::from))
        .filter(|root| root.is_absolute())
}

/// The runtime that this process has already, or else an installed one.
fn runtime() -> Option<Library> {
    #[cfg(unix)]
    {
        let process = Library::from(libloading::os::unix::Library::this());
        // SAFETY: the symbol is not used.
        if unsafe { process.get::<*const ()>("hipGetDeviceCount") }.is_ok() {
            return Some(process);
        }
    }
    let installed = roots().flat_map(|root| FILES.map(|file| root.join("lib").join(file)));
    let mut paths = installed.chain(FILES.map(PathBuf::from));
    // SAFETY: loading HIP only registers it; it starts with the first call.
    paths.find_map(|path| unsafe { Library::new(path) }.ok())
}

/// `None` if there is no runtime, or it has no device.
pub(super) fn devices() -> Option<Vec<Name>> {
    // The runtime starts threads, which would outlive its code.
    let library = ManuallyDrop::new(runtime()?);

    type Number = unsafe extern "C" fn(&mut c_int) -> c_int;
    type Properties = unsafe extern "C" fn(&mut [u64; 256], c_int) -> c_int;
    let number = |symbol: &str| {
        let mut number = 0;
        // SAFETY: both symbols that are passed have this signature.
        let status = unsafe { library.get::<Number>(symbol).ok()?(&mut number) };
        (status == 0).then_some(number)
    };
    let count = number("hipGetDeviceCount").filter(|&count| count > 0)?;
    // ROCm 6 moved `gcnArchName` in `hipDeviceProp_t`, and gave the new layout a new symbol.
    let (symbol, offset) = match number("hipRuntimeGetVersion")? / 10_000_000 {
        ..6 => ("hipGetDeviceProperties", 396),
        _ => ("hipGetDevicePropertiesR0600", 1160),
    };
    let name_of = |device| {
        let mut properties = [0; 256];
        // SAFETY: this is the symbol's signature, and either layout is smaller than the 2 KiB here.
        let status = unsafe { library.get::<Properties>(symbol).ok()?(&mut properties, device) };
        let bytes = (status == 0).then(|| properties.map(u64::to_ne_bytes))?;
        let name = CStr::from_bytes_until_nul(&bytes.as_flattened()[offset..]).ok()?;
        name.to_str().ok()?.parse().ok()
    };
    (0..count).map(name_of).collect()
}
