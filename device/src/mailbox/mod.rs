//! What a kernel and its host tell each other while it runs: faults, requests to stop, and
//! printed lines.
//!
//! A trap would cost the host its queue, and on older ROCm its process. So a faulting wave
//! writes to a [`Mailbox`] in host memory and ends, and the waves that wait for it see a flag in
//! the [`Link`] and end too. Under a host that has set up no mailbox, a fault is a trap.
//!
//! A host also loads code objects of earlier releases, so the layout of both types is fixed.

#[allow(missing_docs)] // All of it but the macro is hidden.
mod console;
mod fault;
mod leftovers;
mod link;
mod message;
mod raise;
mod stop;
mod text;

pub use console::{Console, Output, print_line};
pub use fault::Fault;
pub use leftovers::LEFTOVERS_SYMBOL;
pub(crate) use leftovers::clear_after_early_end;
pub use link::{Link, clock_ns};
pub use message::{Mailbox, Report};
pub(crate) use raise::end_if_another_has;
pub use stop::stop_requested;
pub(crate) use stop::{StopCheck, end_if_stopped};
pub use text::Chunk;
