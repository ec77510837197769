//! A stand-in for `libamdhip64` that runs kernels on the simulator, to test the HIP back end
//! without a GPU. Put it in `LD_PRELOAD`, in front of the real library.
//!
//! It keeps the real runtime's sharp edges, as read from the source of `ROCm/clr` and ROCr: launches
//! are asynchronous, a hung kernel never ends, freeing waits for every kernel, streams share a few
//! hardware queues, a stack overflow is silent, the occupancy query is wrong both ways, and pointers
//! and lengths are trusted. It measures no time.
//!
//! | `HIP_STAND_IN_` | meaning | default |
//! |---|---|---|
//! | `GFX` | the machine's GPUs, with commas between | `gfx942` |
//! | `VERSION` | the HIP release, as `major.minor` | `7.0` |
//! | `MULTIPROCESSORS` | CUs, or on RDNA, WGPs | `4` |
//! | `HOST_ATOMICS` | `0` for a platform without PCIe atomics | `1` |
//! | `COOPERATIVE` | `0` for a GPU without cooperative launch | `1` |
//! | `CLOCK_KHZ` | the rate that it claims for the simulator's steady clock | `100000` |
//! | `LAUNCH_STATUS` | a status with which every launch fails | `0` |
//!
//! Of the real runtime's variables it reads `ROCR_VISIBLE_DEVICES`, `HIP_VISIBLE_DEVICES`,
//! `HSA_OVERRIDE_GFX_VERSION`, `GPU_ENABLE_WGP_MODE` and `GPU_MAX_HW_QUEUES`.
//!
//! | before HIP | it |
//! |---|---|
//! | 6.0 | knows neither `HostNativeAtomicSupported` nor the new layout of the properties |
//! | 6.3 | refuses code objects of version 6 |
//! | 6.4 | refuses generic targets |
//! | 7.0 | caps a stack at 16 KiB, counts half of a WGP's room, and aborts the process on a trap |
//!
//! Each exported function has the safety contract of the call of its name.

#![allow(non_snake_case)]

mod device;
mod gpu;
mod memory;
mod module;
mod occupancy;
mod queue;
mod settings;
mod status;
mod stream;

/// Runs a program with this library in front of its HIP runtime.
pub fn main() -> std::process::ExitCode {
    use std::os::unix::process::CommandExt;
    let mut words = std::env::args_os().skip(1).skip_while(|word| word == "--");
    let mut program = std::process::Command::new(words.next().unwrap_or_default());
    let library = std::env::current_exe().expect("the command has a path");
    eprintln!(
        "error: {}",
        program.args(words).env("LD_PRELOAD", library).exec()
    );
    2.into()
}
