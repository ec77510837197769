//! Typed memory that kernels can use.

mod block;
mod buffer;
mod freeze;
mod object;
mod shared;

use std::alloc::Layout;

use wavelock::DeviceData;

pub(crate) use self::block::{Block, Claim};
pub use self::buffer::Buffer;
pub(crate) use self::freeze::freeze;
pub use self::object::Object;
pub use self::shared::Shared;
use crate::backend::Place;
use crate::{Device, Error, Remote, Result};

/// A [`Remote`] that owns its memory: its `owner` tag is the address of a boxed [`Block`].
///
/// The block cannot simply lie beside it, because `DerefMut` lets safe code swap two `Remote`s.
struct Owned<T: ?Sized> {
    remote: Remote<T>,
}

impl<T: ?Sized> Owned<T> {
    /// `layout` is that of a `T` with `len` elements, which is `DeviceData` or a slice of it.
    fn zeroed(device: &Device, layout: Layout, len: usize, place: Place) -> Result<Self> {
        let block = Block::new(&device.runtime, layout, place)?;
        let address = block.address();
        let owner = Box::into_raw(Box::new(block)) as u64;
        // SAFETY: the block is new and aligned, zeros are valid `DeviceData`, and the block is
        // freed only when this `Remote` is dropped.
        let remote = unsafe { Remote::new(address, len, owner) };
        Ok(Self { remote })
    }

    fn block(&self) -> &Block {
        // SAFETY: the `Remote` lives as long as `self`.
        unsafe { block_of(self.remote.owner()) }
    }
}

impl<T: ?Sized> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `zeroed` made the tag from a box, and each `Remote` is in exactly one `Owned`.
        drop(unsafe { Box::from_raw(self.remote.owner() as *mut Block) });
    }
}

/// Checks each `bool` and enum in what was read from the device.
///
/// # Safety
///
/// The bytes of `len` values at `values` are all initialised.
unsafe fn validate<T: DeviceData>(values: *const T, len: usize) -> Result<()> {
    if !T::HAS_INVALID_BYTES {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    let invalid = (0..len).find(|&index| unsafe { !T::bytes_are_valid(values.add(index)) });
    let type_name = std::any::type_name::<T>();
    invalid.map_or(Ok(()), |index| {
        Err(Error::InvalidValue { type_name, index })
    })
}

/// # Safety
///
/// `owner` is the tag of a [`Remote`] that is borrowed for `'a`.
pub(crate) unsafe fn block_of<'a>(owner: u64) -> &'a Block {
    // SAFETY: only `Owned::zeroed` makes `Remote`s, and the box lives as long as they do.
    unsafe { &*(owner as *const Block) }
}
