//! What kernels get from HIP's runtime, through ROCm's own device libraries.

use std::env;
use std::io::{self, Write};

use wavelock_build::Toolchain;
use wavelock_sim::{CodeObject, Error, FindingKind, Gpu, Launch, Options, Report};

use crate::clang::{self, Clang};

/// Both kinds of `grid.sync()`, both wave sizes, and both layouts of the hidden arguments.
const VARIANTS: &[(&str, &str)] = &[
    ("gfx90a", "-mcode-object-version=4"),
    ("gfx942", "-O3"),
    ("gfx1030", "-O3"),
    ("gfx1100", "-O0"),
    ("gfx1201", "-O3"),
];
const GRID: u32 = 3;
const BLOCK: u32 = 128;

struct Outcome {
    report: Report,
    stdout: String,
    words: Vec<u32>,
}

impl Outcome {
    fn kinds(&self) -> Vec<FindingKind> {
        self.report.findings.iter().map(|it| it.kind).collect()
    }
}

/// `None` skips a test, except in CI.
fn compile(gfx: &str, flag: &str) -> Option<CodeObject> {
    let cache = Toolchain::cache_dir().unwrap();
    let folder = cache.with_file_name("device-libs/lib/amdgcn/bitcode");
    if !folder.exists() {
        let advice = format!("no ROCm device libraries in {}", folder.display());
        assert!(env::var_os("CI").is_none(), "{advice}");
        let _ = writeln!(io::stderr(), "skipped, {advice}");
        return None;
    }
    let libraries = format!("{}{}", clang::LIBRARIES, folder.display());
    let source = clang::sources().with_file_name("rocm/services.hip");
    let bytes = Clang::find()?.compile(&source, gfx, &[&libraries, flag]);
    Some(CodeObject::parse(&bytes).unwrap())
}

fn run(code: &CodeObject, kernel: &str, cooperative: bool, seed: u64) -> Result<Outcome, Error> {
    let mut gpu = Gpu::new(code.target()?);
    let mut bytes = [0; 8 * (GRID * BLOCK) as usize];
    let buffer = gpu.alloc(bytes.len() as u64)?;
    let launch = Launch::new(&gpu.load(code)?, kernel)?.args(buffer.to_le_bytes());
    let launch = launch.grid([GRID, 1, 1]).block([BLOCK, 1, 1]);
    let options = Options::default().seed(seed);
    let report = gpu.run(&[launch.cooperative(cooperative)], &options)?;
    gpu.read(buffer, &mut bytes)?;
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    Ok(Outcome {
        report,
        stdout: String::from_utf8(gpu.take_output().stdout).unwrap(),
        words: words.collect(),
    })
}

fn check_printing(code: &CodeObject) {
    let outcome = run(code, "prints", false, 0).unwrap();
    assert_eq!(outcome.report.findings, []);
    let even = "even, and so long that it takes more than one packet to send it";
    let ends = [
        "-33 is odd: 8.25".to_owned(),
        format!("-66 is {even}: 16.50"),
        "-99 is odd: 24.75".to_owned(),
        format!("00 is {even}: 0.00"),
    ];
    let lines_of = |group| {
        ends.iter()
            .map(move |end| format!("{group}.{end} 1099511627776%"))
    };
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, (0..GRID).flat_map(lines_of).collect::<Vec<_>>());

    let outcome = run(code, "races_around_a_print", false, 0).unwrap();
    assert_eq!(outcome.kinds(), [FindingKind::StaleRead]);
    let outcome = run(code, "prints_and_hangs", false, 0).unwrap();
    assert!(matches!(outcome.kinds()[..], [FindingKind::Hang(_)]));
    assert_eq!(outcome.stdout, "waiting\n");
}

fn check_assertion(code: &CodeObject) {
    let outcome = run(code, "asserts", false, 0).unwrap();
    assert_eq!(outcome.kinds(), [FindingKind::Assertion]);
    let finding = &outcome.report.findings[0];
    let text = "asserts: Device-side assertion `TID != 70' failed.";
    assert!(finding.detail.ends_with(text), "{finding}");
    assert_eq!(finding.site.lanes, 1 << 6);
    let line = finding.site.source().unwrap().text.as_deref();
    assert_eq!(line, Some("    ASSERT(TID != 70);"));
}

fn check_grid_sync(code: &CodeObject) {
    for seed in 0..8 {
        let outcome = run(code, "rotates", true, seed).unwrap();
        assert_eq!(outcome.report.findings, []);
        assert!(
            outcome.words[..(GRID * BLOCK) as usize]
                .iter()
                .all(|&word| word == 4)
        );
    }
    let kinds = |kernel, cooperative| run(code, kernel, cooperative, 0).unwrap().kinds();
    assert_eq!(kinds("rotates", false), [FindingKind::NotCooperative]);
    assert!(kinds("races_after_a_sync", true).contains(&FindingKind::LostWrite));
    assert!(matches!(
        kinds("skips_a_sync", true)[..],
        [FindingKind::Hang(_)]
    ));
    for cooperative in [false, true] {
        let outcome = run(code, "asks_if_cooperative", cooperative, 0).unwrap();
        assert_eq!(outcome.words[0], u32::from(cooperative));
    }
}

#[test]
fn each_service_works_or_is_refused_by_name() {
    for code in VARIANTS.iter().map_while(|(gfx, flag)| compile(gfx, flag)) {
        println!("{}", code.gfx());
        check_printing(&code);
        check_assertion(&code);
        check_grid_sync(&code);
        let refusal = run(&code, "allocates", false, 0).err();
        assert!(matches!(refusal, Some(Error::Unsupported(text)) if text.contains("`malloc`")));
    }
}

#[test]
fn a_buffered_printf_is_printed_however_the_launch_ends() {
    if let Some(code) = compile("gfx942", "-mprintf-kind=buffered") {
        check_printing(&code);
    }
}
