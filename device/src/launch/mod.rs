//! What a kernel and its host agree on.
//!
//! [`kernel`](macro@crate::kernel) and `wavelock-host` use this module; most programs never name it.

mod call;
#[allow(missing_docs)] // All of it is hidden.
mod layout;
mod param;

#[doc(hidden)]
pub use call::Arg;
pub use call::{Call, Remote};
#[doc(hidden)]
pub use layout::{Declaration, ParamLayout};
pub use param::Param;

#[doc(hidden)]
pub use crate::data::Fingerprint;
#[doc(hidden)]
pub use crate::mailbox::{Link, Mailbox, Report};

/// Checks the type of an `#[lds]` parameter, and limits it to the kernel's lifetime.
#[doc(hidden)]
#[inline(always)]
pub fn lds_param<'a, T: crate::DeviceData>(value: &'a T, _kernel: &'a ()) -> &'a T {
    value
}
