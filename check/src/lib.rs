//! `wavelock-check`: a stand-in for `libamdhip64` that runs kernels on the simulator, and the
//! command that runs a program on it. Both are one file, and neither is an API for Rust.
//!
//! | module | job |
//! |---|---|
//! | `command` | runs the program once for each seed, and gives the verdict |
//! | `loader` | has the dynamic loader take this library for HIP's |
//! | `journal` | what the library tells the command |
//! | `runtime` | the GPUs, with their streams, memory and code |
//! | `api` | the C functions |
//!
//! Under the command, the library *checks*: it reports what the simulator finds. Put in
//! `LD_PRELOAD` by itself, it *imitates* hardware, to test a host's HIP back end. It then keeps the
//! real runtime's sharp edges, as read from the source of `ROCm/clr` and ROCr: races go unnoticed,
//! a hung kernel never ends, streams share a few hardware queues, a stack overflow is silent, and
//! fewer workgroups may fit than the occupancy query says.
//!
//! | `HIP_STAND_IN_` | meaning | default |
//! |---|---|---|
//! | `GFX` | the machine's GPUs, with commas between | `gfx942`; when checking, one that suits the program |
//! | `VERSION` | the HIP release, as `major.minor` | by the library's name, else `7.0` |
//! | `MULTIPROCESSORS` | CUs, or on RDNA, WGPs | `4`; when checking, room for 512 waves |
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
//! | 6.0 | knows no `HostNativeAtomicSupported`, numbers the types of memory otherwise, and waits for `hipMemset` |
//! | 6.3 | refuses code objects of version 6, unless it checks |
//! | 6.4 | refuses generic targets, unless it checks |
//! | 7.0 | caps a stack at 16 KiB, counts half of a WGP's room, forgets an error at the next call, and aborts on a trap |

#![allow(non_snake_case)]

mod api;
mod command;
mod journal;
mod loader;
mod runtime;

#[doc(hidden)]
pub use command::main;
