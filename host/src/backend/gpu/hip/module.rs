//! A code object that HIP has loaded.

use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use hip_runtime_sys::hipFunction_t;
use wavelock::launch::Link;
use wavelock_sim::{CodeObject, Kernel};

use super::api::{self, hip};
use super::device::{self, Device};
use super::residency::Needs;
use crate::backend::gpu::driver::{
    Handle, Loaded, argument_pointers, c_name, no_cooperative_launch,
};
use crate::backend::{Workgroup, amd};
use crate::dispatch::Dispatch;
use crate::signature::Signature;
use crate::{Error, Result};

/// The most workgroups along y and z that recent releases accept.
const MAX_GRID_Y_Z: u32 = 1 << 16;

pub(super) struct HipModule {
    device: Arc<Device>,
    module: Handle,
    object: CodeObject,
    /// These two are in the order of the object's kernels.
    signatures: Vec<Signature>,
    functions: Vec<OnceLock<Handle>>,
}

impl HipModule {
    pub(super) fn load(device: &Arc<Device>, code: &[u8], path: Option<&Path>) -> Result<Self> {
        // The runtime takes no length and trusts the ELF headers, so they are checked first.
        let object = amd::parse(code)?;
        amd::check_target(&object, &device.info.target)?;
        check_release(&object, device).map_err(Error::BadCode)?;
        let path = path.and_then(|path| CString::new(path.as_os_str().as_bytes()).ok());
        // SAFETY: the path ends in a NUL, and the image is a whole ELF file that outlives the module.
        let module = Handle::create(|module| unsafe {
            match &path {
                Some(path) => hip!(hipModuleLoad(module, path.as_ptr())),
                None => hip!(hipModuleLoadData(module, code.as_ptr().cast())),
            }
        })?;
        Ok(Self {
            device: Arc::clone(device),
            module,
            signatures: amd::signatures(&object, &device.info.target),
            functions: vec![OnceLock::new(); object.kernels().len()],
            object,
        })
    }

    fn function(&self, kernel: usize) -> Result<hipFunction_t> {
        if let Some(function) = self.functions[kernel].get() {
            return Ok(function.raw());
        }
        let (module, name) = (self.module.raw(), c_name(&self.signatures[kernel].symbol)?);
        // SAFETY: the module is loaded, the name ends in a NUL, and the call writes one handle.
        let function = Handle::create(|out| unsafe {
            hip!(hipModuleGetFunction(out, module, name.as_ptr()))
        })?;
        Ok(self.functions[kernel].get_or_init(|| function).raw())
    }

    /// Whether the kernel may call `grid.sync()`, which works only in a cooperative launch.
    ///
    /// LLVM asks for that call's argument whenever it cannot see all of a kernel's callees, but a
    /// kernel that was built on wavelock has no use for it.
    fn needs_cooperative_launch(&self, kernel: &Kernel) -> Result<bool> {
        Ok(kernel.may_use_grid_sync() && self.global(Link::SYMBOL)?.is_none())
    }

    /// How many workgroups the runtime believes each multiprocessor to hold.
    fn occupancy(&self, kernel: usize, workgroup: Workgroup) -> Result<u32> {
        let (mut each, function) = (0, self.function(kernel)?);
        let (threads, lds) = (workgroup.threads as c_int, workgroup.lds_bytes as usize);
        // SAFETY: the function is loaded, and the call writes one integer.
        unsafe {
            hip!(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut each, function, threads, lds
            ))
        }?;
        Ok(each.unsigned_abs())
    }
}

/// The runtime's own error for code that is too new for it says only that it has no binary.
fn check_release(object: &CodeObject, device: &Device) -> Result<(), String> {
    let ((major, minor), gfx, version) = (device.version, object.gfx(), object.version());
    if gfx.ends_with("-generic") && device.version < (6, 4) {
        Err(format!(
            "it was built for {gfx}, which needs ROCm 6.4, and this is HIP {major}.{minor}; update \
             ROCm, or build it for {}",
            device.info.target
        ))
    } else if version >= 6 && device.version < (6, 3) {
        Err(format!(
            "it has code object version {version}, which needs ROCm 6.3, and this is HIP \
             {major}.{minor}; update ROCm, or compile for version 5, as wavelock-build does"
        ))
    } else {
        Ok(())
    }
}

