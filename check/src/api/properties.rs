//! What the runtime says of a GPU: as attributes, and in both layouts of `hipDeviceProp_t`.

use std::ffi::c_int;

use super::{Out, Text, call, forward};
use crate::runtime::gpu::{self, Gpu};
use crate::runtime::launch::MAX_THREADS;
use crate::runtime::outcome::refuse;
use crate::runtime::settings::{is_checking, launches_cooperatively, number, version};
use crate::runtime::status::{Result, Status};

/// The rows of pitched memory start at multiples of this.
pub(super) const PITCH_ALIGNMENT: u32 = 256;
/// Stands for an attribute or a field that does not exist.
const NONE: usize = usize::MAX;
const HOST_NATIVE_ATOMICS: usize = 15;

enum Value {
    Int(u32),
    Size(u64),
}

/// The number of the attribute, the offsets in the layouts of HIP 5 and of HIP 6, and the value.
/// Whatever is left out is zero: the GPU lacks it, as it does textures.
#[rustfmt::skip]
fn facts(gpu: &Gpu) -> Vec<(usize, [usize; 2], Value)> {
    use Value::{Int, Size};
    let [major, minor, stepping] = gpu.isa_version();
    let (lds, most) = (u64::from(gpu.lds_per_workgroup()), i32::MAX as u32);
    let (wave, multiprocessors) = (if gpu.is_rdna() { 32 } else { 64 }, gpu.reported_multiprocessors());
    let steady_khz = number("HIP_STAND_IN_CLOCK_KHZ", (wavelock_sim::Gpu::CLOCK_HZ / 1000) as u32);
    let host_atomics = number("HIP_STAND_IN_HOST_ATOMICS", 1);
    vec![
        (84, [256, 288], Size(Gpu::MEMORY_BYTES)),               // totalGlobalMem
        (74, [264, 296], Size(lds)),                             // sharedMemPerBlock
        (75, [NONE, 696], Size(lds)),                            // sharedMemPerBlockOptin
        (76, [NONE, 640], Size(lds)),                            // sharedMemPerMultiprocessor
        (10_002, [376, 1416], Size(lds)),                        // maxSharedMemoryPerMultiProcessor
        (83, [320, 352], Size(most.into())),                     // totalConstMem
        (58, [712, 312], Size(most.into())),                     // memPitch
        (81, [720, 368], Size(PITCH_ALIGNMENT.into())),          // textureAlignment
        (82, [728, 376], Size(PITCH_ALIGNMENT.into())),          // texturePitchAlignment
        (71, [272, 304], Int(65_536)),                           // regsPerBlock
        (72, [NONE, 648], Int(65_536)),                          // regsPerMultiprocessor
        (87, [276, 308], Int(wave)),                             // warpSize
        (56, [280, 320], Int(MAX_THREADS)),                      // maxThreadsPerBlock
        (26, [284, 324], Int(MAX_THREADS)),                      // maxThreadsDim
        (27, [288, 328], Int(MAX_THREADS)),
        (28, [292, 332], Int(MAX_THREADS)),
        (29, [296, 336], Int(most)),                             // maxGridSize
        (30, [300, 340], Int(65_536)),
        (31, [304, 344], Int(65_536)),
        (57, [344, 624], Int(2048)),                             // maxThreadsPerMultiProcessor
        (25, [NONE, 712], Int(2048 / MAX_THREADS)),              // maxBlocksPerMultiProcessor
        (63, [336, 388], Int(multiprocessors)),                  // multiProcessorCount
        (10_015, [NONE, NONE], Int(multiprocessors)),            // PhysicalMultiProcessorCount
        (10_018, [NONE, NONE], Int(1)),                          // NumberOfXccs
        (23, [328, 360], Int(major)),                            // major
        (61, [332, 364], Int(minor)),                            // minor
        (NONE, [392, NONE], Int(major * 100 + minor * 10 + stepping)), // gcnArch
        (NONE, [356, 1428], Int(0b1001_0111_1111_1111)),         // arch, a bit for each feature
        (67, [368, 584], Int(gpu.index as u32 + 1)),             // pciBusID
        (10_017, [NONE, NONE], Int(steady_khz)),                 // WallClockRate
        // Programs divide by the next five. They are round numbers, and no model of speed.
        (5, [308, 348], Int(1_000_000)),                         // clockRate
        (10_000, [352, 1424], Int(1_000_000)),                   // clockInstructionRate
        (60, [312, 608], Int(1_000_000)),                        // memoryClockRate
        (59, [316, 612], Int(256)),                              // memoryBusWidth
        (19, [340, 616], Int(4 << 20)),                          // l2CacheSize
        (2, [NONE, 600], Int(2)),                                // asyncEngineCount
        (3, [388, 400], Int(1)),                                 // canMapHostMemory
        (4, [NONE, 684], Int(1)),                                // canUseHostPointerForRegisteredMem
        (8, [360, 576], Int(1)),                                 // concurrentKernels
        (9, [780, 676], Int(1)),                                 // concurrentManagedAccess
        (10, [656, 688], Int(launches_cooperatively().into())),  // cooperativeLaunch
        (12, [NONE, 384], Int(1)),                               // deviceOverlap
        (14, [NONE, 632], Int(1)),                               // globalL1CacheSupported
        (HOST_NATIVE_ATOMICS, [NONE, 664], Int(host_atomics)),   // hostNativeAtomicSupported
        (20, [NONE, 636], Int(1)),                               // localL1CacheSupported
        (24, [772, 652], Int(1)),                                // managedMemory
        (78, [NONE, 628], Int(1)),                               // streamPrioritiesSupported
        (85, [NONE, 604], Int(1)),                               // unifiedAddressing
        (88, [NONE, 744], Int(1)),                               // memoryPoolsSupported
        (90, [NONE, 728], Int(1)),                               // hostRegisterSupported
    ]
}

