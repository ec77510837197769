//! What the runtime says of itself and of its GPUs, and the stack that it gives a lane.

use std::env;
use std::ffi::{c_char, c_int};
use std::num::NonZeroU32;
use std::sync::Mutex;

use hip_runtime_sys::hipDeviceAttribute_t::{self, *};
use hip_runtime_sys::hipDeviceProp_t;
use hip_runtime_sys::hipLimit_t::hipLimitStackSize;

use super::api::{self, Status, hip};
use super::residency::Hardware;
use crate::backend::gpu::driver::text;
use crate::{Backend, DeviceInfo, Error, Result, lock};

/// The variables that choose among GPUs. HIP reads `CUDA_VISIBLE_DEVICES` too, but whoever sets that
/// may mean another vendor's.
const VISIBLE_DEVICES: [&str; 2] = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"];
/// HIP 6.3 accepts a larger stack, and then gives a lane only this much. HIP 7 gives it all.
const STACK_CAP_BEFORE_7: u32 = 16 << 10;

/// One of the GPUs that the runtime's variables leave visible.
pub(super) struct Device {
    pub(super) info: DeviceInfo,
    /// HIP's major and minor version.
    pub(super) version: (c_int, c_int),
    pub(super) launches_cooperatively: bool,
    /// `None` for a processor that is newer than our table.
    pub(super) hardware: Option<Hardware>,
}

/// Whether the runtime has a GPU, fails to look for one, or was told to use one.
pub(crate) fn is_expected() -> bool {
    let names_a_gpu = |list: String| !matches!(list.trim(), "" | "-1");
    let mut lists = VISIBLE_DEVICES.into_iter().flat_map(env::var);
    let found_none = matches!(
        find(),
        Err(Error::Runtime {
            code: api::NO_DEVICE,
            ..
        })
    );
    !found_none || lists.any(names_a_gpu)
}

fn find() -> Result<u32> {
    let mut count = 0;
    // SAFETY: the call writes one integer.
    unsafe { hip!(hipGetDeviceCount(&mut count)) }?;
    api::check(
        "hipGetDeviceCount",
        if count > 0 { 0 } else { api::NO_DEVICE },
    )?;
    Ok(count.unsigned_abs())
}

pub(super) fn count() -> Result<u32> {
    find().map_err(not_found)
}

pub(crate) fn list() -> Result<Vec<DeviceInfo>> {
    (0..count()?)
        .map(|index| Ok(Device::new(index)?.info))
        .collect()
}

fn not_found(error: Error) -> Error {
    let setting = |name| Some(format!(" with {name}={}", env::var(name).ok()?));
    let settings: String = VISIBLE_DEVICES.into_iter().filter_map(setting).collect();
    Error::Unavailable {
        backend: Backend::Hip,
        reason: format!(
            "the runtime finds no AMD GPU{settings} ({error}); check that `rocminfo` lists one and \
             that you may open /dev/kfd (/dev/dxg under WSL2), or set WAVELOCK_BACKEND=sim"
        ),
    }
}

impl Device {
    /// `index` is less than [`count`].
    pub(super) fn new(index: u32) -> Result<Self> {
        let attribute = |name| attribute(name, index as c_int);
        let newer_attribute = |name| newer_attribute(name, index as c_int);
        let mut version = 0;
        // SAFETY: the call writes one integer.
        unsafe { hip!(hipRuntimeGetVersion(&mut version)) }?;
        let version = (version / 10_000_000, version / 100_000 % 100);
        let (name, architecture) = names(version, index as c_int)?;
        let target = wavelock_gfx::normalize(&architecture);
        let multiprocessors = attribute(hipDeviceAttributeMultiprocessorCount)?;
        let physical = newer_attribute(hipDeviceAttributePhysicalMultiProcessorCount)?;
        let host_atomics = newer_attribute(hipDeviceAttributeHostNativeAtomicSupported)?;
        let clock_khz = newer_attribute(hipDeviceAttributeWallClockRate)?;
        let variable = |name: &str| env::var(name).ok();
        Ok(Self {
            version,
            launches_cooperatively: attribute(hipDeviceAttributeCooperativeLaunch)? != 0,
            hardware: Hardware::new(&target, multiprocessors, physical, &variable),
            info: DeviceInfo {
                backend: Backend::Hip,
                index,
                name,
                target,
                compute_units: Some(multiprocessors),
                shares_memory: host_atomics.is_some_and(|supported| supported != 0),
                clock_khz: clock_khz.and_then(NonZeroU32::new),
            },
        })
    }

    /// Says why this runtime would silently give a lane less than `bytes` of stack, if it would.
    pub(super) fn check_stack(&self, bytes: u32) -> Result<(), String> {
        let (major, minor) = self.version;
        if major < 7 && bytes > STACK_CAP_BEFORE_7 {
            return Err(format!(
                "HIP {major}.{minor} gives a lane at most {STACK_CAP_BEFORE_7} bytes of stack, \
                 not {bytes}; make do with less, or update to ROCm 7"
            ));
        }
        Ok(())
    }
}

/// The stack that the runtime gives each lane of a kernel that recurses.
pub(super) fn stack_bytes() -> Result<u32> {
    let mut bytes = 0;
    // SAFETY: the call writes one integer.
    unsafe { hip!(hipDeviceGetLimit(&mut bytes, hipLimitStackSize)) }?;
    Ok(bytes.try_into().unwrap_or(u32::MAX))
}

/// The limit belongs to the GPU, so another `Device` may be relying on a larger one.
pub(super) fn raise_stack(bytes: u32) -> Result<()> {
    static RAISING: Mutex<()> = Mutex::new(());
    let _alone = lock(&RAISING);
    if stack_bytes()? < bytes {
        // SAFETY: the call takes no pointer.
        unsafe { hip!(hipDeviceSetLimit(hipLimitStackSize, bytes as usize)) }.map_err(|error| {
            Error::BadSetting(format!("HIP refuses a stack of {bytes} bytes: {error}"))
        })?;
    }
    Ok(())
}

fn attribute(attribute: hipDeviceAttribute_t, index: c_int) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the call writes one integer.
    unsafe { hip!(hipDeviceGetAttribute(&mut value, attribute, index)) }?;
    Ok(value.unsigned_abs())
}

/// `None` if this release does not know the attribute.
fn newer_attribute(name: hipDeviceAttribute_t, index: c_int) -> Result<Option<u32>> {
    match attribute(name, index) {
        Err(Error::Runtime { code, .. }) if code == api::INVALID_VALUE => Ok(None),
        answer => answer.map(Some),
    }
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
fn names(version: (c_int, c_int), index: c_int) -> Result<(String, String)> {
    type Query = unsafe extern "C" fn(*mut PropertiesR0600, c_int) -> Status;
    const SYMBOL: &str = "hipGetDevicePropertiesR0600";

    let process = libloading::os::unix::Library::this();
    // SAFETY: `Query` is the symbol's signature. Both structs hold only integers and pointers, for
    // which zero is valid, and each goes to the symbol that writes its layout.
    unsafe {
        match process.get::<Query>(SYMBOL) {
            Ok(query) if version >= (6, 0) => {
                let mut new: PropertiesR0600 = std::mem::zeroed();
                api::check(SYMBOL, query(&mut new, index))?;
                Ok((text(&new.name), text(&new.architecture)))
            }
            _ => {
                let mut old: hipDeviceProp_t = std::mem::zeroed();
                hip!(hipGetDeviceProperties(&mut old, index))?;
                Ok((text(&old.name), text(&old.gcnArchName)))
            }
        }
    }
}
