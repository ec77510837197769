//! Lets the program find ROCm.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "hip")]
    wavelock_build::link_rocm();
}
