//! The disassembly of the kernels, reduced to what bears on the memory model.
//!
//! It comes from `llvm-objdump`, so that nothing here rests on the simulator.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use wavelock_build::{Kernels, Toolchain};

use crate::table::Counter::{self, Lds, Loads, Stores};

#[derive(Debug, PartialEq)]
pub(crate) enum Event {
    /// One of the narrow accesses around the operation, and the counters that it occupies.
    Plain([Counter; 2]),
    /// A load, store or read-modify-write of a word in global memory.
    Access(Access),
    /// A wait until these counters are zero.
    Wait(Vec<Counter>),
    WriteBack(String),
    Invalidate(String),
    /// A call, or an access to the stack: something was not inlined.
    NotInline(String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Access {
    /// `load`, `store`, `add`, `cmpswap`, `umax`, `fadd` and so on.
    pub(crate) name: String,
    pub(crate) width: u32,
    pub(crate) bits: String,
}

/// The events of each kernel, by its name.
pub(crate) fn disassemble(gfx: &str) -> BTreeMap<String, Vec<Event>> {
    let kernels = Kernels::new(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels"));
    let code = kernels
        .build(&gfx.parse().unwrap())
        .unwrap_or_else(|error| panic!("{error}"));
    let output = objdump()
        .args(["--disassemble", "--no-leading-addr"])
        .arg(code)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let text = String::from_utf8(output.stdout).unwrap();
    let functions = text
        .split("\n<")
        .skip(1)
        .map(|function| function.split_once(">:\n").unwrap());
    functions
        .map(|(name, body)| {
            (
                name.into(),
                body.lines().filter_map(|line| event(gfx, line)).collect(),
            )
        })
        .collect()
}

fn objdump() -> Command {
    let hosts = fs::read_dir(Toolchain::find().unwrap().sysroot().join("lib/rustlib")).unwrap();
    let program = hosts
        .map(|host| host.unwrap().path().join("bin/llvm-objdump"))
        .find(|program| program.exists());
    Command::new(program.expect("no llvm-objdump; `rustup component add llvm-tools` adds it"))
}

fn event(gfx: &str, line: &str) -> Option<Event> {
    let words: Vec<_> = line.split("//").next()?.split_whitespace().collect();
    let (&mnemonic, operands) = words.split_first()?;
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    let is_narrow = ["byte", "8"].iter().any(|size| mnemonic.contains(size));
    Some(if is(&["s_wait"]) {
        Event::Wait(counters(gfx, mnemonic, operands))
    } else if is(&["buffer_wbl2", "global_wb"]) {
        Event::WriteBack(words.join(" "))
    } else if is(&["buffer_inv", "buffer_wbinv", "buffer_gl", "global_inv"]) {
        Event::Invalidate(words.join(" "))
    } else if is(&["s_swappc", "s_call", "s_setpc", "scratch_", "buffer_"]) {
        Event::NotInline(words.join(" "))
    } else if is(&["flat_"]) && is_narrow {
        Event::Plain([if is(&["flat_load"]) { Loads } else { Stores }, Lds])
    } else {
        Event::Access(access(gfx, mnemonic.strip_prefix("global_")?, operands))
    })
}

fn counters(gfx: &str, mnemonic: &str, operands: &[&str]) -> Vec<Counter> {
    let is_zero = |name: &str| {
        let in_mnemonic = mnemonic.contains(name) && operands.last() == Some(&"0x0");
        in_mnemonic || operands.contains(&format!("{name}(0)").as_str())
    };
    let stores = if gfx.starts_with("gfx9") {
        "vmcnt"
    } else {
        "vscnt"
    };
    let names = [
        (Loads, ["vmcnt", "loadcnt"]),
        (Stores, [stores, "storecnt"]),
        (Lds, ["lgkmcnt", "dscnt"]),
    ];
    names
        .into_iter()
        .filter(|(_, names)| names.iter().any(|name| is_zero(name)))
        .map(|(counter, _)| counter)
        .collect()
}

/// Folds the spellings of gfx9 and gfx10 (`atomic_smax_x2`) and of later targets (`atomic_max_i64`).
fn access(gfx: &str, mnemonic: &str, operands: &[&str]) -> Access {
    let is_update = mnemonic.starts_with("atomic_");
    let mut parts = mnemonic.trim_start_matches("atomic_").split('_');
    let (name, suffix) = (parts.next().unwrap(), parts.next().unwrap_or(""));
    let name = match (name, suffix.get(..1)) {
        (_, Some("f")) => format!("f{name}"),
        ("max" | "min", Some("i")) => format!("s{name}"),
        ("max" | "min", Some("u")) => format!("u{name}"),
        _ => name.to_owned(),
    };

    // On an update, one bit asks for the old value, and is no scope.
    let returns = if ["gfx942", "gfx950"].contains(&gfx) {
        "sc0"
    } else {
        "glc"
    };
    let is_cache_bit = |word: &&str| {
        ["glc", "slc", "dlc", "sc0", "sc1", "nt"].contains(word) || word.starts_with("scope:")
    };
    let bits: Vec<_> = operands
        .iter()
        .copied()
        .filter(is_cache_bit)
        .filter(|&bit| !is_update || bit != returns)
        .collect();
    let width = if suffix.ends_with("x2") || suffix.ends_with("64") {
        64
    } else {
        32
    };
    Access {
        name,
        width,
        bits: bits.join(" "),
    }
}
