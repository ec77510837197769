use std::env;
use std::process::Command;

#[test]
fn python_updates_host_arrays_on_the_simulator() {
    let library = env::current_exe().unwrap().with_file_name("libmoments.so");
    let status = Command::new("python3")
        .args(["-B", "with_arrays.py"])
        .env("MOMENTS_LIBRARY", library)
        .status();
    assert!(status.expect("python3 is installed").success());
}
