fn main() {
    wavelock_build::Kernels::new("kernels").embed();
}
