//! The CUDA back end, as far as it goes without a GPU. With one, run `any_backend` on it too.

use std::fs;
use std::path::Path;
use std::process::Command;

use host_tests::{CODE, assert_says, assert_works, in_child};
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
    fs::create_dir_all(&folder).unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("newer-cuda/driver.c");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"]).args([library, source]);
    assert!(cc.status().unwrap().success());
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
