//! What HIP and the simulator share: the code object, and telling whether there is a GPU for it.

use std::fs;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol};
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

pub(super) fn signatures(object: &CodeObject) -> Vec<Signature> {
    let parameter = |param: &wavelock_sim::Param| Parameter {
        offset: param.offset as usize,
        size: param.size as usize,
    };
    let signature = |kernel: &wavelock_sim::Kernel| Signature {
        name: name_of(&kernel.name),
        symbol: kernel.name.clone(),
        parameters: kernel.params.iter().map(parameter).collect(),
        max_threads: kernel.max_workgroup_size,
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

/// Whether the kernel driver lists an AMD GPU. This needs no ROCm.
pub(super) fn gpu_is_present() -> bool {
    lists_a_gpu(Path::new("/sys/class/kfd/kfd/topology/nodes"))
}

/// Processors are nodes too, but have no SIMDs.
fn lists_a_gpu(nodes: &Path) -> bool {
    let has_simds = |line: &str| line.strip_prefix("simd_count ").is_some_and(|n| n != "0");
    let nodes = fs::read_dir(nodes).into_iter().flatten().flatten();
    nodes
        .filter_map(|node| fs::read_to_string(node.path().join("properties")).ok())
        .any(|properties| properties.lines().any(has_simds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processor_node_is_not_a_gpu() {
        let nodes = std::env::temp_dir().join(format!("wavelock-kfd-{}", std::process::id()));
        let add = |node: &str, properties: &str| {
            fs::create_dir_all(nodes.join(node)).unwrap();
            fs::write(nodes.join(node).join("properties"), properties).unwrap();
        };
        assert!(!lists_a_gpu(&nodes));
        add("0", "cpu_cores_count 16\nsimd_count 0\n");
        assert!(!lists_a_gpu(&nodes));
        add("1", "cpu_cores_count 0\nsimd_count 1216\n");
        assert!(lists_a_gpu(&nodes));
        fs::remove_dir_all(nodes).unwrap();
    }
}
