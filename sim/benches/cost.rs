//! What the simulator costs: how a run grows with its grid, and how soon a hang is reported.
//!
//! Run it with `cargo bench -p wavelock-sim --profile dev`. It reports CPU time, which other work
//! on the machine disturbs less than it does the clock.

#[path = "../tests/litmus/compile.rs"]
#[allow(dead_code)]
mod compile;

use wavelock_sim::{Arg, Check, CodeObject, Options, Run};

/// Each figure is the median over this many seeds.
const SEEDS: u64 = 9;

fn main() {
    for gfx in ["gfx942", "gfx1100"] {
        let code = compile::code((gfx, ""));
        println!("{gfx}");
        scaling(&code);
        hangs(&code);
    }
    println!(
        "peak memory, with LLVM and the kernels' compilation: {} MiB",
        usage().ru_maxrss >> 10
    );
}

fn scaling(code: &CodeObject) {
    let full = Options::default().resident_waves(Options::DEFAULT_RESIDENT_WAVES);
    for kernel in ["ticket_lock", "spin_lock"] {
        for (residency, options) in [("default", Options::default()), ("kept full", full.clone())] {
            let [small, medium, large] = [655, 6554, 65_536].map(|grid| {
                median_seconds(
                    &check(code, kernel, grid, 1).options(options.clone()),
                    |run| {
                        run.assert_clean();
                        assert_eq!(run.words(0)[0], grid);
                    },
                )
            });
            println!(
                "  {kernel:<12} {residency:<10} 655: {small:.3} s   6,554: {medium:.3} s ({:.1}x)   65,536: {large:.3} s ({:.1}x)",
                medium / small,
                large / medium
            );
        }
    }
}

fn hangs(code: &CodeObject) {
    for (kernel, grid, block) in [
        ("spin_lock", 1, 64),
        ("ticket_lock", 4, 64),
        ("crossed_flags", 2, 64),
        ("flag_behind_barrier", 1, 128),
        ("grid_barrier", 1000, 64),
    ] {
        let check = check(code, kernel, grid, block);
        let seconds = median_seconds(&check, |run| assert!(!run.report.is_clean()));
        println!("  hang of {kernel:<20} {grid:>4} x {block:<4} {seconds:.3} s");
    }
}

fn check(code: &CodeObject, kernel: &str, grid: u32, block: u32) -> Check {
    Check::new(code, kernel)
        .grid(grid)
        .block(block)
        .args([Arg::Zeroed(8192)])
}

fn median_seconds(check: &Check, verify: impl Fn(&Run)) -> f64 {
    let time = |seed| {
        let start = cpu_seconds();
        let run = check.run(seed).unwrap();
        let seconds = cpu_seconds() - start;
        verify(&run);
        seconds
    };
    let mut times: Vec<_> = (0..SEEDS).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn cpu_seconds() -> f64 {
    let usage = usage();
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    seconds(usage.ru_utime) + seconds(usage.ru_stime)
}

fn usage() -> libc::rusage {
    let mut usage = std::mem::MaybeUninit::zeroed();
    // SAFETY: the pointer is to a whole `rusage`, which is all integers and so valid when zeroed.
    unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init()
    }
}
