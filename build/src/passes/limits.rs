//! Tells the compilers of each kernel's `max_workgroup_size`.
//!
//! Rust has no attribute for that, so `#[kernel]` exports it as a constant beside the entry point.
//! Without it AMD's assumes 1,024 threads, and leaves each so few registers that it may spill.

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
    limit_registers(&declared)
}

/// What the device crate writes into a kernel whose calls take many registers.
const LIMIT_REGISTERS: &str = "// wavelock: limit registers";

/// Makes each kernel that asks for it fit a workgroup of any size, unless it states its largest.
/// Left to itself, ptxas takes as many registers as it likes, and the launch then fails.
fn limit_registers(ptx: &str) -> String {
    let limit = |part: &str| {
        let body = &part[..part.find("\n}").unwrap_or(0)];
        match body.contains(LIMIT_REGISTERS) && !body.contains(".maxntid") {
            true => part.replacen(')', ")\n.maxntid 1024, 1, 1", 1),
            false => part.to_owned(),
        }
    };
    let mut parts = ptx.split(".entry ");
    let start = parts.next().map(str::to_owned);
    let parts: Vec<_> = start.into_iter().chain(parts.map(limit)).collect();
    parts.join(".entry ")
}

/// Reads a line such as `.visible .global .b8 kernel$max_workgroup_size[4] = {0, 1};`.
fn ptx_limit(line: &str) -> Option<(&str, u32)> {
    let (start, value) = line.split_once(SUFFIX)?;
    let bytes = value.strip_prefix("[4] = {")?.strip_suffix("};")?;
    let mut bytes = bytes.rsplit(',').map(|byte| byte.trim().parse::<u32>());
    let max = bytes.try_fold(0, |high, byte| Some(high << 8 | byte.ok()?))?;
    Some((start.rsplit(' ').next()?, max))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kernel_that_asks_and_states_no_size_is_limited_to_the_largest() {
        let entry =
            |name: &str, body: &str| format!(".entry {name}(\n.param .b64 p\n)\n{{\n{body}\n}}\n");
        let ptx = [
            ".global .b8 sized$max_workgroup_size[4] = {0, 1};\n".into(),
            entry("asks", LIMIT_REGISTERS),
            entry("sized", LIMIT_REGISTERS),
            entry("plain", "ret;"),
            format!(".func helper()\n{{\n{LIMIT_REGISTERS}\n}}\n"),
        ];
        let declared = declare_in_ptx(&ptx.concat());
        let limits = declared.split(".entry ").skip(1).map(|entry| {
            let lines = entry.lines().filter(|line| line.starts_with(".maxntid"));
            lines.collect::<String>()
        });
        assert!(
            limits.eq([".maxntid 1024, 1, 1", ".maxntid 256, 1, 1", ""]),
            "{declared}"
        );
    }
}
