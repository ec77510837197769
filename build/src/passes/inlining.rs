//! What must be inlined, and when.

use super::llvm::{Function, Module};

/// Marks a function whose inlining has been put off.
const DEFERRED: &str = "wavelock-deferred";

/// Keeps the functions of the `wavelock` crate's bitcode out of line for now.
///
/// Each has an arm for every scope and ordering. Inlined before its selector has been folded to a
/// constant, it would bring them all along.
pub(super) fn defer_atomics(module: &Module) {
    let is_ours = |function: &Function| function.name().starts_with(b"wavelock_");
    for function in module.functions().filter(is_ours) {
        if function.has("alwaysinline") {
            function.remove("alwaysinline");
            function.add("noinline");
            function.add("optnone");
            function.mark(DEFERRED);
        }
    }
}

/// Has LLVM inline what was deferred, and every function that does not return.
///
/// Those are the ways to the panic handler. As calls they would give each kernel with a bounds
/// check a stack. Inlined, they lose the message, which the handler does not use.
pub(super) fn force(module: &Module) {
    for function in module.definitions() {
        if function.is_marked(DEFERRED) || function.has("noreturn") {
            function.remove("optnone");
            function.remove("noinline");
            function.add("alwaysinline");
        }
    }
}
