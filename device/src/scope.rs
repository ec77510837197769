//! How far an atomic operation or a lock reaches.
//!
//! Two operations synchronise only if the scope of each covers the thread that made the other.
//! A narrower scope is cheaper: at [`Workgroup`] scope a lock need not touch the caches that
//! separate compute units, while at [`Agent`] scope each hand-over writes back and invalidates.
//!
//! The scope is part of the type, and decides where a value may live:
//!
//! | scope | covers | may live in |
//! |---|---|---|
//! | [`Thread`] | one lane | a local variable |
//! | [`Wave`] | one wave | memory vouched for with `from_ptr` |
//! | [`Workgroup`] | one workgroup | LDS |
//! | [`Agent`] | one GPU | also statics and kernel arguments |
//! | [`System`] | every GPU and the host | also memory shared with the host |
//!
//! The first three are not `Sync`, so safe code cannot hand them to threads they do not cover:
//!
//! ```compile_fail,E0277
//! use wavelock::{atomic::Atomic, scope::Workgroup};
//!
//! static HITS: Atomic<u32, Workgroup> = Atomic::new(0);
//! ```

use core::{cell::Cell, marker::PhantomData};

use crate::{arch::Level, sealed::Sealed};

/// One of the five scopes.
pub trait Scope: Sealed + Send + 'static {
    #[doc(hidden)]
    const LEVEL: Level;
}

/// A scope that covers more than one wave: [`Workgroup`], [`Agent`] or [`System`].
pub trait CrossWave: Scope {}

macro_rules! scopes {
    ($($(#[$doc:meta])* $name:ident($marker:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name(PhantomData<$marker>);

        impl Sealed for $name {}

        impl Scope for $name {
            const LEVEL: Level = Level::$name;
        }
    )*};
}

scopes! {
    /// The calling lane alone.
    Thread(Cell<()>);
    /// The lanes of the calling wave.
    Wave(Cell<()>);
    /// The threads of the calling workgroup.
    Workgroup(Cell<()>);
    /// Every thread on this GPU, whichever kernel it belongs to. The default everywhere.
    Agent(());
    /// Every GPU and the host. Across PCIe it needs fine-grained memory.
    System(());
}

impl CrossWave for Workgroup {}
impl CrossWave for Agent {}
impl CrossWave for System {}
