//! AMD's HIP runtime.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::num::NonZeroU32;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use hip_runtime_sys::hipDeviceAttribute_t as Attribute;
use hip_runtime_sys::*;

use super::driver::{Driver, Handle, argument_pointers, text};
use crate::backend::{Allocation, Dispatch, Place, amd};
use crate::signature::Signature;
use crate::{Backend, DeviceInfo, Error, Result};

// The bindings are those of HIP 5.4; this call came with 5.5.
unsafe extern "C" {
    fn hipModuleLaunchCooperativeKernel(
        function: hipFunction_t,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        dynamic_lds_bytes: c_uint,
        stream: hipStream_t,
        arguments: *mut *mut c_void,
    ) -> hipError_t;
}

/// `hipHostMallocMapped | hipHostMallocCoherent`: fine-grained whatever `HIP_HOST_COHERENT` says.
const FINE_GRAINED: c_uint = 0x2 | 0x4000_0000;
/// `hipStreamNonBlocking`.
const NON_BLOCKING: c_uint = 0x1;
/// The first release whose loader accepts code objects of version 6.
const LOADS_VERSION_6: (c_int, c_int) = (6, 3);

/// Calls the runtime, and names the call if it fails.
macro_rules! hip {
    ($call:ident($($argument:expr),* $(,)?)) => {
        check(stringify!($call), $call($($argument),*))
    };
}

fn check(call: &'static str, status: hipError_t) -> Result<()> {
    if status == hipError_t::hipSuccess {
        return Ok(());
    }
    // SAFETY: the runtime has a static string for each status.
    let name = unsafe { CStr::from_ptr(hipGetErrorName(status)) }.to_string_lossy();
    Err(Error::Runtime {
        call,
        code: status as u32,
        message: name.into_owned(),
    })
}

pub(crate) struct Hip {
    info: DeviceInfo,
    /// Major and minor.
    version: (c_int, c_int),
}

impl Hip {
    /// Opens the first of the GPUs that `HIP_VISIBLE_DEVICES` leaves visible.
    pub(crate) fn open() -> Result<Self> {
        let (mut count, mut version) = (0, 0);
        // SAFETY: the call writes one integer.
        unsafe { hip!(hipGetDeviceCount(&mut count)) }.map_err(|error| Error::Unavailable {
            backend: Backend::Hip,
            reason: format!(
                "the runtime finds no AMD GPU ({error}); check that `rocminfo` lists one and that \
                 you may open /dev/kfd, or set WAVELOCK_BACKEND=sim"
            ),
        })?;
        // SAFETY: the call writes one integer.
        unsafe { hip!(hipRuntimeGetVersion(&mut version)) }?;
        let version = (version / 10_000_000, version / 100_000 % 100);
        let (name, architecture) = names(version)?;
        let info = DeviceInfo {
            backend: Backend::Hip,
            name,
            target: crate::target::normalize(&architecture),
            compute_units: Some(attribute(Attribute::hipDeviceAttributeMultiprocessorCount)?),
            shares_memory: attribute(Attribute::hipDeviceAttributeHostNativeAtomicSupported)? != 0,
            launches_cooperatively: attribute(Attribute::hipDeviceAttributeCooperativeLaunch)? != 0,
            clock_khz: NonZeroU32::new(attribute(Attribute::hipDeviceAttributeWallClockRate)?),
        };
        Ok(Self { info, version })
    }
}

fn attribute(attribute: Attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the call writes one integer.
    unsafe { hip!(hipDeviceGetAttribute(&mut value, attribute, 0)) }?;
    Ok(value.unsigned_abs())
}

/// `hipDeviceProp_t` as ROCm 6 laid it out anew: 1,472 bytes, of which we read two fields.
#[repr(C, align(8))]
struct PropertiesR0600 {
    name: [c_char; 256],
    _between: [u8; 904],
    architecture: [c_char; 256],
    _rest: [u8; 56],
}

/// The device's product name and architecture.
///
/// Each layout of the properties has its own symbol, and only the C header redirects the old name
/// to the new one. The new one is looked up at run time, because ROCm 5 does not have it.
fn names(version: (c_int, c_int)) -> Result<(String, String)> {
    type Query = unsafe extern "C" fn(*mut PropertiesR0600, c_int) -> hipError_t;
    const SYMBOL: &str = "hipGetDevicePropertiesR0600";

    let process = libloading::os::unix::Library::this();
    // SAFETY: `Query` is the symbol's signature. Both structs hold only integers and pointers, for
    // which zero is valid, and each goes to the symbol that writes its layout.
    unsafe {
        match process.get::<Query>(SYMBOL) {
            Ok(query) if version >= (6, 0) => {
                let mut new: PropertiesR0600 = std::mem::zeroed();
                check(SYMBOL, query(&mut new, 0))?;
                Ok((text(&new.name), text(&new.architecture)))
            }
            _ => {
                let mut old: hipDeviceProp_t = std::mem::zeroed();
                hip!(hipGetDeviceProperties(&mut old, 0))?;
                Ok((text(&old.name), text(&old.gcnArchName)))
            }
        }
    }
}

impl Driver for Hip {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn bind(&self) -> Result<()> {
        // SAFETY: the call takes no pointer.
        unsafe { hip!(hipSetDevice(0)) }
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation> {
        let (mut device, mut host) = (null_mut(), null_mut());
        // SAFETY: each call writes one pointer; `host` is the mapped memory just allocated.
        unsafe {
            match place {
                Place::Device => hip!(hipMalloc(&mut device, bytes))?,
                Place::Host => {
                    hip!(hipHostMalloc(&mut host, bytes, FINE_GRAINED))?;
                    hip!(hipHostGetDevicePointer(&mut device, host, 0))?;
                }
            }
        }
        Ok(Allocation::new(device as u64, host.cast()))
    }

