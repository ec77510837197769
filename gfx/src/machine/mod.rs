//! Which AMD GPUs this machine has.

mod hip;
mod topology;

use std::env;
use std::path::Path;

pub use hip::rocm_root;

use crate::Name;

/// The environment variables that change what [`present`] and [`rocm_root`] return.
pub const VARIABLES: [&str; 6] = [
    "HIP_PATH",
    "ROCM_PATH",
    "HSA_OVERRIDE_GFX_VERSION",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
];

/// The processor of each AMD GPU, in HIP's order: a program opens the first by default.
///
/// This loads the HIP runtime and asks it, which also works under WSL2. If there is no runtime, or it
/// can open nothing, the Linux driver's list stands in, with the runtime's variables applied. So a GPU
/// that cannot be used is still present, and one that the user has hidden is not.
pub fn present() -> Vec<Name> {
    hip::devices().unwrap_or_else(|| {
        let nodes = Path::new("/sys/class/kfd/kfd/topology/nodes");
        topology::devices(nodes, &|name| env::var(name).ok())
    })
}
