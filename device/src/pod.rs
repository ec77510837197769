//! Other crates' plain data.

use core::{
    ops::{Deref, DerefMut},
    slice,
};

use crate::DeviceData;

/// Makes any [`bytemuck::Pod`] type, such as `glam::Vec3`, [`DeviceData`]. It needs the cargo
/// feature `bytemuck`.
///
/// It dereferences to the value. In a struct that derives `DeviceData`, a field that is marked
/// `#[device_data(pod)]` needs no wrapper.
///
/// ```
/// use wavelock::{DeviceData, Pod, grid::StrideMut, kernel};
/// # type Vec3 = [f32; 3];
///
/// #[derive(Clone, Copy, DeviceData)]
/// #[repr(C)]
/// pub struct Particle {
///     #[device_data(pod)]
///     position: Vec3,
///     alive: bool,
/// }
///
/// #[kernel]
/// pub fn place(positions: &[Pod<Vec3>], particles: StrideMut<'_, Particle>) {
///     for (i, particle) in particles {
///         particle.position = *positions[i];
///     }
/// }
///
/// let positions: Vec<Vec3> = vec![[1.0, 2.0, 3.0]];
/// let for_a_buffer: &[Pod<Vec3>] = Pod::wrap_slice(&positions);
/// assert_eq!(Pod::peel_slice(for_a_buffer), positions);
/// ```
///
/// A typed launch compares only the size and the alignment of `T` on the two sides. The type must be
/// `Pod` on both: glam's `Vec3A` is so only where it has SIMD, and a GPU needs `Vec3` or `Vec4`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Pod<T>(pub T);

// SAFETY: `bytemuck::Pod` promises a fixed layout, that any bytes are valid, and that there are no
// pointers and nothing that changes through a shared reference.
unsafe impl<T: bytemuck::Pod + Send + Sync> DeviceData for Pod<T> {
    const SYSTEM_SCOPE: bool = true;
    crate::data::fingerprint!("Pod");
}

impl<T> Pod<T> {
    /// Wraps each value, without a copy.
    #[inline(always)]
    pub const fn wrap_slice(values: &[T]) -> &[Self] {
        // SAFETY: the wrapper is transparent.
        unsafe { slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
    }

    /// Unwraps each value, without a copy.
    #[inline(always)]
    pub const fn peel_slice(values: &[Self]) -> &[T] {
        // SAFETY: the wrapper is transparent.
        unsafe { slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
    }
}

impl<T> Deref for Pod<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Pod<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
