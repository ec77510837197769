//! What a kernel and its host agree on.
//!
//! [`kernel`](macro@crate::kernel) and `wavelock-host` use this module; most programs never name it.

mod call;
mod collections;
#[allow(missing_docs)] // All of it is hidden.
mod entry;
#[allow(missing_docs)] // Likewise.
mod layout;
#[allow(missing_docs)] // Likewise.
mod lds;
mod param;

#[doc(hidden)]
pub use call::Arg;
pub use call::{Call, Remote};
#[doc(hidden)]
pub use entry::{Arguments, Kinds, Slot, Typed, Word, check_workgroup_size, workgroup_limit};
#[doc(hidden)]
pub use layout::{Declaration, ParamLayout};
#[doc(hidden)]
pub use lds::{FixedLds, LaunchLds, LdsSlice, lds_elements, lds_value};
pub use param::Param;

#[doc(hidden)]
pub use crate::data::Fingerprint;
#[doc(hidden)]
pub use crate::mailbox::{
    Chunk, Console, LEFTOVERS_SYMBOL, Link, Mailbox, Output, Report, print_line,
};
