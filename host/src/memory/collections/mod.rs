//! The host's side of [`wavelock::collections`].
//!
//! A [`Device`](crate::Device) makes each with a capacity of up to 2³¹. It is passed to a kernel by
//! reference, and keeps its contents from launch to launch. To read or change one between launches,
//! the host copies all of it, so do that once for many items.
//!
//! A launch that ends early can leave an operation half done. Later kernels might wait for it for
//! ever, and the host reports [`Error::HalfDone`](crate::Error::HalfDone), until you `clear` it.

mod hash_map;
mod pool;
mod queue;
mod stored;

pub use self::hash_map::HashMap;
pub use self::pool::Pool;
pub use self::queue::{Queue, SharedQueue, WorkQueue};
