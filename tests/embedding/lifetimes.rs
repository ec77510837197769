//! No parameter outlives its kernel. Only the build for a GPU has an entry point that can say so.

use crate::build_script::program;
use crate::project::{Expect, checkout};

const PARAMETERS: [&str; 7] = [
    "_: &'static u32",
    "_: SharedSlice<'static, u32>",
    "_: LockedSlice<'static, u32, 4>",
    "_: View<'static>",
    "#[lds] _: &'static u32",
    "#[lds] _: &'static [u32]",
    "#[lds(len = 4)] _: Tile<'static, u32>",
];

#[test]
fn a_kernel_cannot_keep_a_parameter_for_ever() {
    let project = program("lifetimes", r#".targets(["gfx942"])"#);
    let device = checkout().join("device");
    project.replace(
        "kernels/Cargo.toml",
        "helper.path = '../helper'",
        &format!("wavelock.path = {device:?}"),
    );
    let mut source = String::from(
        "#![no_std]\nuse wavelock::*;\n#[derive(Param)] pub struct View<'a> { pub all: &'a [u8] }\n",
    );
    for (index, parameter) in PARAMETERS.iter().enumerate() {
        source += &format!("#[kernel] pub fn keep{index}({parameter}) {{}}\n");
    }
    project.write("kernels/src/lib.rs", source);
    let errors = project.cargo("build").fails().err;
    let too_short = errors.matches("error[E0716]").count() + errors.matches("error[E0597]").count();
    assert_eq!(too_short, PARAMETERS.len(), "{errors}");
}
