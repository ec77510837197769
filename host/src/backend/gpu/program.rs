//! A module on a real GPU.

use std::path::Path;
use std::sync::Arc;

use super::Gpu;
use super::driver::Loaded;
use crate::Result;
use crate::backend::{Program, Workgroup};
use crate::signature::Signature;

pub(super) struct GpuProgram {
    gpu: Arc<Gpu>,
    pub(super) module: Arc<dyn Loaded>,
    /// The code, which HIP may go on reading. In words, to align it as an ELF header needs, and
    /// followed by zeros, since PTX is read as a C string.
    image: Vec<u64>,
}

impl GpuProgram {
    pub(super) fn load(gpu: Arc<Gpu>, code: &[u8], path: Option<&Path>) -> Result<Self> {
        let mut image = vec![0_u64; code.len() / 8 + 1];
        // SAFETY: `image` has more bytes than `code`, and any of them are valid.
        let copy = unsafe { std::slice::from_raw_parts_mut(image.as_mut_ptr().cast(), code.len()) };
        copy.copy_from_slice(code);
        let module = gpu.driver()?.load(copy, path)?.into();
        Ok(Self { gpu, module, image })
    }
}

impl Program for GpuProgram {
    fn signatures(&self) -> &[Signature] {
        self.module.signatures()
    }

    fn global(&self, name: &str) -> Result<Option<u64>> {
        let _bound = self.gpu.driver()?;
        self.module.global(name)
    }

    fn resident_workgroups(&self, kernel: usize, workgroup: Workgroup) -> Result<u32> {
        let _bound = self.gpu.driver()?;
        self.module.resident_workgroups(kernel, workgroup)
    }
}

impl Drop for GpuProgram {
    fn drop(&mut self) {
        let (module, image) = (Arc::clone(&self.module), std::mem::take(&mut self.image));
        self.gpu.release(move || {
            let _outlives_the_module = image;
            // SAFETY: this was the module's only user.
            unsafe { module.unload() }
        });
    }
}