fn name(gpu: &Gpu) -> String {
    format!("HIP stand-in, simulating {}", gpu.processor)
}

fn bus_id(gpu: &Gpu) -> String {
    format!("0000:{:02x}:00.0", gpu.index + 1)
}

fn uuid(gpu: &Gpu) -> [u8; 16] {
    let text = format!("{:016x}", gpu.index + 1).into_bytes();
    text.try_into().expect("it has 16 digits")
}

/// `layout` picks one of the two offsets.
fn properties<const SIZE: usize>(gpu: &Gpu, layout: usize) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    let mut put = |offsets: [usize; 2], value: &[u8]| {
        if let Some(field) = bytes.get_mut(offsets[layout]..) {
            field[..value.len()].copy_from_slice(value);
        }
    };
    let architecture = match gpu.target.contains(':') || gpu.is_rdna() {
        true => gpu.target.clone(),
        false => format!("{}:sramecc+:xnack-", gpu.target),
    };
    put([0, 0], name(gpu).as_bytes());
    put([NONE, 256], &uuid(gpu));
    put([396, 1160], architecture.as_bytes());
    for (_, offsets, value) in facts(gpu) {
        match value {
            Value::Int(value) => put(offsets, &value.to_ne_bytes()),
            Value::Size(value) => put(offsets, &value.to_ne_bytes()),
        }
    }
    bytes
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceProperties(out: Out<[u8; 792]>, device: c_int) -> Status {
    call(|| out.set(properties(gpu::get(device)?, 0)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0600(out: Out<[u8; 1472]>, device: c_int) -> Status {
    call(|| match version() {
        (..6, _) if !is_checking() => refuse("hipGetDevicePropertiesR0600 with HIP 5"),
        _ => out.set(properties(gpu::get(device)?, 1)),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetAttribute(out: Out<u32>, attribute: c_int, device: c_int) -> Status {
    call(|| {
        let (gpu, attribute) = (gpu::get(device)?, attribute as usize);
        let exists = matches!(attribute, 0..=95 | 10_000..=10_004 | 10_007..=10_022);
        let is_too_new = attribute == HOST_NATIVE_ATOMICS && version() < (6, 0);
        Status::INVALID_VALUE.unless(exists && !is_too_new)?;
        out.set(match facts(gpu).into_iter().find(|it| it.0 == attribute) {
            Some((.., Value::Int(value))) => value,
            Some((.., Value::Size(value))) => value.min(i32::MAX as u64) as u32,
            None => 0,
        })
    })
}

/// A buffer of the caller's, for a C string.
#[repr(transparent)]
struct Buffer(*mut u8);

impl Buffer {
    /// Cuts `text` short if it has to. `capacity` is what the caller has said of the buffer.
    fn set(self, capacity: c_int, text: &str) -> Result {
        Status::INVALID_VALUE.unless(!self.0.is_null() && capacity > 0)?;
        let len = text.len().min(capacity as usize - 1);
        // SAFETY: the bytes and their NUL are within the capacity.
        unsafe {
            self.0.copy_from(text.as_ptr(), len);
            self.0.add(len).write(0);
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetName(out: Buffer, capacity: c_int, device: c_int) -> Status {
    call(|| out.set(capacity, &name(gpu::get(device)?)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetPCIBusId(out: Buffer, capacity: c_int, device: c_int) -> Status {
    call(|| out.set(capacity, &bus_id(gpu::get(device)?)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetByPCIBusId(out: Out<u32>, id: Text) -> Status {
    call(|| {
        let id = id.string()?.to_ascii_lowercase();
        let found = gpu::all().iter().find(|gpu| bus_id(gpu) == id);
        out.set(found.ok_or(Status::INVALID_VALUE)?.index as u32)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceComputeCapability(
    major: Out<u32>,
    minor: Out<u32>,
    device: c_int,
) -> Status {
    call(|| {
        let version = gpu::get(device)?.isa_version();
        major.set(version[0]).and(minor.set(version[1]))
    })
}

forward! {
    hipGetDevicePropertiesR0000(out: Out<[u8; 792]>, device: c_int) => hipGetDeviceProperties(out, device);
    hipDeviceTotalMem(out: Out<u64>, device: c_int) => call(|| gpu::get(device).and(out.set(Gpu::MEMORY_BYTES)));
    hipDeviceGetUuid(out: Out<[u8; 16]>, device: c_int) => call(|| out.set(uuid(gpu::get(device)?)));
}
