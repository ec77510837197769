//! What HIP and the simulator share: the code object.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol};
use wavelock_gfx::Processor;
use wavelock_sim::CodeObject;

use crate::signature::{Parameter, Signature, name_of};
use crate::{Error, Result, target};

pub(super) fn parse(code: &[u8]) -> Result<CodeObject> {
    CodeObject::parse(code).map_err(|error| Error::BadCode(error.to_string()))
}

pub(super) fn check_target(object: &CodeObject, gpu: &str) -> Result<()> {
    if !target::runs_on(object.gfx(), gpu) {
        return Err(Error::BadCode(format!(
            "it was built for {}, and the device is a {gpu}; build it for {gpu}",
            object.gfx()
        )));
    }
    Ok(())
}

pub(super) fn signatures(object: &CodeObject, gpu: &str) -> Vec<Signature> {
    // Every processor has had this much, for those that are newer than our table.
    let lds = Processor::named(gpu).map_or(64 << 10, |it| it.limits().lds_per_workgroup);
    let parameter = |param: &wavelock_sim::Param| Parameter {
        offset: param.offset as usize,
        size: param.size as usize,
    };
    let signature = |kernel: &wavelock_sim::Kernel| Signature {
        name: name_of(&kernel.name),
        symbol: kernel.name.clone(),
        parameters: kernel.params.iter().map(parameter).collect(),
        max_threads: kernel.max_workgroup_size,
        spare_lds_bytes: lds.saturating_sub(kernel.lds_bytes),
        wave_size: kernel.wave_size,
    };
    object.kernels().iter().map(signature).collect()
}

/// The `len` constant bytes that lie `offset` bytes after the symbol `anchor` once `code` is loaded.
///
/// HIP copies only from allocations and named globals, so they have to come from the file.
pub(crate) fn constant<'a>(
    code: &'a [u8],
    anchor: &str,
    offset: u64,
    len: u64,
) -> Option<&'a [u8]> {
    let file = ElfFile64::<LittleEndian>::parse(code).ok()?;
    let anchor = file
        .dynamic_symbols()
        .find(|symbol| symbol.name() == Ok(anchor))?;
    let address = anchor.address().wrapping_add(offset);
    file.segments()
        .find_map(|segment| segment.data_range(address, len).ok()?)
}
