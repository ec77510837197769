//! Embeds the test kernels.

fn main() {
    let ptx = cfg!(feature = "cuda").then_some("sm_90");
    let targets = ["gfx942", "gfx1100", "gfx942-v6"].into_iter().chain(ptx);
    wavelock_build::Kernels::new("kernels")
        .targets(targets)
        .embed();
}
