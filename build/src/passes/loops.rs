//! Keeps the shape of each loop in which lanes meet.
//!
//! A wave goes round a loop together: lanes that are ready for the next iteration wait for the
//! rest, and so do lanes that have left it. Which lanes reach a barrier together therefore depends
//! on how the loops nest. LLVM will not copy a convergent operation, but it freely redraws the
//! loops around one:
//!
//! | it | and so |
//! |---|---|
//! | threads a jump past a header | some lanes get an inner loop with the barrier in it |
//! | merges two headers | lanes that have left an inner loop run ahead of the rest |
//! | threads a jump past the test that leaves a loop | a ballot moves out of it, and sees the lanes of other iterations |
//!
//! Many passes do so, and not all have a switch. But each has to copy, bypass or delete a header or
//! an exiting block, and none may do that to a block with a convergent operation in it. So those
//! blocks get one that emits no instruction, before any pass has run.

use std::collections::HashSet;

use super::graph::Blocks;
use super::llvm::{Block, Function, Instruction, Module, ending_in};

/// Marks the header of a loop that, as it was written, only a panic leaves.
const ENDLESS: &str = "wavelock-endless";

pub(super) fn pin(module: &Module) {
    let convergent = Convergent::of(module);
    let all = module.definitions();
    for function in all.filter(|each| convergent.functions.contains(each)) {
        let (blocks, graph) = function.graph();
        let panics = graph.bound_for(ending_in(&blocks, Instruction::is_unreachable));
        let (mut pinned, mut endless) = (Blocks::new(), Blocks::new());
        for (header, body) in graph.loops() {
            if body.iter().any(|&at| convergent.is_in(blocks[at])) {
                let is_exit = |to: &usize| !body.contains(to) && !panics.contains(to);
                let exiting = body
                    .iter()
                    .filter(|&&at| graph.successors[at].iter().any(is_exit));
                if exiting.clone().next().is_none() {
                    endless.insert(header);
                }
                pinned.extend(exiting.chain([&header]));
            }
        }
        for at in pinned {
            let pin = blocks[at].start_with_wave_barrier();
            if endless.contains(&at) {
                pin.mark(ENDLESS);
            }
        }
    }
}

/// Whether [`pin`] found no way out of the loop that `header` starts. After optimisation, a wait
/// that is followed by a panic looks the same as such a loop.
pub(super) fn is_endless(header: Block<'_>) -> bool {
    header.instructions().any(|each| each.is_marked(ENDLESS))
}

/// The calls that can reach a convergent intrinsic. The attribute does not say which those are,
/// because rustc puts it on every function.
#[derive(Default)]
struct Convergent<'a> {
    functions: HashSet<Function<'a>>,
    /// Whether a call through a pointer can.
    pointers: bool,
}

impl<'a> Convergent<'a> {
    fn of(module: &'a Module) -> Self {
        let mut found = Self::default();
        let is_root = |function: &Function| function.is_intrinsic() && function.has("convergent");
        found.add_with_callers(module.functions().filter(is_root).collect());
        if found.functions.iter().any(|each| each.is_address_taken()) {
            found.pointers = true;
            let calls_one = |function: &Function| function.blocks().any(|block| found.is_in(block));
            found.add_with_callers(module.functions().filter(calls_one).collect());
        }
        found
    }

    fn add_with_callers(&mut self, mut pending: Vec<Function<'a>>) {
        while let Some(function) = pending.pop() {
            // A call that does not return, as a panic does not, is in no loop of its caller.
            if self.functions.insert(function) && !function.has("noreturn") {
                pending.extend(function.callers());
            }
        }
    }

    fn is_in(&self, block: Block<'a>) -> bool {
        let mut calls = block.instructions().filter(Instruction::is_call);
        calls.any(|call| match call.callee() {
            Some(function) => self.functions.contains(&function) && !function.has("noreturn"),
            None => self.pointers,
        })
    }
}
