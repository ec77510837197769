//! Tests of the simulator itself, on small kernels that are each about one thing.

mod bundles;
#[cfg(feature = "cli")]
mod cli;
mod compile;
mod gpus;
mod hangs;
mod launches;
mod loader;
mod races;
mod rig;
mod streams;
mod targets;

use wavelock_sim::{Arg, Check, CodeObject, Finding, Run};

/// Seeds within which a broken kernel must be caught, and for which a correct one must be clean.
const SEEDS: u64 = 20;

/// A kernel that takes one buffer.
fn check(code: &CodeObject, kernel: &str, grid: u32, block: u32) -> Check {
    Check::new(code, kernel)
        .grid(grid)
        .block(block)
        .args([Arg::Zeroed(4096)])
}

fn runs(check: &Check) -> impl Iterator<Item = Run> {
    check.seeds(0..SEEDS).map(Result::unwrap)
}

#[track_caller]
fn first_finding(check: &Check) -> Finding {
    let found = runs(check).find_map(|run| run.report.findings.into_iter().next());
    found.unwrap_or_else(|| panic!("nothing was found in {check:?}"))
}

/// Asserts that no seed finds anything, and that each leaves `expected` in one word of the buffer.
#[track_caller]
fn assert_gives(check: &Check, word: usize, expected: u32) {
    for run in runs(check) {
        run.assert_clean();
        assert_eq!(
            run.words(0)[word],
            expected,
            "seed {} of {check:?}",
            run.seed
        );
    }
}
