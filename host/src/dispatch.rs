//! Checking a call against a module, and making it ready for a runtime.

use std::ffi::c_void;

use crate::backend::{Program, Workgroup};
use crate::call::CallRef;
use crate::module::Instance;
use crate::signature::Signature;
use crate::{Error, Result, Shape};

/// One run of a kernel, whose shape and arguments have been checked against `kernel`.
pub(crate) struct Dispatch<'a> {
    pub(crate) program: &'a dyn Program,
    /// The kernel's place among the program's signatures.
    pub(crate) index: usize,
    pub(crate) kernel: &'a Signature,
    pub(crate) shape: Shape,
    pub(crate) arguments: &'a Arguments,
    pub(crate) cooperative: bool,
    /// The LDS of each workgroup, beyond the kernel's own variables.
    pub(crate) lds_bytes: u32,
}

/// Room for a call's arguments, which a stream uses again for each launch.
#[derive(Default)]
pub(crate) struct Arguments {
    /// Little-endian, each in as many of the first bytes as its parameter has.
    pub(crate) words: Vec<[u8; 8]>,
    /// The address of each word, which is how HIP and CUDA take them.
    pub(crate) pointers: Vec<*const c_void>,
}

// SAFETY: the pointers lead only to `words`, and are only read through.
unsafe impl Send for Arguments {}
// SAFETY: as for `Send`.
unsafe impl Sync for Arguments {}

impl Arguments {
    fn set(&mut self, call: CallRef<'_>) {
        self.words.clear();
        self.words.extend(call.words());
        self.pointers.clear();
        let pointers = self.words.iter().map(|word| word.as_ptr().cast());
        self.pointers.extend(pointers);
    }
}

impl Instance {
    /// Checks all that can be checked before the kernel runs.
    pub(crate) fn dispatch<'a>(
        &'a self,
        call: CallRef<'_>,
        shape: Shape,
        arguments: &'a mut Arguments,
    ) -> Result<Dispatch<'a>> {
        let index = self.position(call.name)?;
        let kernel = &self.program.signatures()[index];
        let bad_arguments = |reason| Error::BadArguments {
            kernel: kernel.name.clone(),
            reason,
        };
        call.check_types(|| self.compiled(index))?
            .map_err(bad_arguments)?;
        kernel.check(call.sizes()).map_err(bad_arguments)?;
        for (region, _) in call.regions() {
            if !region.block().reach_from(&self.runtime)? {
                let reason = "one is in the memory of another `Device`; allocate it on this one";
                return Err(bad_arguments(reason.into()));
            }
        }
        let workgroup = self.workgroup(kernel, shape, call.lds_bytes)?;
        if call.cooperative {
            self.check_residency(index, shape, workgroup)?;
        }
        arguments.set(call);
        Ok(Dispatch {
            program: &*self.program,
            index,
            kernel,
            shape,
            arguments,
            cooperative: call.cooperative,
            lds_bytes: workgroup.lds_bytes,
        })
    }

    /// Checks the shape, and the LDS that a launch asks for.
    pub(crate) fn workgroup(
        &self,
        kernel: &Signature,
        shape: Shape,
        lds_bytes: usize,
    ) -> Result<Workgroup> {
        let checked = shape.check(kernel.max_threads, self.runtime.info().backend);
        checked.map_err(|reason| Error::BadShape {
            kernel: kernel.name.clone(),
            shape,
            reason,
        })?;
        let spare = kernel.spare_lds_bytes;
        if lds_bytes > spare as usize {
            return Err(Error::BadArguments {
                kernel: kernel.name.clone(),
                reason: format!(
                    "they ask for {lds_bytes} bytes of LDS, and a workgroup has {spare} to spare; \
                     pass smaller lengths"
                ),
            });
        }
        Ok(Workgroup {
            threads: shape.workgroup_size() as u32,
            lds_bytes: lds_bytes as u32,
        })
    }

    fn check_residency(&self, index: usize, shape: Shape, workgroup: Workgroup) -> Result<()> {
        let limit = self.program.resident_workgroups(index, workgroup)?;
        if shape.workgroups() > limit.into() {
            return Err(Error::NotResident {
                kernel: self.program.signatures()[index].name.clone(),
                workgroups: shape.workgroups(),
                limit,
            });
        }
        Ok(())
    }
}
