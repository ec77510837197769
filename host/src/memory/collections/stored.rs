//! A collection's block on the device, and its copy on the host.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use wavelock::collections::Collection;

use crate::backend::Place;
use crate::memory::{Access, Block, Holder, Owned, Region};
use crate::{Device, Error, Result};

/// A block that a view `C` can use. The view's lifetime is `'static` only to name its type, so no
/// view is ever given to the user.
pub(super) struct Stored<C>(pub(super) Owned<C>);

fn layout<C: Collection>(capacity: usize) -> Result<Layout> {
    C::layout(capacity).ok_or_else(|| {
        Error::BadLength(format!(
            "a collection holds at most 2,147,483,648 items, not {capacity}"
        ))
    })
}

impl<C: Collection> Stored<C> {
    pub(super) fn new(device: &Device, capacity: usize, place: Place) -> Result<Self> {
        Owned::zeroed(device, layout::<C>(capacity)?, capacity, place).map(Self)
    }

    pub(super) fn capacity(&self) -> usize {
        self.0.remote.extent()
    }

    pub(super) fn clear(&mut self) -> Result<()> {
        self.0.region().zero()
    }

    pub(super) fn download(&self) -> Result<HostCopy<C>> {
        let region = self.0.region();
        // A buffer may be read during another thread's launch, but this would be torn.
        let _claim = region
            .claim(Holder::Host, Access::Copy)
            .ok_or(Error::InUse { kernel: None })?;
        let copy = HostCopy::<C>::empty(self.capacity())?;
        // SAFETY: it has the region's size.
        unsafe { region.download(copy.block.as_ptr()) }?;
        match copy.view.is_consistent() {
            true => Ok(copy),
            false => Err(Error::HalfDone),
        }
    }

    /// Adds each of `items` with `add`, which says whether there was room. If one has none, the
    /// collection stays as it was.
    pub(super) fn extend<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        add: impl Fn(&C, T) -> bool,
    ) -> Result<()> {
        let copy = self.download()?;
        if let Some(added) = items.into_iter().position(|item| !add(&copy.view, item)) {
            return Err(Error::BadLength(format!(
                "a collection with a capacity of {} has room for only {added} of the new items, so \
                 none was added",
                self.capacity()
            )));
        }
        self.0.region().upload(copy.bytes())
    }

    /// Moves to a new block, which is a copy of `contents`.
    pub(super) fn replace(&mut self, contents: &HostCopy<C>) -> Result<()> {
        let runtime = &self.0.region().block().runtime;
        let region = Region::whole(Block::new(runtime, contents.layout, Place::Device)?);
        region.upload(contents.bytes())?;
        // SAFETY: the region holds a collection of that capacity.
        self.0 = unsafe { Owned::new(region, contents.capacity) };
        Ok(())
    }
}

/// A collection in the host's own memory, where the same code works on it as on the device.
pub(super) struct HostCopy<C> {
    /// It must not outlive the rest.
    pub(super) view: C,
    pub(super) block: NonNull<u8>,
    layout: Layout,
    capacity: usize,
}

impl<C: Collection> HostCopy<C> {
    pub(super) fn empty(capacity: usize) -> Result<Self> {
        let layout = layout::<C>(capacity)?;
        // SAFETY: every collection has a header, so the size is not zero.
        let block = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(|| {
            let size = layout.size();
            Error::BadLength(format!("the host has no room for a copy of {size} bytes"))
        })?;
        Ok(Self {
            // SAFETY: the block is zeroed, and has that layout.
            view: unsafe { C::from_raw(block, capacity) },
            block,
            layout,
            capacity,
        })
    }

    fn bytes(&self) -> &[MaybeUninit<u8>] {
        // SAFETY: these are the block's bytes, and no other thread has a view of them.
        unsafe { NonNull::slice_from_raw_parts(self.block.cast(), self.layout.size()).as_ref() }
    }
}

impl<C> Drop for HostCopy<C> {
    fn drop(&mut self) {
        // SAFETY: `empty` allocated it so.
        unsafe { alloc::dealloc(self.block.as_ptr(), self.layout) };
    }
}

/// Gives a wrapper of a [`Stored`] what they all have.
macro_rules! collection {
    ($name:ident<$($parameter:ident $(: $bound:path)?),+>) => {
        impl<$($parameter: wavelock::DeviceData $(+ $bound)?),+> $name<$($parameter),+> {
            /// How many items it has room for.
            pub fn capacity(&self) -> usize {
                self.0.capacity()
            }

            /// Makes it as it was when it was new.
            pub fn clear(&mut self) -> $crate::Result<()> {
                self.0.clear()
            }
        }

        impl<$($parameter: 'static),+> std::ops::Deref for $name<$($parameter),+> {
            type Target = $crate::Remote<wavelock::collections::$name<'static, $($parameter),+>>;

            fn deref(&self) -> &Self::Target {
                &self.0.0.remote
            }
        }

        impl<$($parameter: 'static),+> std::fmt::Debug for $name<$($parameter),+> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let name = stringify!($name);
                write!(f, "{name} for {} at {:#x}", self.extent(), self.address())
            }
        }
    };
}
pub(super) use collection;
