//! The objects that a program knows only by a handle.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::lock;
use super::status::{Result, Status};

/// A number in place of a pointer. None is used twice, so a stale one is an error and no crash.
#[repr(transparent)]
pub(crate) struct Handle<T>(pub(crate) usize, PhantomData<fn() -> T>);

pub(crate) struct Handles<T>(Mutex<BTreeMap<usize, Arc<T>>>);

impl<T> Handle<T> {
    pub(crate) const NULL: Self = Self::new(0);

    pub(crate) const fn new(number: usize) -> Self {
        Self(number, PhantomData)
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Handles<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(crate) fn add(&self, object: impl Into<Arc<T>>) -> Handle<T> {
        // Aligned, for those who keep a tag in the low bits of a pointer.
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        let number = NEXT.fetch_add(16, Relaxed);
        lock(&self.0).insert(number, object.into());
        Handle::new(number)
    }

    pub(crate) fn get(&self, handle: Handle<T>) -> Result<Arc<T>> {
        let found = lock(&self.0).get(&handle.0).cloned();
        found.ok_or(Status::INVALID_HANDLE)
    }

    pub(crate) fn remove(&self, handle: Handle<T>) -> Result<Arc<T>> {
        let found = lock(&self.0).remove(&handle.0);
        found.ok_or(Status::INVALID_HANDLE)
    }

    pub(crate) fn retain(&self, keep: impl Fn(&T) -> bool) {
        lock(&self.0).retain(|_, object| keep(object));
    }

    /// Oldest first.
    pub(crate) fn all(&self) -> Vec<Arc<T>> {
        lock(&self.0).values().cloned().collect()
    }
}
