//! A kernel and its arguments, as the host sees them.

use core::{fmt, marker::PhantomData};

use super::ParamLayout;

/// A kernel's name and arguments, ready to launch.
///
/// On the host, a [`kernel`](macro@crate::kernel) function returns one instead of running.
///
/// ```
/// #[wavelock::kernel]
/// pub fn idle(rounds: u32) {}
///
/// assert_eq!(idle(3).name(), "idle");
/// ```
#[derive(Debug)]
#[must_use = "a call does nothing until it is launched"]
pub struct Call<'a> {
    name: &'a str,
    args: [Arg; Call::MAX_ARGS],
    len: usize,
    /// Each parameter's, at the index of its first argument.
    layouts: [Option<&'static ParamLayout>; Call::MAX_ARGS],
    param_names: &'static [&'static str],
    is_unsafe: bool,
    needs_resident_grid: bool,
}

/// One argument of the entry point.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    /// The low `size` bytes of `bits`.
    Scalar { bits: u64, size: usize },
    /// A device address, and the `owner` of the [`Remote`] it came from. An `exclusive` one was
    /// borrowed mutably.
    Pointer {
        address: u64,
        owner: u64,
        exclusive: bool,
    },
}

impl<'a> Call<'a> {
    /// A kernel has at most 32 parameters, and a slice takes two arguments.
    const MAX_ARGS: usize = 64;

    /// The name of the kernel, as a module lists it.
    pub fn name(&self) -> &'a str {
        self.name
    }

    #[doc(hidden)]
    pub fn new(name: &'a str) -> Self {
        Self {
            name,
            args: [Arg::Scalar { bits: 0, size: 0 }; Call::MAX_ARGS],
            len: 0,
            layouts: [None; Call::MAX_ARGS],
            param_names: &[],
            is_unsafe: false,
            needs_resident_grid: false,
        }
    }

    /// Adds what only `#[kernel]` knows of the function.
    #[doc(hidden)]
    pub fn declared(self, is_unsafe: bool, param_names: &'static [&'static str]) -> Self {
        Self {
            is_unsafe,
            param_names,
            ..self
        }
    }

    #[doc(hidden)]
    pub fn layouts(&self) -> impl Iterator<Item = ParamLayout> {
        self.layouts.iter().flatten().map(|layout| **layout)
    }

    #[doc(hidden)]
    pub fn param_names(&self) -> &'static [&'static str] {
        self.param_names
    }

    #[doc(hidden)]
    pub fn is_unsafe(&self) -> bool {
        self.is_unsafe
    }

    #[doc(hidden)]
    pub fn args(&self) -> &[Arg] {
        &self.args[..self.len]
    }

    #[doc(hidden)]
    pub fn needs_resident_grid(&self) -> bool {
        self.needs_resident_grid
    }

    /// Adds an argument, which starts a parameter if it comes with that one's layout.
    pub(super) fn push(&mut self, arg: Arg, layout: Option<&'static ParamLayout>) {
        assert!(
            self.len < Self::MAX_ARGS,
            "a kernel takes at most 64 arguments, a slice being two"
        );
        (self.args[self.len], self.layouts[self.len]) = (arg, layout);
        self.len += 1;
    }

    pub(super) fn push_pointer<T: ?Sized>(
        &mut self,
        remote: &Remote<T>,
        layout: &'static ParamLayout,
        needs_resident_grid: bool,
    ) {
        let Remote { address, owner, .. } = *remote;
        let exclusive = layout.form == ParamLayout::STRIDE_MUT;
        self.push(
            Arg::Pointer {
                address,
                owner,
                exclusive,
            },
            Some(layout),
        );
        self.needs_resident_grid |= needs_resident_grid;
    }

    pub(super) fn push_len(&mut self, len: usize) {
        let (bits, size) = (len as u64, size_of::<usize>());
        self.push(Arg::Scalar { bits, size }, None);
    }
}

/// A `T` in a GPU's memory, as the host names it.
///
/// Where a kernel takes `&T`, the host passes `&Remote<T>`. The objects and buffers of
/// `wavelock-host` dereference to it, so in practice the host passes those.
pub struct Remote<T: ?Sized> {
    address: u64,
    len: usize,
    owner: u64,
    value: PhantomData<fn(&T) -> &T>,
}

#[doc(hidden)]
impl<T: ?Sized> Remote<T> {
    /// `len` counts the elements of a slice; `owner` is any tag the host wants back in [`Arg`].
    ///
    /// # Safety
    /// `address` is aligned and not zero, even for an empty slice. For as long as this value
    /// lives it is the device address of a `T` that no other `Remote` names.
    pub unsafe fn new(address: u64, len: usize, owner: u64) -> Self {
        let value = PhantomData;
        Self {
            address,
            len,
            owner,
            value,
        }
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn owner(&self) -> u64 {
        self.owner
    }
}

impl<T> Remote<[T]> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<T: ?Sized> fmt::Debug for Remote<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Remote({:#x})", self.address)
    }
}
