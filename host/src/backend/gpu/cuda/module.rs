//! PTX or a cubin that the driver has loaded.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUjit_option};
use object::{LittleEndian, elf::ELFMAG, read::elf::ElfFile64};

use super::api::{self, cuda};
use crate::backend::Workgroup;
use crate::backend::gpu::driver::{
    Handle, Loaded, argument_pointers, c_name, no_cooperative_launch, text,
};
use crate::dispatch::Dispatch;
use crate::signature::{Parameter, Signature, name_of};
use crate::{DeviceInfo, Error, Result};

const WARP_SIZE: u32 = 32;

pub(super) struct CudaModule {
    module: Handle,
    signatures: Vec<Signature>,
    /// One for each signature.
    functions: Vec<Handle>,
    multiprocessors: u32,
    launches_cooperatively: bool,
}

impl CudaModule {
    pub(super) fn load(
        code: &[u8],
        info: &DeviceInfo,
        launches_cooperatively: bool,
    ) -> Result<Self> {
        // The driver takes no length, and would read past the end of a cut cubin.
        if code.starts_with(&ELFMAG) && ElfFile64::<LittleEndian>::parse(code).is_err() {
            let reason = "the cubin is damaged or cut short; build or copy it again";
            return Err(Error::BadCode(reason.into()));
        }
        let mut log: [c_char; 4096] = [0; _];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), log.len() as _];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the image ends in a NUL, as PTX must, and there are two options with two values.
        let module = Handle::create(|out| unsafe {
            cuda!(cuModuleLoadDataEx(
                out,
                code.as_ptr().cast(),
                2,
                options,
                values
            ))
        })
        .map_err(|error| {
            let (target, log) = (&info.target, text(&log));
            Error::BadCode(format!("{error}; give PTX or a cubin for {target}\n{log}"))
        })?;
        // SAFETY: the module was just loaded.
        let (functions, signatures) = unsafe { kernels(module) }?.into_iter().unzip();
        Ok(Self {
            module,
            signatures,
            functions,
            multiprocessors: info.compute_units.unwrap_or(1),
            launches_cooperatively,
        })
    }
}

impl Loaded for CudaModule {
    fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    fn global(&self, name: &str) -> Result<Option<u64>> {
        let (mut address, mut bytes, name) = (0, 0, c_name(name)?);
        let module = self.module.raw();
        // SAFETY: the module is loaded, the name ends in a NUL, and the call writes two integers.
        match unsafe { api::cuModuleGetGlobal_v2(&mut address, &mut bytes, module, name.as_ptr()) }
        {
            api::NOT_FOUND => Ok(None),
            status => api::check("cuModuleGetGlobal", status).map(|()| Some(address)),
        }
    }

    fn resident_workgroups(&self, kernel: usize, workgroup: Workgroup) -> Result<u32> {
        let (mut each, function) = (0, self.functions[kernel].raw());
        // SAFETY: the function is loaded, and the call writes one integer.
        unsafe {
            cuda!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut each,
                function,
                workgroup.threads as c_int,
                workgroup.lds_bytes as usize
            ))
        }?;
        Ok(each.unsigned_abs() * self.multiprocessors)
    }

    unsafe fn launch(&self, dispatch: &Dispatch, stream: Handle) -> Result<()> {
        let ([x, y, z], [i, j, k]) = (dispatch.shape.grid(), dispatch.shape.workgroup());
        let (list, lds) = (argument_pointers(dispatch), dispatch.lds_bytes);
        let (f, stream) = (self.functions[dispatch.index].raw(), stream.raw());
        // SAFETY: the caller vouches for the stream, and the arguments were checked against `f`.
        unsafe {
            if !dispatch.cooperative {
                cuda!(cuLaunchKernel(
                    f,
                    x,
                    y,
                    z,
                    i,
                    j,
                    k,
                    lds,
                    stream,
                    list,
                    null_mut()
                ))
            } else if self.launches_cooperatively {
                cuda!(cuLaunchCooperativeKernel(
                    f, x, y, z, i, j, k, lds, stream, list
                ))
            } else {
                Err(no_cooperative_launch(dispatch))
            }
        }
    }

    unsafe fn unload(&self) -> Result<()> {
        // SAFETY: the caller does not use the module again.
        unsafe { cuda!(cuModuleUnload(self.module.raw())) }
    }
}

/// Asks the driver about each kernel, which serves PTX and cubins alike.
unsafe fn kernels(module: Handle) -> Result<Vec<(Handle, Signature)>> {
    let mut count = 0;
    // SAFETY: the caller's module is loaded, `functions` has room for `count`, and a function's
    // name lives as long as its module.
    unsafe {
        cuda!(cuModuleGetFunctionCount(&mut count, module.raw()))?;
        let mut functions = vec![null_mut(); count as usize];
        if count > 0 {
            cuda!(cuModuleEnumerateFunctions(
                functions.as_mut_ptr(),
                count,
                module.raw()
            ))?;
        }
        let mut kernels = Vec::new();
        for listed in functions {
            let (mut name, mut kernel) = (null(), null_mut());
            cuda!(cuFuncGetName(&mut name, listed))?;
            // Only kernels are found by name. Asking loads one now, rather than at its first
            // launch, where that would wait for running kernels.
            match api::cuModuleGetFunction(&mut kernel, module.raw(), name) {
                api::NOT_FOUND => continue,
                status => api::check("cuModuleGetFunction", status)?,
            }
            kernels.push((
                Handle::new(kernel),
                signature(kernel, CStr::from_ptr(name))?,
            ));
        }
        Ok(kernels)
    }
}

unsafe fn signature(function: CUfunction, name: &CStr) -> Result<Signature> {
    let (mut parameters, mut max_threads, mut spare_lds) = (Vec::new(), 0, 0);
    let (mut offset, mut size) = (0, 0);
    // SAFETY: the caller's function is loaded, and each call writes only integers.
    unsafe {
        loop {
            match api::cuFuncGetParamInfo(function, parameters.len(), &mut offset, &mut size) {
                // The driver has no call for the count: this is its answer past the last one.
                api::INVALID_VALUE => break,
                status => api::check("cuFuncGetParamInfo", status)?,
            }
            parameters.push(Parameter { offset, size });
        }
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        cuda!(cuFuncGetAttribute(&mut max_threads, limit, function))?;
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        cuda!(cuFuncGetAttribute(&mut spare_lds, limit, function))?;
    }
    Ok(Signature {
        name: name_of(&name.to_string_lossy()),
        symbol: name.to_string_lossy().into_owned(),
        parameters,
        max_threads: max_threads.unsigned_abs(),
        spare_lds_bytes: spare_lds.unsigned_abs(),
        wave_size: WARP_SIZE,
    })
}
