//! The types that mean the same on the host and on a GPU.

/// Data that can be copied between the host and a GPU, and shared among threads there.
///
/// Numbers, `bool`, arrays, atomics and this crate's locks have it, and so does `Pod<T>`, for other
/// crates' plain data. Derive it for a `#[repr(C)]` struct of those, or for an enum without fields
/// that names its integer type:
///
/// ```
/// use wavelock::{DeviceData, Mutex};
///
/// #[derive(DeviceData)]
/// #[repr(C)]
/// struct Account {
///     id: u32,
///     kind: Kind,
///     balance: Mutex<i64>,
/// }
///
/// #[derive(DeviceData)]
/// #[repr(u8)]
/// enum Kind {
///     Current,
///     Savings,
/// }
/// ```
///
/// New memory is zeroed, so some variant must be 0:
///
/// ```compile_fail,E0080
/// #[derive(wavelock::DeviceData)]
/// #[repr(u8)]
/// enum Die {
///     One = 1,
///     Two,
/// }
/// ```
///
/// The two sides are built by different compilers, so Rust's own layout will not do:
///
/// ```compile_fail
/// #[derive(wavelock::DeviceData)]
/// struct Pair(u8, u32);
/// ```
///
/// Nor will a pointer into the other side's memory:
///
/// ```compile_fail,E0277
/// #[derive(wavelock::DeviceData)]
/// #[repr(C)]
/// struct Name(&'static str);
/// ```
///
/// A typed launch compares each side's idea of the type: for a derived one, the names, offsets and
/// types of its fields, and for one that is implemented by hand, its size, its alignment and the
/// constants.
///
/// # Safety
/// The type has the same layout on every target, and owns nothing outside itself. Any bytes are a
/// valid value, as far as the `DeviceData` within it allows. The threads of a workgroup can share a
/// `&Self` without a data race. The constants tell the truth.
///
/// Code that is generic over this trait can rely on zeros being valid, and on no other bytes. The
/// host checks each `bool` and enum in a buffer or an object, but cannot look into a type that implements
/// the trait by hand.
pub unsafe trait DeviceData: Send + Sized + 'static {
    /// Whether host threads and a running kernel can share a `&Self`: whatever changes through
    /// it does so at [`System`](crate::scope::System) scope.
    const SYSTEM_SCOPE: bool;

    /// Whether a kernel that is given this needs all of its workgroups resident at once, as it
    /// does for a grid barrier.
    const NEEDS_RESIDENT_GRID: bool = false;

    /// What tells this type from others of its size and alignment.
    #[doc(hidden)]
    const LAYOUT_FINGERPRINT: Fingerprint = Fingerprint::new("");

    /// Whether `bytes_are_valid` can be false.
    #[doc(hidden)]
    const HAS_INVALID_BYTES: bool = false;

    /// Whether each `bool` and enum at `value` has one of its values.
    ///
    /// # Safety
    /// All the bytes are initialised, and nobody writes them. They need not be aligned.
    #[doc(hidden)]
    unsafe fn bytes_are_valid(_value: *const Self) -> bool {
        true
    }
}

/// A hash of a type's layout, on which every compiler and every target agree.
///
/// Code objects store these, so a change to how one is computed refuses those built before it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub u64);

// The hash is 64-bit FNV-1a. It guards against accidents only.
impl Fingerprint {
    pub const fn new(kind: &str) -> Self {
        Self(0xcbf2_9ce4_8422_2325).name(kind)
    }

    pub const fn name(self, name: &str) -> Self {
        self.number(name.len() as u64).bytes(name.as_bytes())
    }

    pub const fn number(self, number: u64) -> Self {
        self.bytes(&number.to_le_bytes())
    }

    /// Adds all that is known of `T`.
    pub const fn part<T: DeviceData>(self) -> Self {
        self.number(T::LAYOUT_FINGERPRINT.0)
            .number(size_of::<T>() as u64)
            .number(align_of::<T>() as u64)
            .bytes(&[T::SYSTEM_SCOPE as u8, T::NEEDS_RESIDENT_GRID as u8])
    }

    const fn bytes(mut self, mut bytes: &[u8]) -> Self {
        while let [byte, rest @ ..] = bytes {
            self.0 = (self.0 ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
            bytes = rest;
        }
        self
    }
}

/// Defines [`DeviceData::LAYOUT_FINGERPRINT`] from a name, the types within, and any numbers that
/// change what the bytes mean. Constants that only tune a wait stay out, so that each side can
/// have its own.
macro_rules! fingerprint {
    ($kind:expr $(, $part:ty)* $(; $($number:expr),+)?) => {
        const LAYOUT_FINGERPRINT: $crate::data::Fingerprint = $crate::data::Fingerprint::new($kind)
            $(.part::<$part>())*
            $($(.number($number as u64))+)?;
    };
}
pub(crate) use fingerprint;

/// Implements [`DeviceData`] for a `$name<S>` that has a fixed layout, and only atomics of scope `S`.
macro_rules! made_of_atomics {
    ($name:ident) => {
        // SAFETY: any bytes are valid atomics, and `S` covers at least a workgroup.
        unsafe impl<S: $crate::scope::CrossWave> $crate::DeviceData for $name<S> {
            const SYSTEM_SCOPE: bool = $crate::atomic::Atomic::<u32, S>::SYSTEM_SCOPE;
            $crate::data::fingerprint!(stringify!($name), $crate::atomic::Atomic<u32, S>);
        }
    };
}
pub(crate) use made_of_atomics;

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: any bytes are valid, and nothing changes through a shared reference.
        unsafe impl DeviceData for $type {
            const SYSTEM_SCOPE: bool = true;
            fingerprint!(stringify!($type));
        }
    )*};
}

plain!(
    (),
    u8,
    u16,
    u32,
    u64,
    usize,
    i8,
    i16,
    i32,
    i64,
    isize,
    f32,
    f64
);

// SAFETY: zero is `false`, and nothing changes through a shared reference.
unsafe impl DeviceData for bool {
    const SYSTEM_SCOPE: bool = true;
    const HAS_INVALID_BYTES: bool = true;
    fingerprint!("bool");

    unsafe fn bytes_are_valid(value: *const Self) -> bool {
        // SAFETY: the byte is initialised.
        unsafe { *value.cast::<u8>() <= 1 }
    }
}

// SAFETY: an array is its elements, side by side.
unsafe impl<T: DeviceData, const N: usize> DeviceData for [T; N] {
    const SYSTEM_SCOPE: bool = T::SYSTEM_SCOPE;
    const NEEDS_RESIDENT_GRID: bool = T::NEEDS_RESIDENT_GRID;
    const HAS_INVALID_BYTES: bool = T::HAS_INVALID_BYTES;
    fingerprint!("array", T; N);

    unsafe fn bytes_are_valid(value: *const Self) -> bool {
        // SAFETY: each element is within the bytes.
        let is_valid = |index| unsafe { T::bytes_are_valid(value.cast::<T>().add(index)) };
        !T::HAS_INVALID_BYTES || (0..N).all(is_valid)
    }
}
