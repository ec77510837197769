//! Has glibc's loader take this library whenever a program asks for HIP's. See `rtld-audit(7)`.
//!
//! `LD_LIBRARY_PATH` loses to an `RPATH`, and `LD_PRELOAD` misses a `dlopen`. An auditor is asked
//! about every library, by whatever path. It is a second copy of this file, with statics of its own.

use std::ffi::{CStr, CString, OsStr, c_char, c_uint};
use std::mem::MaybeUninit;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::journal::Request;

/// The library's names, each with the release of HIP that it then behaves as.
pub(crate) const NAMES: [(&str, (u32, u32)); 4] = [
    ("libamdhip64.so.5", (5, 7)),
    ("libamdhip64.so.6", (6, 4)),
    ("libamdhip64.so.7", (7, 0)),
    ("libamdhip64.so", (7, 0)),
];

/// The entry of [`NAMES`] for a path such as `/opt/rocm/lib/libamdhip64.so.6.3.42134`.
pub(crate) fn entry_for(path: &CStr) -> Option<(&'static str, (u32, u32))> {
    let file = Path::new(OsStr::from_bytes(path.to_bytes())).file_name()?;
    let mut names = NAMES.into_iter();
    names.find(|(name, _)| file.as_bytes().starts_with(name.as_bytes()))
}

/// The path by which this library was loaded.
pub(crate) fn own_path() -> &'static CStr {
    let mut info = MaybeUninit::uninit();
    // SAFETY: the address is in this library, so the call fills in `info`, with a name that lives
    // as long as the library does.
    unsafe {
        libc::dladdr(own_path as *const _, info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname)
    }
}

#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    1
}

/// # Safety
///
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: *mut usize, _: c_uint) -> *const c_char {
    // SAFETY: the loader's promise.
    let path = unsafe { CStr::from_ptr(name) };
    // A bare name comes back with each folder that is searched. If it were replaced now, the loader
    // would forget it when this library is already there under another, and then fail an assertion.
    let entry = entry_for(path).filter(|_| path.to_bytes().contains(&b'/'));
    let link = entry.and_then(|(name, _)| Some(Request::from_env()?.folder.join(name)));
    let link = link.and_then(|link| CString::new(link.into_os_string().into_vec()).ok());
    // The loader never says when it has finished with the string.
    link.map_or(name, |link| link.into_raw().cast_const())
}
