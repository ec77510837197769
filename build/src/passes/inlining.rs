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

/// Keeps `core`'s formatting out of line and small, as it is on a CPU.
///
/// For this target LLVM inlines nearly everything. Printing one float would then take 200 KiB of code, and
/// 30 KiB of each lane's stack.
pub(super) fn outline_formatting(module: &Module) {
    for function in module.definitions() {
        // A mangled name has the length of each part of its path before that part.
        let name = String::from_utf8_lossy(function.name());
        let formats = ["3fmt", "7flt2dec", "6bignum"]
            .iter()
            .any(|part| name.contains(part));
        if formats
            && name.contains("4core")
            && !function.has("alwaysinline")
            && !function.has("inlinehint")
        {
            ["noinline", "optsize", "minsize"]
                .iter()
                .for_each(|attribute| function.add(attribute));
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
