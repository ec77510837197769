//! What a full or an empty collection answers.

use core::{error::Error, fmt};

/// The collection had no room. This holds what was to go in.
///
/// ```
/// use wavelock::collections::{Full, Queue};
///
/// fn send_or_keep(queue: Queue<'_, u32>, item: u32, kept: &mut u32) {
///     if let Err(Full(item)) = queue.push(item) {
///         *kept += item;
///     }
/// }
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Full<T>(pub T);

impl<T> fmt::Debug for Full<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Full(..)")
    }
}

impl<T> fmt::Display for Full<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the collection is full")
    }
}

impl<T> Error for Full<T> {}

/// The queue had no item.
///
/// ```
/// use wavelock::collections::{Empty, Queue};
///
/// fn next_or_zero(queue: Queue<'_, u32>) -> u32 {
///     queue.pop().unwrap_or_else(|Empty| 0)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Empty;

impl fmt::Display for Empty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the queue is empty")
    }
}

impl Error for Empty {}
