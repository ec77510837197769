//! The device crate's modules use each other in the order that `docs/architecture.md` gives.

use std::fs;
use std::path::{Path, PathBuf};

fn source_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../device/src")
}

/// The modules in the second column of the table of layers.
fn documented() -> Vec<&'static str> {
    let page = include_str!("../../docs/architecture.md");
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| layer |"));
    let cells = rows.map_while(|row| row.split('|').nth(2));
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.map(|name| name.trim_end_matches('/')).collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(dir) => dir.flat_map(|each| files(&each.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

/// What follows `crate::` in `source`, outside its comments, tests, macros and public re-exports.
fn imports(source: &str) -> Vec<String> {
    let lines = source
        .lines()
        .take_while(|line| !(line.starts_with("#[cfg(") && line.contains("test")));
    let code = String::from_iter(lines.filter(|line| !line.trim_start().starts_with("//")));
    let code = code.replace("pub use crate::", "").replace("$crate::", "");
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let (mut depth, mut starts_a_path) = (0, true);
        for piece in path.split_inclusive(['{', '}', ',']) {
            if starts_a_path {
                names.extend(words(piece).next().map(String::from));
            }
            depth += i32::from(piece.ends_with('{')) - i32::from(piece.ends_with('}'));
            if !path.starts_with('{') || depth == 0 {
                break;
            }
            starts_a_path = depth == 1;
        }
    }
    names
}

#[test]
fn each_module_uses_only_those_listed_before_it() {
    let root = fs::read_to_string(source_dir().join("lib.rs")).unwrap();
    let exports = Vec::from_iter(
        root.lines()
            .filter_map(|line| line.strip_prefix("pub use ")),
    );
    let home = |name: &str| {
        let export = exports
            .iter()
            .find(|export| words(export).any(|word| word == name));
        export
            .and_then(|export| words(export).next())
            .unwrap_or(name)
            .to_owned()
    };

    let (modules, mut wrong, mut checked) = (documented(), Vec::new(), 1);
    for (at, module) in modules.iter().enumerate() {
        for file in files(&source_dir().join(module)) {
            let used = imports(&fs::read_to_string(&file).unwrap());
            let later = used
                .iter()
                .filter(|name| modules[at + 1..].contains(&&*home(name)));
            wrong.extend(later.map(|name| format!("{} uses {name}", file.display())));
            checked += 1;
        }
    }
    assert_eq!(wrong, [""; 0]);
    assert_eq!(
        checked,
        files(&source_dir()).len(),
        "the table lacks a module"
    );
}

#[test]
fn imports_are_found_in_lists_and_in_paths() {
    let source = "use crate::{A, b::{c, d}, e::F};\n// crate::g\nfn h() { crate::i::j(k, l) }";
    assert_eq!(imports(source), ["A", "b", "e", "i"]);
}
