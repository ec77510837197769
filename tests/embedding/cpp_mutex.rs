//! The C++ `Mutex` of `docs/embedding.md`, against `with` and `combine`.

use wavelock_sim::{CodeObject, FindingKind, Gpu, Launch, Module, Options};

use crate::clang::{self, Clang};
use crate::other_hosts::kernels;
use crate::page;
use crate::project::Project;

const NO_SCALAR_LOADS: &str = "-mllvm -amdgpu-scalarize-global-loads=false";
const GROUPS: u32 = 3;
const THREADS: u32 = 80;
const ROUNDS: u32 = 4;

/// `[a][b]` counts the sections of side `a` that came right after one of side `b`. The sides are
/// C++, `with` and `combine`.
type Successions = [[u32; 3]; 3];

fn documented_mutex() -> &'static str {
    page::block_with("struct Mutex")
}

fn compile(clang: &Clang, mutex: &str, gfx: &str) -> CodeObject {
    assert!(page::TEXT.contains(NO_SCALAR_LOADS));
    let project = Project::new();
    project.write("contend.hip", [mutex, include_str!("contend.hip")].concat());
    let mut flags = vec!["-D__device__=__attribute__((device))"];
    flags.extend(NO_SCALAR_LOADS.split(' ').chain(clang::MARKS.to_vec()));
    CodeObject::parse(&clang.compile(&project.path("contend.hip"), gfx, &flags)).unwrap()
}

/// One C++ thread takes the last ticket before the numbers wrap. Then all three sides contend.
fn contend(cpp: &CodeObject, rust: &CodeObject, seed: u64) -> Result<Successions, FindingKind> {
    let mut gpu = Gpu::new(cpp.target().unwrap());
    let [cpp, rust] = [cpp, rust].map(|code| gpu.load(code).unwrap());
    let mutex = gpu.alloc(48).unwrap();
    gpu.write(mutex, &u64::MAX.to_le_bytes()).unwrap();

    let launch = |module: &Module, kernel, rounds: u32| {
        let args = [&mutex.to_le_bytes()[..], &rounds.to_le_bytes()].concat();
        Launch::new(module, kernel).unwrap().args(args)
    };
    let sides = [(&cpp, "contend"), (&rust, "with"), (&rust, "combine")];
    let sides = sides.map(|(module, kernel)| {
        let launch = launch(module, kernel, ROUNDS);
        launch.grid([GROUPS, 1, 1]).block([THREADS, 1, 1])
    });
    for launches in [&[launch(&cpp, "contend", 1)][..], &sides] {
        let report = gpu.run(launches, &Options::default().seed(seed)).unwrap();
        if let Some(finding) = report.findings.first() {
            eprintln!("{finding}");
            return Err(finding.kind);
        }
    }

    let mut bytes = [0; 48];
    gpu.read(mutex, &mut bytes).unwrap();
    let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
    assert_eq!(word(0), word(1), "the lock is not free");
    Ok([0, 1, 2].map(|a| [0, 1, 2].map(|b| word(3 + 3 * a + b))))
}

#[test]
fn a_cpp_kernel_shares_a_mutex_with_both_kinds_of_caller() {
    let Some(clang) = Clang::find() else { return };
    for gfx in ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
        let (cpp, rust) = (compile(&clang, documented_mutex(), gfx), kernels(gfx));
        let runs = [0, 1, 2].map(|seed| contend(&cpp, &rust, seed).expect(gfx));
        let each = GROUPS * THREADS * ROUNDS;
        for run in runs {
            let sections = run.map(|side| side.iter().sum::<u32>());
            assert_eq!(sections, [each / 2 + 1, each, each], "{gfx}");
        }
        // Kernels that ran one after another would hand over once.
        for (a, b) in [(0, 1), (1, 0), (0, 2), (2, 0)] {
            assert!(runs.iter().any(|run| run[a][b] > 1), "{gfx}: {runs:?}");
        }
    }
}

#[test]
fn the_contest_fails_without_any_one_step_of_the_protocol() {
    type Expected = fn(FindingKind) -> bool;
    const RACE: Expected = |kind| matches!(kind, FindingKind::StaleRead | FindingKind::LostWrite);
    const HANG: Expected = |kind| matches!(kind, FindingKind::Hang(_));

    let Some(clang) = Clang::find() else { return };
    let rust = kernels("gfx942");
    for (step, broken, expected) in [
        ("unsigned(seen) != ticket", "false", RACE),
        (r#"ACQUIRE, "agent""#, r#"ACQUIRE, "workgroup""#, RACE),
        (r#"RELEASE, "agent""#, r#"RELEASE, "workgroup""#, RACE),
        ("ticket == ~0u", "false", HANG),
        ("lane == __builtin_ctzll(lanes)", "true", HANG),
    ] {
        assert!(documented_mutex().contains(step), "{step}");
        let cpp = compile(&clang, &documented_mutex().replace(step, broken), "gfx942");
        let outcome = contend(&cpp, &rust, 0);
        let is_found = outcome.is_err_and(expected);
        assert!(is_found, "without `{step}`: {outcome:?}");
    }
}
