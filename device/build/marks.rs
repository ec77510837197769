//! Marks the atomics in the IR, so that the simulator can tell them from plain accesses.
//!
//! Many compile to the plain instruction. The mark is a line table: each atomic lies in a function
//! named `wavelock_atomic`, on a line that says its scope. Unlike `!pcsections`, which instruction
//! selection often loses, that stays with the instruction. `sim/src/source.rs` reads it.

/// The spelling of the scopes on lines 1 to 4. System scope has none, and line 5.
const SCOPES: [&str; 4] = ["singlethread", "wavefront", "workgroup", "agent"];
const ATOMICS: [&str; 4] = ["load atomic ", "store atomic ", "atomicrmw ", "cmpxchg "];

const UNIT: &str = r#"
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !2, emissionKind: LineTablesOnly)
!1 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
"#;
/// The numbers of the functions' own metadata start here.
const FIRST_FUNCTION: usize = 4;

pub(crate) fn add(module: &str) -> String {
    let is_atomic = |text: &str| ATOMICS.iter().any(|atomic| text.contains(atomic));
    // The directory tells the simulator which frames are ours, and not the user's.
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src").bytes();
    let source: String = source.map(|byte| format!("\\{byte:02X}")).collect();
    let file = format!("!2 = !DIFile(filename: \"wavelock.ll\", directory: \"{source}\")\n");
    let (mut marked, mut metadata) = (String::new(), UNIT.to_owned() + &file);
    for (id, function) in (FIRST_FUNCTION..).zip(module.split_inclusive("\n}\n")) {
        if !is_atomic(function) {
            marked += function;
            continue;
        }
        metadata += &format!(
            "!{id} = distinct !DISubprogram(name: \"wavelock_atomic\", file: !2, type: !3, \
             unit: !0, spFlags: DISPFlagDefinition)\n"
        );
        for line in function.lines() {
            marked += &match line.strip_suffix('{') {
                Some(header) if line.starts_with("define ") => format!("{header}!dbg !{id} {{\n"),
                _ if is_atomic(line) && !line.starts_with(';') => {
                    let scope = SCOPES.iter().position(|scope| line.contains(scope));
                    let number = 1 + scope.unwrap_or(SCOPES.len());
                    format!("{line}, !dbg !DILocation(line: {number}, scope: !{id})\n")
                }
                _ => format!("{line}\n"),
            };
        }
    }
    marked + &metadata
}