    unsafe fn free(&self, allocation: Allocation) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            match allocation.host() {
                Some(host) => hip!(hipHostFree(host.as_ptr().cast())),
                None => hip!(hipFree(allocation.address as _)),
            }
        }
    }

    unsafe fn zero(&self, address: u64, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipMemsetAsync(address as _, 0, bytes, stream.raw())) }
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract; the source is only read, though C declares it mutable.
        unsafe { hip!(hipMemcpyHtoDAsync(to as _, from as _, bytes, stream.raw())) }
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            hip!(hipMemcpyDtoHAsync(
                to.cast(),
                from as _,
                bytes,
                stream.raw()
            ))
        }
    }

    fn load(&self, code: &[u8], path: Option<&Path>) -> Result<(Handle, Vec<Signature>)> {
        // The runtime takes no length and trusts the ELF headers, so they are checked first.
        let object = amd::parse(code)?;
        amd::check_target(&object, &self.info.target)?;
        if object.version() >= 6 && self.version < LOADS_VERSION_6 {
            let (major, minor) = self.version;
            return Err(Error::BadCode(format!(
                "it has code object version {}, which needs ROCm 6.3, and this is HIP \
                 {major}.{minor}; update ROCm, or compile for version 5, as wavelock-build does",
                object.version()
            )));
        }
        let path = path.and_then(|path| CString::new(path.as_os_str().as_bytes()).ok());
        // SAFETY: the path ends in a NUL, and the image is a whole ELF file that outlives the module.
        let module = Handle::create(|module| unsafe {
            match &path {
                Some(path) => hip!(hipModuleLoad(module, path.as_ptr())),
                None => hip!(hipModuleLoadData(module, code.as_ptr().cast())),
            }
        })?;
        Ok((module, amd::signatures(&object)))
    }

    unsafe fn unload(&self, module: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipModuleUnload(module.raw())) }
    }

    unsafe fn function(&self, module: Handle, name: &CStr) -> Result<Handle> {
        // SAFETY: the trait's contract.
        Handle::create(|out| unsafe {
            hip!(hipModuleGetFunction(out, module.raw(), name.as_ptr()))
        })
    }

    unsafe fn global(&self, module: Handle, name: &CStr) -> Result<Option<u64>> {
        let (mut address, mut bytes) = (null_mut(), 0);
        // SAFETY: the trait's contract.
        match unsafe { hipModuleGetGlobal(&mut address, &mut bytes, module.raw(), name.as_ptr()) } {
            hipError_t::hipErrorNotFound => Ok(None),
            status => check("hipModuleGetGlobal", status).map(|()| Some(address as u64)),
        }
    }

    unsafe fn resident_workgroups(&self, function: Handle, threads: u32) -> Result<u32> {
        let mut each = 0;
        // SAFETY: the trait's contract.
        unsafe {
            hip!(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut each,
                function.raw(),
                threads as c_int,
                0
            ))
        }?;
        // HIP's formula can promise one workgroup too many to a kernel that uses many scalar
        // registers, and cooperative launch trusts the same formula. Too few is merely slower.
        let each = if each > 1 { each - 1 } else { each };
        Ok(each.unsigned_abs() * self.info.compute_units.unwrap_or(1))
    }

    unsafe fn launch(&self, function: Handle, dispatch: &Dispatch, stream: Handle) -> Result<()> {
        let ([x, y, z], [i, j, k]) = (dispatch.shape.grid(), dispatch.shape.workgroup());
        let mut arguments = argument_pointers(dispatch);
        let (f, stream, list) = (function.raw(), stream.raw(), arguments.as_mut_ptr());
        // SAFETY: the trait's contract.
        unsafe {
            if dispatch.cooperative {
                hip!(hipModuleLaunchCooperativeKernel(
                    f, x, y, z, i, j, k, 0, stream, list
                ))
            } else {
                hip!(hipModuleLaunchKernel(
                    f,
                    x,
                    y,
                    z,
                    i,
                    j,
                    k,
                    0,
                    stream,
                    list,
                    null_mut()
                ))
            }
        }
    }

    fn create_stream(&self) -> Result<Handle> {
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { hip!(hipStreamCreateWithFlags(out, NON_BLOCKING)) })
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipStreamDestroy(stream.raw())) }
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipStreamSynchronize(stream.raw())) }
    }

    fn create_event(&self) -> Result<Handle> {
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { hip!(hipEventCreate(out)) })
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipEventDestroy(event.raw())) }
    }

    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipEventRecord(event.raw(), stream.raw())) }
    }

    unsafe fn has_happened(&self, event: Handle) -> Result<bool> {
        // SAFETY: the trait's contract.
        match unsafe { hipEventQuery(event.raw()) } {
            hipError_t::hipErrorNotReady => Ok(false),
            status => check("hipEventQuery", status).map(|()| true),
        }
    }

    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32> {
        let mut elapsed = 0.0;
        // SAFETY: the trait's contract.
        unsafe { hip!(hipEventElapsedTime(&mut elapsed, start.raw(), end.raw())) }?;
        Ok(elapsed)
    }
}
