//! Keeps LLVM's `StructurizeCFG` from hoisting.
//!
//! In LLVM 22 that pass moves a free instruction, such as a `trunc`, out of an `else` block if a phi
//! in the next block takes it from there. That is right only for a plain `if` and `else`. Where more
//! paths meet, some lanes get another path's value (llvm-project pull request 183792).
//!
//! The hoisting has no switch, but it looks only one block ahead. So an empty block is put in between.
//! The code generator's earlier passes would remove that block, and add such instructions, so it is
//! stopped just before `StructurizeCFG` and started again.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use super::llvm::{Block, Instruction, Module};
use crate::error::{At, Result};

/// Stops the code generator at the last pass before `StructurizeCFG` that the linker can name.
pub(super) const STOP: [&str; 2] = [
    "--lto-emit-asm",
    "-plugin-opt=-stop-after=amdgpu-unify-divergent-exit-nodes",
];
pub(super) const RESUME: [&str; 1] = ["-plugin-opt=-start-after=amdgpu-unify-divergent-exit-nodes"];

/// Puts the IR into `output`, after a link to that file with [`STOP`]. The linker has written a file
/// of YAML beside it, whose first document is the IR as indented text.
pub(super) fn fetch_stopped_module(output: &Path) -> Result<()> {
    let stopped = output.with_added_extension("lto.s");
    let yaml = fs::read_to_string(&stopped).at(&stopped)?;
    let lines = yaml.split_inclusive('\n').skip(1);
    let ir = String::from_iter(lines.take_while(|line| !line.starts_with("...")));
    fs::write(output, ir).at(output)?;
    fs::remove_file(&stopped).at(&stopped)
}

/// Puts an empty block behind each block from which an instruction could be hoisted.
pub(super) fn prevent(module: &Module) {
    for function in module.definitions() {
        let (blocks, graph) = function.graph();
        let is_at_risk = |&at: &usize| match graph.successors[at][..] {
            [next] => could_lose_an_instruction(blocks[at], blocks[next]),
            _ => false,
        };
        for at in Vec::from_iter((0..blocks.len()).filter(is_at_risk)) {
            blocks[at].split_edge(0);
        }
    }
}

/// Whether a phi in `next` takes something that `block` computes from values of earlier blocks alone.
/// Its own phis count as those, since they may yet be moved. Each needless block can cost a register.
fn could_lose_an_instruction<'a>(block: Block<'a>, next: Block<'a>) -> bool {
    let computed = block.instructions().filter(|each| !each.is_phi());
    let computed = HashMap::<_, _>::from_iter(computed.map(|each| (each.value(), each)));
    let is_movable = |instruction: &Instruction<'a>| {
        (instruction.operands(block).iter()).all(|(operand, _)| !computed.contains_key(operand))
    };
    let phis = next.instructions().take_while(Instruction::is_phi);
    (phis.flat_map(Instruction::incoming))
        .any(|(value, from)| from == block.value() && computed.get(&value).is_some_and(is_movable))
}
