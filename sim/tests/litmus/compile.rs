//! Compiles the kernels in `kernels/` with the LLVM and the linker of the Rust toolchain.
//!
//! They are LLVM IR so that each has exactly the fences that it is about, and no more.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex};

use libloading::Library;
use wavelock_sim::CodeObject;

const SOURCE: &str = concat!(
    include_str!("kernels/prelude.ll"),
    include_str!("kernels/locks.ll"),
    include_str!("kernels/sharing.ll"),
    include_str!("kernels/progress.ll"),
    include_str!("kernels/launch.ll"),
    include_str!("kernels/streams.ll"),
);

/// A processor, and LLVM's features for it.
pub(crate) type Variant = (&'static str, &'static str);

type Pointer = *mut c_void;

static LLVM: LazyLock<Library> = LazyLock::new(|| {
    let files = fs::read_dir(rustc_path("sysroot").join("lib"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let llvm = files.filter(|path| path.to_string_lossy().contains("libLLVM"));
    // The smaller one is a linker script.
    let path = llvm
        .max_by_key(|path| path.metadata().unwrap().len())
        .unwrap();
    // SAFETY: LLVM's initialisers only register its own options.
    unsafe { Library::new(path) }.unwrap()
});

/// The file and its contents, built once for all tests.
fn build(variant: Variant) -> (PathBuf, CodeObject) {
    static BUILT: Mutex<BTreeMap<Variant, (PathBuf, CodeObject)>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().unwrap();
    let entry = built.entry(variant).or_insert_with(|| {
        let name = format!("litmus {}{}.hsaco", variant.0, variant.1);
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let object = path.with_extension("o");
        emit(variant, &object);
        let mut lld = Command::new(rustc_path("target-libdir").join("../bin/rust-lld"));
        lld.args(["-flavor", "gnu", "-shared", "--no-undefined", "-o"]);
        assert!(lld.arg(&path).arg(object).status().unwrap().success());
        let code = CodeObject::open(&path).unwrap();
        (path, code)
    });
    entry.clone()
}

pub(crate) fn file(variant: Variant) -> PathBuf {
    build(variant).0
}

pub(crate) fn code(variant: Variant) -> CodeObject {
    build(variant).1
}

/// A target of each architecture whose memory instructions differ, in its default modes.
pub(crate) fn targets() -> impl Iterator<Item = CodeObject> {
    let names = [
        "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201",
    ];
    names.into_iter().map(|name| code((name, "")))
}

/// Every target, and the modes that change the wave size or where a workgroup runs.
pub(crate) fn variants() -> impl Iterator<Item = CodeObject> {
    let modes = [
        ("gfx90a", "+tgsplit"),
        ("gfx942", "+tgsplit"),
        ("gfx1030", "+wavefrontsize64"),
        ("gfx1100", "+cumode"),
        ("gfx1201", "+cumode,+wavefrontsize64"),
    ];
    targets().chain(modes.into_iter().map(code))
}

fn rustc_path(what: &str) -> PathBuf {
    let output = Command::new("rustc")
        .args(["--print", what])
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn emit((gfx, features): Variant, object: &Path) {
    const OPTIMISE: c_int = 2;
    const POSITION_INDEPENDENT: c_int = 2;
    const OBJECT_FILE: c_int = 1;
    macro_rules! call {
        ($name:ident($($arg:expr => $type:ty),*) $(-> $result:ty)?) => {
            LLVM.get::<unsafe extern "C" fn($($type),*) $(-> $result)?>(stringify!($name)).unwrap()($($arg),*)
        };
    }
    type Text = *const c_char;
    // LLVM 22 drops the wait after gfx9's write-back if nothing else is in flight.
    let wait = "call void @llvm.amdgcn.s.waitcnt(i32 u0x0F70)";
    let mut text = SOURCE.to_owned();
    if gfx.starts_with("gfx9") {
        for release in [r#"fence syncscope("agent") release"#, "fence release"] {
            text = text.replace(release, &format!("{release}\n{wait}"));
        }
    }
    let [source, gfx, features, object] =
        [&text, gfx, features, object.to_str().unwrap()].map(|text| CString::new(text).unwrap());
    let triple = c"amdgcn-amd-amdhsa".as_ptr();
    let (mut module, mut target, mut error) = (null_mut(), null_mut(), c"".as_ptr());

    // SAFETY: each call has the signature that LLVM's C headers give it, and each string outlives
    // the calls. Nothing is freed, so no pointer dangles.
    unsafe {
        call!(LLVMInitializeAMDGPUTargetInfo());
        call!(LLVMInitializeAMDGPUTarget());
        call!(LLVMInitializeAMDGPUTargetMC());
        call!(LLVMInitializeAMDGPUAsmPrinter());
        call!(LLVMInitializeAMDGPUAsmParser());
        let context = call!(LLVMContextCreate() -> Pointer);
        let buffer = call!(LLVMCreateMemoryBufferWithMemoryRangeCopy(
            source.as_ptr() => Text, text.len() => usize, c"litmus".as_ptr() => Text
        ) -> Pointer);
        let failed = call!(LLVMParseIRInContext(
            context => Pointer, buffer => Pointer, &mut module => *mut Pointer, &mut error => *mut Text
        ) -> c_int);
        assert_eq!(failed, 0, "{:?}", CStr::from_ptr(error));
        call!(LLVMGetTargetFromTriple(triple => Text, &mut target => *mut Pointer, &mut error => *mut Text) -> c_int);
        let machine = call!(LLVMCreateTargetMachine(
            target => Pointer, triple => Text, gfx.as_ptr() => Text, features.as_ptr() => Text,
            OPTIMISE => c_int, POSITION_INDEPENDENT => c_int, 0 => c_int
        ) -> Pointer);
        let layout = call!(LLVMCreateTargetDataLayout(machine => Pointer) -> Pointer);
        call!(LLVMSetModuleDataLayout(module => Pointer, layout => Pointer));
        let failed = call!(LLVMTargetMachineEmitToFile(
            machine => Pointer, module => Pointer, object.as_ptr() => Text, OBJECT_FILE => c_int,
            &mut error => *mut Text
        ) -> c_int);
        assert_eq!(failed, 0, "{:?}", CStr::from_ptr(error));
    }
}
