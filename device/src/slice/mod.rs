//! Slices that many threads write with plain loads and stores.

mod locked;
mod shared;
mod tile;

pub use locked::LockedSlice;
pub use shared::SharedSlice;
pub use tile::Tile;
