//! The CUDA back end, as far as it goes without a GPU. With one, run `any_backend` on it too.

use std::path::Path;

use host_tests::{CODE, assert_says, assert_works};
use wavelock_host::{Backend, Options};

#[test]
fn a_missing_driver_is_an_error_and_not_a_panic() {
    let opened = Options::new().backend(Backend::Cuda).open(CODE);
    if Path::new("/dev/nvidiactl").exists() {
        assert_works(&opened.unwrap());
    } else {
        assert_says(opened, &["cuda", "nvidia-smi"]);
    }
}
