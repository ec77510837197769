//! Typed memory that kernels can use.

mod block;
mod buffer;
pub mod collections;
mod foreign;
mod freeze;
mod object;
mod pinned;
mod region;
mod shared;
mod slice;

use std::alloc::Layout;

use wavelock::DeviceData;

pub(crate) use self::block::{Access, Block, Claim, Holder};
pub use self::buffer::Buffer;
pub(crate) use self::freeze::{freeze, freeze_at};
pub use self::object::Object;
pub use self::pinned::Pinned;
pub(crate) use self::region::Region;
pub use self::shared::Shared;
pub use self::slice::{Slice, SliceMut};
use crate::backend::Place;
use crate::{Device, Error, Remote, Result};

/// A [`Remote`] that owns its memory: its `owner` tag is the address of a boxed [`Region`].
///
/// The region cannot simply lie beside it, because `DerefMut` lets safe code swap two `Remote`s.
struct Owned<T: ?Sized> {
    remote: Remote<T>,
}

impl<T: ?Sized> Owned<T> {
    /// `layout` is that of a `T` with `len` elements, which is `DeviceData` or a slice of it.
    fn zeroed(device: &Device, layout: Layout, len: usize, place: Place) -> Result<Self> {
        let block = Block::new(&device.runtime, layout, place)?;
        // SAFETY: the block is aligned, and zeros are valid `DeviceData`.
        Ok(unsafe { Self::new(Region::whole(block), len) })
    }

    /// # Safety
    ///
    /// `region` holds a `T`, of `len` elements if it is a slice.
    unsafe fn new(region: Region, len: usize) -> Self {
        let address = region.address();
        let owner = Box::into_raw(Box::new(region)) as u64;
        // SAFETY: the region lives until this `Remote` is dropped, and each launch claims it.
        let remote = unsafe { Remote::new(address, len, owner) };
        Self { remote }
    }

    fn region(&self) -> &Region {
        // SAFETY: the `Remote` lives as long as `self`.
        unsafe { region_of(self.remote.owner()) }
    }
}

impl<T: ?Sized> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` made the tag from a box, and each `Remote` is in exactly one `Owned`.
        drop(unsafe { Box::from_raw(self.remote.owner() as *mut Region) });
    }
}

fn array_layout<T>(len: usize) -> Result<Layout> {
    Layout::array::<T>(len).map_err(|_| {
        let size = size_of::<T>();
        Error::BadLength(format!("no memory holds {len} values of {size} bytes"))
    })
}

/// Checks each `bool` and enum in what was read from the device.
///
/// # Safety
///
/// Each of the `len` values at `values` is valid, or else all its bytes are initialised.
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
pub(crate) unsafe fn region_of<'a>(owner: u64) -> &'a Region {
    // SAFETY: only `Owned::new` makes `Remote`s, and the box lives as long as they do.
    unsafe { &*(owner as *const Region) }
}
