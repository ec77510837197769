//! Embeds the files that `WAVELOCK_SUITE_EMBED` lists, each named by its folder: `gfx942/contention.hsaco`.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=WAVELOCK_SUITE_EMBED");
    #[cfg(feature = "hip")]
    wavelock_build::link_rocm();
    let paths = env::var_os("WAVELOCK_SUITE_EMBED").unwrap_or_default();
    let entries: String = env::split_paths(&paths)
        .filter_map(|path| {
            let target = path.parent()?.file_name()?;
            Some(format!("({target:?}, include_bytes!({path:?})),"))
        })
        .collect();
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(
        Path::new(&out).join("wavelock_kernels.rs"),
        format!("&[{entries}]"),
    )
}
