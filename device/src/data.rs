//! The types that mean the same on the host and on a GPU.

/// Data that can be copied between the host and a GPU, and shared among threads there.
///
/// Numbers, arrays, atomics and this crate's locks have it. Derive it for a `#[repr(C)]` struct
/// of those:
///
/// ```
/// use wavelock::{DeviceData, Mutex};
///
/// #[derive(DeviceData)]
/// #[repr(C)]
/// struct Account {
///     id: u32,
///     balance: Mutex<i64>,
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
/// # Safety
/// The type has the same layout on every target, any bytes are a valid value, and it owns
/// nothing outside itself. The threads of a workgroup can share a `&Self` without a data race.
/// The constants tell the truth.
pub unsafe trait DeviceData: Send + Sized + 'static {
    /// Whether host threads and a running kernel can share a `&Self`: whatever changes through
    /// it does so at [`System`](crate::scope::System) scope.
    const SYSTEM_SCOPE: bool;

    /// Whether a kernel that is given this needs all of its workgroups resident at once, as it
    /// does for a grid barrier.
    const NEEDS_RESIDENT_GRID: bool = false;
}

/// Implements [`DeviceData`] for a `$name<S>` that has a fixed layout, and only atomics of scope `S`.
macro_rules! made_of_atomics {
    ($name:ident) => {
        // SAFETY: any bytes are valid atomics, and `S` covers at least a workgroup.
        unsafe impl<S: $crate::scope::CrossWave> $crate::DeviceData for $name<S> {
            const SYSTEM_SCOPE: bool = $crate::atomic::Atomic::<u32, S>::SYSTEM_SCOPE;
        }
    };
}
pub(crate) use made_of_atomics;

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: any bytes are valid, and nothing changes through a shared reference.
        unsafe impl DeviceData for $type {
            const SYSTEM_SCOPE: bool = true;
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

// SAFETY: an array is its elements, side by side.
unsafe impl<T: DeviceData, const N: usize> DeviceData for [T; N] {
    const SYSTEM_SCOPE: bool = T::SYSTEM_SCOPE;
    const NEEDS_RESIDENT_GRID: bool = T::NEEDS_RESIDENT_GRID;
}