impl Loaded for HipModule {
    fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    fn global(&self, name: &str) -> Result<Option<u64>> {
        let (mut address, mut bytes, name) = (null_mut(), 0, c_name(name)?);
        let module = self.module.raw();
        // SAFETY: the module is loaded, the name ends in a NUL, and the call writes two words.
        match unsafe { api::hipModuleGetGlobal(&mut address, &mut bytes, module, name.as_ptr()) } {
            api::NOT_FOUND => Ok(None),
            status => api::check("hipModuleGetGlobal", status).map(|()| Some(address as u64)),
        }
    }

    fn resident_workgroups(&self, index: usize, workgroup: Workgroup) -> Result<u32> {
        let kernel = &self.object.kernels()[index];
        let multiprocessors = self.device.info.compute_units.unwrap_or(1);
        let Some(hardware) = &self.device.hardware else {
            // On the processors that we know, the runtime promises up to a quarter too much.
            let each = self.occupancy(index, workgroup)?;
            return Ok((each * 3 / 4).max(each.min(1)) * multiprocessors);
        };
        let fit =
            hardware.resident_workgroups(&Needs::of(kernel, workgroup, device::stack_bytes()?));
        if self.needs_cooperative_launch(kernel)? {
            return Ok(fit.min(self.occupancy(index, workgroup)? * multiprocessors));
        }
        Ok(fit)
    }

    unsafe fn launch(&self, dispatch: &Dispatch, stream: Handle) -> Result<()> {
        let (name, shape) = (&dispatch.kernel.name, dispatch.shape);
        let kernel = &self.object.kernels()[dispatch.index];
        if kernel.dynamic_stack {
            let checked = self.device.check_stack(kernel.scratch_bytes);
            checked.map_err(|why| Error::Unsupported(format!("cannot launch `{name}`: {why}")))?;
        }
        let ([x, y, z], [i, j, k]) = (shape.grid(), shape.workgroup());
        let (list, lds) = (argument_pointers(dispatch), dispatch.lds_bytes);
        let (f, stream) = (self.function(dispatch.index)?, stream.raw());

        // A grid that fits is resident however it is launched. A cooperative launch also keeps it
        // apart from those of other processes, but not every GPU has one, and it is refused by the
        // runtime's formula, which can be too low.
        if dispatch.cooperative && self.device.launches_cooperatively {
            // SAFETY: the caller vouches for the stream, and the arguments were checked against `f`.
            match unsafe {
                api::hipModuleLaunchCooperativeKernel(f, x, y, z, i, j, k, lds, stream, list)
            } {
                api::COOPERATIVE_LAUNCH_TOO_LARGE if !self.needs_cooperative_launch(kernel)? => {}
                status => return api::check("hipModuleLaunchCooperativeKernel", status),
            }
        } else if dispatch.cooperative && self.needs_cooperative_launch(kernel)? {
            return Err(no_cooperative_launch(dispatch));
        }
        // SAFETY: as above.
        match unsafe {
            api::hipModuleLaunchKernel(f, x, y, z, i, j, k, lds, stream, list, null_mut())
        } {
            api::INVALID_VALUE if y.max(z) > MAX_GRID_Y_Z => Err(Error::BadShape {
                kernel: name.clone(),
                shape,
                reason: format!("HIP allows {MAX_GRID_Y_Z} workgroups along y and z; use x"),
            }),
            status => api::check("hipModuleLaunchKernel", status),
        }
    }

    unsafe fn unload(&self) -> Result<()> {
        // SAFETY: the caller does not use the module again.
        unsafe { hip!(hipModuleUnload(self.module.raw())) }
    }
}
