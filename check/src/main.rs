//! The entry point. Everything else is in the library, because rustc compiles this crate's
//! thread-local variables for an executable, and `build.rs` links a shared object.

use std::process::ExitCode;

/// The loader, which the linker names only in an executable.
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
#[used]
#[unsafe(link_section = ".interp")]
static LOADER: [u8; 28] = *b"/lib64/ld-linux-x86-64.so.2\0";

fn main() -> ExitCode {
    wavelock_check::main()
}
