//! What a full wave may spend on the default lock, on each AMD target.
//!
//! With `--nocapture` it prints the table in `docs/performance.md`.

use std::path::Path;

use object::{Object, ObjectSegment};
use wavelock_build::Kernels;
use wavelock_sim::{Arg, Check, CodeObject, Options};

const TARGETS: [&str; 7] = [
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1030",
    "gfx1100",
    "gfx1100-wave64",
    "gfx1201",
];
const KERNELS: [&str; 2] = ["one_lock", "chosen_lock"];
const WAVES: u32 = 256;

fn code(target: &str) -> CodeObject {
    let kernels = Kernels::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels"));
    CodeObject::open(kernels.build(&target.parse().unwrap()).unwrap()).unwrap()
}

#[test]
fn a_wave_makes_two_updates_one_invalidate_and_one_write_back_however_long_it_polls() {
    for target in TARGETS {
        let code = code(target);
        let args = [
            vec![Arg::Zeroed(16)],
            vec![Arg::Zeroed(64 * 16), Arg::U32(0)],
        ];
        for (name, args) in KERNELS.into_iter().zip(args) {
            let lanes = code.kernel(name).unwrap().wave_size;
            let run = Check::new(&code, name)
                .grid(WAVES)
                .block(lanes)
                .args(args)
                .run(0)
                .unwrap();
            run.assert_clean();

            let (counts, waves) = (run.report.counts, u64::from(WAVES));
            println!("{target} {name}: {waves} acquisitions, {counts:?}");
            assert!(
                counts.polls > waves,
                "{target} {name}: there was no contention"
            );
            assert_eq!(counts.agent_rmws, 2 * waves, "{target} {name}");
            assert_eq!(counts.invalidates, waves, "{target} {name}");
            assert!(counts.write_backs <= waves, "{target} {name}");
        }
    }
}

#[test]
fn the_lock_takes_no_calls_no_scratch_and_at_most_16_registers() {
    for target in TARGETS {
        let code = code(target);
        for name in KERNELS {
            let (locked, bare) = (
                code.kernel(name).unwrap(),
                code.kernel(&format!("{name}_bare")).unwrap(),
            );
            println!(
                "{target} {name}: {} VGPRs, {} without the lock",
                locked.vgprs, bare.vgprs
            );
            assert!(locked.vgprs <= bare.vgprs + 16, "{target} {name}");
            assert_eq!(
                (locked.scratch_bytes, locked.lds_bytes),
                (0, 0),
                "{target} {name}"
            );

            let listing = code.disassemble(name).unwrap();
            assert!(
                listing.contains("s_sleep"),
                "{target} {name} spins without sleeping"
            );
            assert!(
                !listing.contains("s_swappc"),
                "{target} {name} makes a call"
            );
        }
    }
}

#[test]
fn a_kernel_that_can_panic_takes_no_calls_and_no_scratch() {
    for target in TARGETS {
        let code = code(target);
        for name in ["indexed", "checked"] {
            let kernel = code.kernel(name).unwrap();
            let stack = (kernel.scratch_bytes, kernel.dynamic_stack);
            assert_eq!(stack, (0, false), "{target} {name}");
            let listing = code.disassemble(name).unwrap();
            assert!(
                !listing.contains("s_swappc"),
                "{target} {name} makes a call"
            );
        }
    }
}

#[test]
fn a_plain_row_takes_four_loads_and_a_struct_of_parameters_no_scratch() {
    for target in TARGETS {
        let code = code(target);
        let (kernel, listing) = (
            code.kernel("tiled").unwrap(),
            code.disassemble("tiled").unwrap(),
        );
        let count = |names: [&str; 2]| {
            names
                .map(|name| listing.matches(name).count())
                .iter()
                .sum::<usize>()
        };
        assert_eq!(
            count(["global_load_dwordx4", "global_load_b128"]),
            4,
            "{target}"
        );
        assert_eq!(count(["flat_load", "s_swappc"]), 0, "{target}");
        // The tile's counter does not push it into the next size of variable.
        assert_eq!(
            (kernel.scratch_bytes, kernel.lds_bytes),
            (0, 4096 + 16),
            "{target}"
        );
    }
}

#[test]
fn at_608_workgroups_no_cache_line_of_a_grid_barrier_gets_over_32_updates_a_phase() {
    const PHASES: u32 = 3;
    for target in ["gfx942", "gfx1100"] {
        let code = code(target);
        let run = Check::new(&code, "meet")
            .grid(608)
            .block(1)
            .args([Arg::Zeroed(33 * 128), Arg::U32(PHASES)])
            .options(Options::default().resident_waves(608))
            .run(0)
            .unwrap();
        run.assert_clean();
        let (counts, phases) = (run.report.counts, u64::from(PHASES));
        assert_eq!(counts.agent_rmws, (608 + 32) * phases, "{target}");
        assert_eq!(counts.busiest_line_updates, 32 * phases, "{target}");
    }
}

#[test]
fn a_module_that_never_combines_has_no_table_of_requests() {
    let kernels = Kernels::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels"));
    let file = std::fs::read(kernels.build(&"gfx942".parse().unwrap()).unwrap()).unwrap();
    let file = object::File::parse(&*file).unwrap();
    let loaded: u64 = file.segments().map(|segment| segment.size()).sum();
    assert!(loaded < 1 << 20, "{loaded} bytes");
}
