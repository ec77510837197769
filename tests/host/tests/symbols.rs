//! The symbols that kernels get, which other hosts and tools rely on.

use std::fs;
use std::path::Path;

use host_tests::{CODE, code};

fn has_kernel(target: &str, symbol: &str) -> bool {
    let entry = match target {
        "sm_90" => format!(".entry {symbol}("),
        _ => format!("\0{symbol}.kd\0"),
    };
    let mut windows = code(target).windows(entry.len());
    windows.any(|bytes| bytes == entry.as_bytes())
}

#[test]
fn a_name_is_the_symbol_wherever_it_can_be() {
    let everywhere = [
        "sum",
        "main",
        "free",
        "abs",
        "exit",
        "global",
        "wavelock_demo",
        "computed",
    ];
    for &(target, _) in CODE {
        let here = match target {
            "sm_90" => ["floor", "memset", "wavelock_fence", "_DYNAMIC"],
            _ => ["A7", "WARP_SZ", "function_name", "blur.3x3"],
        };
        for name in everywhere.into_iter().chain(here) {
            assert!(has_kernel(target, name), "{name} on {target}");
        }
        assert!(has_kernel(target, "wavelock$memcmp"));
        assert!(has_kernel(target, "wavelock$gr$f6$$df$e"));
    }
}

#[test]
fn each_function_of_the_bitcode_is_reserved() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let reserved = fs::read_to_string(root.join("macros/src/reserved/amdgpu.txt")).unwrap();
    let mut seen = 0;
    for file in fs::read_dir(root.join("device/build")).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        for rest in text.replace("{bits}", "32").split("@wavelock_").skip(1) {
            let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_');
            let name = format!("wavelock_{}", &rest[..end.unwrap()]);
            let listed = reserved.split_whitespace().any(|word| word == name);
            assert!(listed, "add {name} to macros/src/reserved/amdgpu.txt");
            seen += 1;
        }
    }
    assert!(seen > 0);
}
