//! Every flag that the compiler gets for device code. `docs/embedding.md` lists them for other build systems.

use std::path::Path;

use crate::Target;

/// LLVM's option that keeps functions with locals out of recursive callers.
const SMALL_RECURSIVE_FRAMES: &str = "-recursive-inline-max-stacksize=64";

/// For correctness: in LLVM 22 this pass gets an address wrong in `core`'s sort of 16-byte elements.
const NO_OFFSET_SPLITTING: &str = "-disable-separate-const-offset-from-gep";

/// The flags that shape a crate's bitcode, on which `core` and the kernels must agree.
pub(crate) fn codegen(target: &Target) -> Vec<String> {
    let mut flags = vec![format!("-Ctarget-cpu={}", target.processor())];
    flags.extend(
        [
            // Unoptimised code breaks the AMD back end, and a lock that is not inlined needs a stack.
            "-Copt-level=3",
            "-Ccodegen-units=1",
            "-Cpanic=abort",
            "-Cdebuginfo=0",
            "-Cdebug-assertions=off",
            "-Coverflow-checks=off",
            "-Cembed-bitcode=yes",
            // For correctness: this pass copies a ballot or a barrier into both arms of a branch.
            "-Zmir-enable-passes=-JumpThreading",
        ]
        .map(String::from),
    );
    if target.is_nvidia() {
        flags.extend(
            [
                &format!("-Ctarget-feature=+ptx{}", ptx_version(target.processor())),
                // Leaves functions without `#[inline]` to LLVM, which minds the stack. rustc would put
                // the 4 KiB buffer of `core`'s small sort into every level of the quicksort that calls it.
                "-Zinline-mir-threshold=0",
                "-Zinline-mir-forwarder-threshold=0",
                &format!("-Cllvm-args={SMALL_RECURSIVE_FRAMES}"),
            ]
            .map(String::from),
        );
    } else {
        flags.extend(
            [
                // The scoped atomics are a bitcode file, which only the linker can inline.
                "-Clinker-plugin-lto",
                // For correctness: `passes` must see each loop as it was written, so nothing is
                // optimised before it, by rustc or by LLVM.
                "-Zmir-opt-level=0",
                "-Cno-prepopulate-passes",
            ]
            .map(String::from),
        );
    }
    if target.forces_wave64() {
        flags.push("-Ctarget-feature=+wavefrontsize64".into());
    }
    flags
}

/// The oldest PTX that has both `processor` and the fences that it gets, so that old drivers load it.
fn ptx_version(processor: &str) -> u8 {
    match processor.trim_start_matches("sm_").trim_end_matches('a') {
        // That of CUDA 12.4, which the host needs anyway.
        "80" | "86" | "87" | "89" => 84,
        // `fence.acquire` came with 8.6.
        "90" | "100" | "101" => 86,
        "120" => 87,
        "103" | "121" => 88,
        _ => 90,
    }
}

/// All flags for a kernel crate and its dependencies. `sysroot` holds `core` for the target.
pub(crate) fn kernel(target: &Target, sysroot: &Path) -> Vec<String> {
    let mut flags = codegen(target);
    flags.push(format!("--sysroot={}", sysroot.display()));
    // Of two kernels with the same body, one would become an alias, which has no descriptor to launch it by.
    flags.push("-Zmerge-functions=disabled".into());
    // The same source is built for the host on stable Rust, so it cannot name the feature itself.
    // A crate that does name it, or has no kernel, has made no mistake.
    flags.extend(
        [
            "-Zcrate-attr=feature(abi_gpu_kernel)",
            "-Aduplicate_features",
            "-Aunused_features",
        ]
        .map(String::from),
    );
    if target.is_nvidia() {
        flags.push(format!("-Cllvm-args={NO_OFFSET_SPLITTING}"));
    } else {
        // Spares the library its checks for lanes that have panicked, which `passes` makes needless.
        flags.push("--cfg=wavelock_build".into());
        // For the simulator's reports, and to mark the atomics. They change no instruction.
        flags.push("-Cdebuginfo=line-tables-only".into());
        flags.extend(linker(target).iter().map(|arg| format!("-Clink-arg={arg}")));
    }
    flags
}

/// The flags for each run of the linker on AMD code.
pub(crate) fn linker(target: &Target) -> Vec<String> {
    let mut args = vec![
        // The `.kd` descriptors exist only after link-time optimisation.
        "--undefined-version".into(),
        "--no-gc-sections".into(),
        // Otherwise a missing symbol links silently, and the driver rejects the file.
        "--no-undefined".into(),
        // For correctness: otherwise LLVM reads locked data through the scalar cache, which no acquire invalidates.
        "-plugin-opt=-amdgpu-scalarize-global-loads=false".into(),
        // For correctness: this joins like code before a loop and at its end, which gives it a second way in.
        "-plugin-opt=-sink-common-insts=false".into(),
        format!("-plugin-opt={NO_OFFSET_SPLITTING}"),
        format!("-plugin-opt={SMALL_RECURSIVE_FRAMES}"),
        format!(
            "-plugin-opt=-amdhsa-code-object-version={}",
            target.code_object_version()
        ),
    ];
    if target.forces_wave64() {
        // For functions that do not come from rustc, and so name no wave size of their own.
        args.push("-plugin-opt=-mattr=+wavefrontsize64".into());
    }
    args
}
