//! Runs the launches that `kernels/` lists, and those of the files in `hip/` with marks and without.
//!
//! A line `// expect RESULT, CONDITION: KERNEL GRIDxBLOCK ARG...` gives one. The result is `clean`,
//! or the kind of a finding or of a hang. A condition is `marked`, `unmarked`, or `once` for a long
//! run that needs only one seed and one target. `// targets: ...` limits a whole file.

use std::fs;

use wavelock_sim::{Arg, Check, CodeObject, Finding, FindingKind};

use crate::clang::{self, Clang};
use crate::rustc;

/// A race shows on every seed, but a hang may need the right schedule.
const SEEDS: u64 = 4;
const SEEDS_FOR_A_HANG: u64 = 20;

pub(crate) struct Case<'a> {
    result: &'a str,
    condition: &'a str,
    pub(crate) kernel: &'a str,
    launch: &'a str,
}

impl<'a> Case<'a> {
    pub(crate) fn all(source: &'a str) -> impl Iterator<Item = Self> {
        source.lines().filter_map(|line| {
            let (result, command) = line.strip_prefix("// expect ")?.split_once(": ")?;
            let (result, condition) = result.split_once(", ").unwrap_or((result, ""));
            let (kernel, launch) = command.split_once(' ')?;
            Some(Self {
                result,
                condition,
                kernel,
                launch,
            })
        })
    }

    pub(crate) fn check(&self, code: &CodeObject) -> Check {
        let mut words = self.launch.split(' ');
        let (grid, block) = words.next().unwrap().split_once('x').unwrap();
        let args = words.map(|arg| match arg.split_once(':').unwrap() {
            ("buf", bytes) => Arg::Zeroed(bytes.parse().unwrap()),
            (_, value) => Arg::U32(value.parse().unwrap()),
        });
        let check = Check::new(code, self.kernel).args(Vec::from_iter(args));
        check
            .grid(grid.parse().unwrap())
            .block(block.parse().unwrap())
    }

    /// What went otherwise than stated. A race has to show on every seed, and a hang on one.
    fn failure(&self, code: &CodeObject) -> Option<String> {
        let check = self.check(code);
        let seeds = match self.condition {
            "once" => 1,
            _ if self.is_hang() => SEEDS_FOR_A_HANG,
            _ => SEEDS,
        };
        for run in check.seeds(0..seeds) {
            let run = run.unwrap();
            let findings = &run.report.findings;
            match findings.iter().find(|finding| name(finding) == self.result) {
                Some(finding) if matches!(finding.kind, FindingKind::Hang(_)) => return None,
                Some(_) => {}
                None if findings.is_empty() && (self.result == "clean" || self.is_hang()) => {}
                None => {
                    let found: Vec<_> = findings.iter().map(Finding::to_string).collect();
                    return Some(format!("seed {} found [{}]", run.seed, found.join("\n")));
                }
            }
        }
        self.is_hang().then(|| "no seed hung".to_owned())
    }

    fn is_hang(&self) -> bool {
        let kinds = [
            "own_wave",
            "each_other",
            "not_resident",
            "divergent_barrier",
        ];
        kinds.contains(&self.result)
    }
}

/// The kind of a finding, as JSON spells it.
fn name(finding: &Finding) -> String {
    let json = serde_json::to_value(finding).unwrap();
    let name = json.get("hang").unwrap_or(&json["kind"]);
    name.as_str().unwrap().to_owned()
}

fn check(gfx: &str) {
    let Some(clang) = Clang::find() else { return };
    let (mut failures, mut ran) = (Vec::new(), 0);
    for file in clang::sources().read_dir().unwrap() {
        let path = file.unwrap().path();
        let source = fs::read_to_string(&path).unwrap();
        let targets = source.lines().find(|line| line.starts_with("// targets:"));
        if targets.is_some_and(|targets| !targets.contains(gfx)) {
            continue;
        }
        for (build, flags) in [("unmarked", &[][..]), ("marked", clang::MARKS)] {
            let applies = |case: &Case| match case.condition {
                "once" => gfx == "gfx942" && flags.is_empty(),
                // Marks play no part in a hang, which takes a while to find.
                "" => flags.is_empty() || !case.is_hang(),
                condition => condition == build,
            };
            let mut code = None;
            for case in Case::all(&source).filter(applies) {
                let compile = || CodeObject::parse(&clang.compile(&path, gfx, flags)).unwrap();
                let failure = case.failure(code.get_or_insert_with(compile));
                let (file, kernel, launch) = (path.file_name().unwrap(), case.kernel, case.launch);
                let name = format!("{}, {build}: {kernel} {launch}", file.display());
                failures.extend(failure.map(|it| format!("{name} is not {}: {it}", case.result)));
                ran += 1;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(ran > 100, "only {ran} cases were read");
}

#[test]
fn rust_kernels() {
    for gfx in ["gfx90a", "gfx942", "gfx1100", "gfx1201"] {
        let code = CodeObject::parse(&rustc::compile(gfx)).unwrap();
        let applies = |case: &Case| case.condition != "once" || gfx == "gfx942";
        for case in Case::all(rustc::SOURCE).filter(applies) {
            if let Some(failure) = case.failure(&code) {
                panic!("{} on {gfx} is not {}: {failure}", case.kernel, case.result);
            }
        }
    }
}

macro_rules! tests {
    ($($gfx:ident)*) => {$(
        #[test]
        fn $gfx() {
            check(stringify!($gfx));
        }
    )*};
}

tests!(gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1201);
