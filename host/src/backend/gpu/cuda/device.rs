//! What the driver says of its GPUs. None of this creates a context.

use std::ffi::c_int;

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::{CUdevice, is_culib_present};

use super::api::{self, cuda};
use crate::backend::gpu::driver::text;
use crate::{Backend, DeviceInfo, Error, Result};

/// CUDA 12.4 is the first that lists a module's kernels and their parameters.
const OLDEST_DRIVER: c_int = 12_040;

/// Starts the driver, and counts the GPUs that `CUDA_VISIBLE_DEVICES` leaves visible.
pub(super) fn count() -> Result<u32> {
    let unavailable = |cause: String| Error::Unavailable {
        backend: Backend::Cuda,
        reason: format!("{cause}; check `nvidia-smi`, or set WAVELOCK_BACKEND=sim"),
    };
    let (mut version, mut count) = (0, 0);
    // SAFETY: the driver's library is fit to load, and each call writes at most one integer.
    unsafe {
        // A missing library or symbol would be a panic, so rule both out first.
        if !is_culib_present() {
            return Err(unavailable("libcuda is not installed".into()));
        }
        cuda!(cuDriverGetVersion(&mut version))?;
        if version < OLDEST_DRIVER {
            return Err(unavailable("the driver is older than CUDA 12.4".into()));
        }
        cuda!(cuInit(0))
            .and_then(|()| cuda!(cuDeviceGetCount(&mut count)))
            .map_err(|error| unavailable(format!("the driver finds no GPU ({error})")))?;
    }
    Ok(count.unsigned_abs())
}

pub(crate) fn list() -> Result<Vec<DeviceInfo>> {
    (0..count()?).map(|index| Ok(find(index)?.1)).collect()
}

/// `index` is less than [`count`].
pub(super) fn find(index: u32) -> Result<(CUdevice, DeviceInfo)> {
    let (mut device, mut name) = (0, [0; 256]);
    // SAFETY: each call writes only to the variable that it is given, within the length that it is told.
    unsafe {
        cuda!(cuDeviceGet(&mut device, index as c_int))?;
        cuda!(cuDeviceGetName(
            name.as_mut_ptr(),
            name.len() as c_int,
            device
        ))?;
    }
    let attribute = |name| attribute(device, name);
    let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let info = DeviceInfo {
        backend: Backend::Cuda,
        index,
        name: text(&name),
        target: format!("sm_{major}{minor}"),
        compute_units: Some(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?),
        shares_memory: attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED)? != 0,
        clock_khz: None,
    };
    Ok((device, info))
}

pub(super) fn attribute(device: CUdevice, name: CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the call writes one integer.
    unsafe { cuda!(cuDeviceGetAttribute(&mut value, name, device)) }?;
    Ok(value.unsigned_abs())
}
