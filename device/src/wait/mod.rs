//! Waiting without hanging, for structures of your own.
//!
//! The lanes of an AMD wave share a program counter, so a lane that leaves a spin loop is parked
//! until its siblings leave too. If they wait for what it does next, the wave hangs. [`until`] does
//! that work inside the loop, and a [`Group`] lets lanes that want the same thing act as one.
//! Everything in [`collections`](crate::collections) is built from these two.

mod atomic;
mod back_off;
mod cohort;
pub(crate) mod deadline;
pub(crate) mod driver;
mod group;
mod pace;
mod until;

pub(crate) use back_off::backing_off;
pub(crate) use cohort::Cohort;
pub(crate) use deadline::{Deadline, drive_timed, watch_timeout};
pub(crate) use driver::{Poll, attempt, drive, drive_together, in_rounds, watch};
pub use group::Group;
pub(crate) use pace::Pace;
pub use until::until;
