//! Tells the compilers of each kernel's `max_workgroup_size`.
//!
//! Rust has no attribute for that, so `#[kernel]` exports it as a constant beside the entry point.
//! Without it they assume 1,024 threads, and leave each so few registers that it may spill.

use super::llvm::Module;

/// What follows the entry point's symbol in the constant's.
const SUFFIX: &str = "$max_workgroup_size";

pub(super) fn declare(module: &Module) {
    for function in module.definitions() {
        let constant = module.constant(&[function.name(), SUFFIX.as_bytes()].concat());
        if let Some(Ok(bytes)) = constant.map(<[u8; 4]>::try_from) {
            let sizes = format!("1,{}", u32::from_le_bytes(bytes));
            function.set("amdgpu-flat-work-group-size", &sizes);
        }
    }
}

/// Likewise for NVIDIA, whose compiler starts from the PTX.
pub(crate) fn declare_in_ptx(ptx: &str) -> String {
    let mut declared = ptx.to_owned();
    for (kernel, max) in ptx.lines().filter_map(ptx_limit) {
        if let Some(entry) = declared.find(&format!(".entry {kernel}("))
            && let Some(length) = declared[entry..].find(')')
        {
            declared.insert_str(entry + length + 1, &format!("\n.maxntid {max}, 1, 1"));
        }
    }
    declared
}

/// Reads a line such as `.visible .global .b8 kernel$max_workgroup_size[4] = {0, 1};`.
fn ptx_limit(line: &str) -> Option<(&str, u32)> {
    let (start, value) = line.split_once(SUFFIX)?;
    let bytes = value.strip_prefix("[4] = {")?.strip_suffix("};")?;
    let mut bytes = bytes.rsplit(',').map(|byte| byte.trim().parse::<u32>());
    let max = bytes.try_fold(0, |high, byte| Some(high << 8 | byte.ok()?))?;
    Some((start.rsplit(' ').next()?, max))
}
