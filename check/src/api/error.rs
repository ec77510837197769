//! Each thread's last error, and the names of errors.

use std::cell::Cell;
use std::ffi::c_char;

use super::{Out, call, forward};
use crate::journal::Entry;
use crate::runtime::outcome;
use crate::runtime::settings::version;
use crate::runtime::status::Status;

thread_local! {
    static LAST_ERROR: Cell<Status> = const { Cell::new(Status::SUCCESS) };
    static LAST_CALL: Cell<Status> = const { Cell::new(Status::SUCCESS) };
    static HAS_UNSEEN_FAILURE: Cell<bool> = const { Cell::new(false) };
}

/// Notes that a launch has failed, of which only the last error tells the program.
pub(super) fn note_unseen_failure() {
    if !HAS_UNSEEN_FAILURE.replace(true) {
        outcome::record(Entry::Rejected);
    }
}

fn tell(status: Status) -> Status {
    if status != Status::SUCCESS && HAS_UNSEEN_FAILURE.take() {
        outcome::record(Entry::Noticed);
    }
    status
}

/// Notes how a call has ended.
pub(super) fn note(status: Status, function: impl FnOnce() -> &'static str) {
    LAST_CALL.set(status);
    if status != Status::SUCCESS && status != Status::NOT_READY {
        LAST_ERROR.set(status);
        let name = status.name_and_text()[0].to_string_lossy();
        outcome::warn(format!("{} returned {name}", function()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipPeekAtLastError() -> Status {
    tell(match version() < (7, 0) {
        true => LAST_CALL.get(),
        false => LAST_ERROR.get(),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetLastError() -> Status {
    let last = hipPeekAtLastError();
    LAST_ERROR.set(Status::SUCCESS);
    LAST_CALL.set(Status::SUCCESS);
    last
}

#[unsafe(no_mangle)]
extern "C" fn hipExtGetLastError() -> Status {
    tell(LAST_CALL.replace(Status::SUCCESS))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(status: Status) -> *const c_char {
    status.name_and_text()[0].as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(status: Status) -> *const c_char {
    status.name_and_text()[1].as_ptr()
}

forward! {
    hipDrvGetErrorName(status: Status, out: Out<*const c_char>) => call(|| out.set(hipGetErrorName(status)));
    hipDrvGetErrorString(status: Status, out: Out<*const c_char>) => call(|| out.set(hipGetErrorString(status)));
}
