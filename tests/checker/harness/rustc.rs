//! Compiles the crate in `kernels/`.

use wavelock_build::Kernels;

pub(crate) const SOURCE: &str = include_str!("../kernels/src/lib.rs");

/// The bytes of a linked code object.
pub(crate) fn compile(gfx: &str) -> Vec<u8> {
    let kernels = Kernels::new(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels"));
    let file = kernels.build(&gfx.parse().unwrap());
    std::fs::read(file.unwrap_or_else(|error| panic!("{error}"))).unwrap()
}
