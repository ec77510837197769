//! Runs code that may crash without risking this process.

use std::io::{self, Write};

/// Runs `work` in a forked child, and returns what it wrote before it ended or crashed.
///
/// Only the calling thread lives on in the child, so `work` must take no lock that another thread
/// could hold. It may allocate: allocators keep their locks consistent across a fork.
#[cfg(unix)]
pub(super) fn output_of(
    work: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    use std::io::Read;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    extern "C" fn leave(_signal: libc::c_int) -> ! {
        // SAFETY: `_exit` may be called anywhere, even in a signal handler.
        unsafe { libc::_exit(0) }
    }

    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: the child runs only `work`, and never returns into the caller's frames.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    if child == 0 {
        drop(reader);
        // SAFETY: the handler only exits, and nothing in the child needs standard error.
        unsafe {
            // A crash is expected: it should leave neither a message nor a core dump.
            libc::close(libc::STDERR_FILENO);
            for signal in [
                libc::SIGSEGV,
                libc::SIGBUS,
                libc::SIGILL,
                libc::SIGTRAP,
                libc::SIGABRT,
            ] {
                libc::signal(signal, leave as *const () as libc::sighandler_t);
            }
        }
        // However `work` fails, the parent sees the output stop short.
        let _ = catch_unwind(AssertUnwindSafe(|| work(&mut writer)));
        leave(0);
    }
    drop(writer);
    let mut output = Vec::new();
    let read = reader.read_to_end(&mut output);
    drop(reader);
    // SAFETY: `child` is ours to reap, and a null status is allowed.
    unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
    read.map(|_| output)
}

/// Without `fork` there is no protection.
#[cfg(not(unix))]
pub(super) fn output_of(
    work: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    work(&mut output).map(|()| output)
}
