//! The CUDA back end, as far as it goes without a GPU. With one, run `any_backend` on it too.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use host_tests::{CODE, assert_says, assert_works, in_child, stand_in};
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

#[test]
fn a_status_that_the_bindings_lack_is_reported_by_number() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("newer-cuda");
    let library = folder.join("libcuda.so");
    if !library.exists() {
        // A link that is there is dangling: the target folder has moved.
        let _ = fs::remove_file(&library);
        fs::create_dir_all(&folder).unwrap();
        symlink(stand_in(), library).unwrap();
    }
    let others = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let folder = folder.to_str().unwrap();
    let path = format!(
        "{folder}:{}",
        others.trim_start_matches(&format!("{folder}:"))
    );
    in_child(&[("LD_LIBRARY_PATH", &path)], || {
        let opened = Options::new().backend(Backend::Cuda).open(CODE);
        assert_says(opened, &["cuInit", "error 4242"]);
    });
}
