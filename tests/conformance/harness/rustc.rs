//! The kernels in `kernels/`, whose reference is the same crate linked into this test.

use conformance_kernels::{CASES, Thread};
use wavelock_build::Kernels;

use crate::{Variant, compare};

pub(crate) fn check(variant: Variant) {
    let Variant {
        gfx,
        lanes,
        version,
    } = variant;
    let wave = if lanes == 64 && !gfx.starts_with("gfx9") {
        "-wave64"
    } else {
        ""
    };
    let version = if version == 6 { "-v6" } else { "" };
    let target = format!("{gfx}{wave}{version}").parse().unwrap();
    let kernels = Kernels::new(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels"));
    let file = kernels
        .build(&target)
        .unwrap_or_else(|error| panic!("{error}"));

    let failures = compare::disagreements(&file, variant, |name, input, output| {
        let (_, case) = CASES.iter().find(|case| case.0 == name).unwrap();
        for (input, output) in input.iter().zip(output) {
            case(&mut Thread::new(input, output));
        }
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
