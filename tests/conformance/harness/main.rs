//! Runs kernels from rustc and clang on the simulator, and the same source on the CPU, with the
//! same random inputs. The results must agree to the bit.
//!
//! `WAVELOCK_EXHAUSTIVE=1` tries every optimisation level on every target, with more seeds.

mod clang;
mod compare;
mod inputs;
mod rustc;

/// A processor, a wave size and a code object version.
#[derive(Clone, Copy, Debug)]
struct Variant {
    gfx: &'static str,
    lanes: u32,
    version: u32,
}

macro_rules! variants {
    ($($name:ident: $gfx:literal, $lanes:literal, $version:literal, $levels:expr;)+) => {$(
        mod $name {
            const VARIANT: crate::Variant = crate::Variant { gfx: $gfx, lanes: $lanes, version: $version };

            #[test]
            fn rust_kernels_agree_with_the_cpu() {
                crate::rustc::check(VARIANT);
            }

            #[test]
            fn hip_kernels_agree_with_the_cpu() {
                crate::clang::check(VARIANT, &$levels);
            }
        }
    )+};
}

// The versions and clang's optimisation levels are spread over the targets, to keep the test short.
variants! {
    gfx90a: "gfx90a", 64, 5, ["-O0", "-O3"];
    gfx942: "gfx942", 64, 5, ["-O2"];
    gfx950: "gfx950", 64, 6, ["-O3"];
    gfx1030: "gfx1030", 32, 5, ["-O2"];
    gfx1030_wave64: "gfx1030", 64, 6, ["-Os"];
    gfx1100: "gfx1100", 32, 5, ["-O3"];
    gfx1100_wave64: "gfx1100", 64, 5, ["-O1"];
    gfx1151: "gfx1151", 32, 5, ["-O2"];
    gfx1201: "gfx1201", 32, 6, ["-O0", "-O2"];
    gfx1201_wave64: "gfx1201", 64, 5, ["-O3"];
}

/// Each has the instructions of one above, and all of them take minutes.
#[test]
fn hip_kernels_agree_with_the_cpu_on_other_processors() {
    let wants_all = std::env::var_os("WAVELOCK_EVERY_PROCESSOR").is_some();
    let all = wavelock_sim::Target::ALL.iter().map(|target| target.name());
    for gfx in all.filter(|&gfx| wants_all || gfx == "gfx11-generic") {
        let lanes = if gfx.starts_with("gfx9") { 64 } else { 32 };
        let version = 6;
        clang::check(
            Variant {
                gfx,
                lanes,
                version,
            },
            &["-O2"],
        );
    }
}

/// Version 4 has a kernel read its shape from the dispatch packet, and fixes its stack when it is compiled.
#[test]
fn hip_kernels_agree_with_the_cpu_as_code_object_v4() {
    let (gfx, lanes, version) = ("gfx90a", 64, 4);
    clang::check(
        Variant {
            gfx,
            lanes,
            version,
        },
        &["-O1"],
    );
}

fn is_exhaustive() -> bool {
    std::env::var_os("WAVELOCK_EXHAUSTIVE").is_some()
}
