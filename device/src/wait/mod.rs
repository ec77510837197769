//! Waiting without hanging: the only code in this crate that blocks.

mod atomic;
mod back_off;
mod cohort;
mod deadline;
mod driver;
mod pace;

pub(crate) use back_off::backing_off;
pub(crate) use cohort::Cohort;
pub use deadline::TimedOut;
pub(crate) use deadline::{Deadline, drive_timed, watch_timeout};
pub use driver::Poll;
pub(crate) use driver::{attempt, drive, drive_together, in_rounds, watch};
pub(crate) use pace::Pace;
