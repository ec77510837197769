//! Holding [raw locks](crate::raw): the waiting and the fences that their steps leave out.

mod all;
mod array_queue;
mod one;
mod pseudo;
mod wave;

pub(crate) use all::LockSet;
pub use array_queue::{Ticket, Turn};
pub(crate) use one::Hold;
pub(crate) use wave::WaveLocks;
