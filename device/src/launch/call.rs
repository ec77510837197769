//! A kernel and its arguments, as the host sees them.

use core::{fmt, marker::PhantomData, mem::MaybeUninit, slice};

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
#[must_use = "a call does nothing until it is launched"]
pub struct Call<'a> {
    name: &'a str,
    /// The first `len` are initialised. Filling the rest would slow every launch down.
    args: [MaybeUninit<Arg>; Call::MAX_ARGS],
    len: usize,
    /// Likewise, the first `params`.
    layouts: [MaybeUninit<&'static ParamLayout>; Call::MAX_PARAMS],
    params: usize,
    /// What each workgroup needs beyond the kernel's own LDS variables.
    lds_bytes: usize,
    param_names: &'static [&'static str],
    is_unsafe: bool,
    needs_resident_grid: bool,
}

/// One argument of the entry point.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Arg {
    /// The low `size` bytes of `bits`.
    Scalar { bits: u64, size: usize },
    /// Eight bytes of a value, of which some may be padding.
    Bytes([MaybeUninit<u8>; 8]),
    /// A device address, and the `owner` of the [`Remote`] it came from. An `exclusive` one was
    /// borrowed mutably.
    Pointer {
        address: u64,
        owner: u64,
        exclusive: bool,
    },
}

impl<'a> Call<'a> {
    const MAX_PARAMS: usize = 64;
    /// At eight bytes each, half of the 4 KiB that HIP and CUDA allow.
    const MAX_ARGS: usize = 256;

    /// The name of the kernel, as a module lists it.
    pub fn name(&self) -> &'a str {
        self.name
    }

    #[doc(hidden)]
    #[inline]
    pub fn new(name: &'a str) -> Self {
        Self {
            name,
            args: [const { MaybeUninit::uninit() }; Call::MAX_ARGS],
            len: 0,
            layouts: [const { MaybeUninit::uninit() }; Call::MAX_PARAMS],
            params: 0,
            lds_bytes: 0,
            param_names: &[],
            is_unsafe: false,
            needs_resident_grid: false,
        }
    }

    /// Adds what only `#[kernel]` knows of the function.
    #[doc(hidden)]
    #[inline]
    pub fn declared(mut self, is_unsafe: bool, param_names: &'static [&'static str]) -> Self {
        (self.is_unsafe, self.param_names) = (is_unsafe, param_names);
        self
    }

    #[doc(hidden)]
    pub fn layouts(&self) -> impl Iterator<Item = ParamLayout> {
        // SAFETY: `begin_param` has written each of them.
        let layouts = unsafe { self.layouts[..self.params].assume_init_ref() };
        layouts.iter().map(|layout| **layout)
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
        // SAFETY: `push` has written each of them.
        unsafe { self.args[..self.len].assume_init_ref() }
    }

    #[doc(hidden)]
    pub fn needs_resident_grid(&self) -> bool {
        self.needs_resident_grid
    }

    #[doc(hidden)]
    pub fn lds_bytes(&self) -> usize {
        self.lds_bytes
    }

    // A `Call` is nearly 7 KiB. Only where all that builds one is inlined does the compiler see which
    // bytes are unused, and stop copying them.
    #[inline]
    pub(super) fn begin_param(&mut self, layout: &'static ParamLayout) {
        let free = self.layouts.get_mut(self.params);
        free.expect("a kernel takes at most 64 parameters")
            .write(layout);
        self.params += 1;
    }

    #[inline]
    pub(super) fn push(&mut self, arg: Arg) {
        let free = self.args.get_mut(self.len);
        free.expect("a kernel's parameters have at most 2,048 bytes in all")
            .write(arg);
        self.len += 1;
    }

    #[doc(hidden)]
    #[inline]
    pub fn push_value<T: crate::DeviceData>(&mut self, value: T) {
        // SAFETY: these are the bytes of `value`, and none has to be initialised.
        let bytes = unsafe { slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) };
        for piece in bytes.chunks(8) {
            let mut word = [MaybeUninit::new(0); 8];
            word[..piece.len()].copy_from_slice(piece);
            self.push(Arg::Bytes(word));
        }
    }

    #[inline]
    pub(super) fn push_pointer<T: ?Sized>(
        &mut self,
        remote: &Remote<T>,
        exclusive: bool,
        needs_resident_grid: bool,
    ) {
        let Remote { address, owner, .. } = *remote;
        self.push(Arg::Pointer {
            address,
            owner,
            exclusive,
        });
        self.needs_resident_grid |= needs_resident_grid;
    }

    /// Sets whole words of LDS aside, and returns their offset. A total that overflows stays at the
    /// maximum, which the host refuses.
    #[inline]
    pub(super) fn reserve_lds(&mut self, bytes: usize, align: usize) -> usize {
        let round = |bytes: usize, to| bytes.checked_next_multiple_of(to).unwrap_or(usize::MAX);
        let offset = round(self.lds_bytes, align);
        // The next slice starts where the widest access can reach it.
        self.lds_bytes = round(offset.saturating_add(bytes), 16);
        offset
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("name", &self.name)
            .field("args", &self.args())
            .finish_non_exhaustive()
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
    /// lives it is the device address of a `T`. No kernel that borrows it exclusively is launched
    /// while the same memory is in use through another `Remote`.
    pub unsafe fn new(address: u64, len: usize, owner: u64) -> Self {
        let value = PhantomData;
        Self {
            address,
            len,
            owner,
            value,
        }
    }

    /// What was passed to `new` as `len`. For a collection that is its capacity.
    pub fn extent(&self) -> usize {
        self.len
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
