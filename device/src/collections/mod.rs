//! Queues, a pool, a hash map and events, for any lanes in any branch.
//!
//! | to | use |
//! |---|---|
//! | pass items between threads, or between the host and a running kernel | [`Queue`] |
//! | work through items that make more items | [`WorkQueue`] |
//! | take nodes, and give them back | [`Pool`] |
//! | keep a value for each key | [`HashMap`]; to count, [`CountingMap`]; to never remove, [`InsertOnlyMap`]; to only look up, [`FrozenMap`] |
//! | learn that you are the last to arrive | [`Arrivals`] |
//! | wait until a count is reached | [`EventCount`] |
//! | hand a value to those that wait for it | [`Handoff`] |
//! | read a small value that seldom changes | [`SeqLock`] |
//!
//! The first four are sized at run time. The host makes one with `wavelock_host::collections`, passes
//! it as one argument, and keeps it between launches. The others are [`DeviceData`](crate::DeviceData),
//! and ready for use when zeroed.
//!
//! They are written on this crate's public API, chiefly [`wait`](crate::wait), so they also show how
//! to build a structure of your own.

mod error;
mod event;
mod hash_map;
mod memory;
mod pool;
mod queue;
mod seq_lock;
mod work_queue;

pub use error::{Empty, Full};
pub use event::{Arrivals, EventCount, Handoff};
pub use hash_map::{CountingMap, FrozenMap, HashMap, InPlace, InsertOnlyMap};
pub use memory::Collection;
pub use pool::{Node, Pool};
pub use queue::Queue;
pub use seq_lock::SeqLock;
pub use work_queue::WorkQueue;
