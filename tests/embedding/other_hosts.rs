//! Our kernels under a host that knows only what `docs/embedding.md` says of them.

use wavelock_build::Kernels;
use wavelock_sim::{Arg, Check, CodeObject, FindingKind};

/// The crate in `kernels/`.
pub(crate) fn kernels(gfx: &str) -> CodeObject {
    let kernels = Kernels::new(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels"));
    let file = kernels.build(&gfx.parse().unwrap());
    CodeObject::open(file.unwrap_or_else(|error| panic!("{error}"))).unwrap()
}

#[test]
fn each_kind_of_parameter_takes_the_documented_arguments() {
    let parameters = [
        vec![Arg::Zeroed(32), Arg::U64(8)],
        vec![Arg::Value(vec![1])],
        vec![Arg::Value(vec![2, 1])],
        vec![],
        vec![Arg::U64(u64::MAX), Arg::U64(3)],
        vec![Arg::words(&[4]), Arg::words(&[2, 3, 100]), Arg::U64(2)],
        vec![Arg::Zeroed(4096), Arg::words(&[0, 6]), Arg::U64(2)],
        vec![Arg::U64(4), Arg::U64(7)],
    ];
    let check = Check::new(&kernels("gfx942"), "echo").args(parameters.concat());
    let run = check.dynamic_lds(4 + 7 * 4).run(0).unwrap();
    run.assert_clean();
    assert_eq!(run.words(0), [1, 0x102, 0, 3, 4, 5, 6, 7]);
}

#[test]
fn printing_and_asking_to_stop_are_harmless_and_a_panic_is_a_trap() {
    for gfx in ["gfx942", "gfx1100"] {
        let check = Check::new(&kernels(gfx), "count_up_to").grid(2).block(64);
        let run = |limit| {
            check
                .clone()
                .args([Arg::Zeroed(16), Arg::U32(limit)])
                .run(0)
        };
        let whole = run(128).unwrap();
        whole.assert_clean();
        assert_eq!(whole.words(0)[2], 128);
        assert_eq!(run(10).unwrap().report.findings[0].kind, FindingKind::Trap);
    }
}
