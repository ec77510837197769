//! Code that the program loads by itself.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use wavelock_sim::Bundle;

use super::{Out, Text, call, device, forward};
use crate::runtime::code::{Function, Image, Module, cannot_load};
use crate::runtime::gpu;
use crate::runtime::handles::{Handle, Handles};
use crate::runtime::outcome;
use crate::runtime::settings::is_checking;
use crate::runtime::status::{Result, Status};

static MODULES: Handles<Module> = Handles::new();

fn load(bundle: &Bundle) -> Result<Handle<Module>> {
    Ok(MODULES.add(Module::load(gpu::current()?, bundle)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleLoad(out: Out<Handle<Module>>, path: Text) -> Status {
    call(|| {
        let bytes = std::fs::read(OsStr::from_bytes(path.c_str()?.to_bytes()));
        let bundle = Bundle::parse(&bytes.or(Err(Status::FILE_NOT_FOUND))?);
        out.set(load(&bundle.map_err(cannot_load)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleLoadData(out: Out<Handle<Module>>, image: Image) -> Status {
    call(|| {
        // HIP reads the headers in place. A host that is under test should not count on x86 for that.
        if !is_checking() && !image.is_aligned() {
            outcome::stop("the image of a module is misaligned");
        }
        out.set(load(&image.read()?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleUnload(module: Handle<Module>) -> Status {
    call(|| {
        let module = MODULES.remove(module)?;
        _ = device::synchronize(module.gpu);
        module.unload()
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleGetFunction(
    out: Out<Handle<Function>>,
    module: Handle<Module>,
    name: Text,
) -> Status {
    call(|| out.set(MODULES.get(module)?.function(&name.string()?)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleGetGlobal(
    address: Out<u64>,
    bytes: Out<u64>,
    module: Handle<Module>,
    name: Text,
) -> Status {
    call(|| {
        let range = MODULES.get(module)?.global(&name.string()?)?;
        address.offer(range.start);
        bytes.offer(range.end - range.start);
        Ok(())
    })
}

forward! {
    hipModuleGetFunctionCount(out: Out<u32>, module: Handle<Module>) => call(|| out.set(MODULES.get(module)?.kernel_count()));
    hipModuleLoadFatBinary(out: Out<Handle<Module>>, image: Image) => hipModuleLoadData(out, image);
    // HIP ignores the options too.
    hipModuleLoadDataEx(out: Out<Handle<Module>>, image: Image) => hipModuleLoadData(out, image);
}
