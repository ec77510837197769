//! The whole launch: its shape, and dividing work among its threads.

use core::{iter::FusedIterator, marker::PhantomData};

pub use crate::stride::Stride;
use crate::{arch, workgroup};

/// The number of workgroups in the grid, along x, y and z.
#[inline(always)]
pub fn dim() -> [u32; 3] {
    arch::grid_dim()
}

/// The number of workgroups in the grid.
#[inline(always)]
pub fn workgroups() -> usize {
    let [x, y, z] = dim();
    x as usize * y as usize * z as usize
}

/// The number of threads in the grid.
#[inline(always)]
pub fn size() -> usize {
    workgroups() * workgroup::size()
}

/// The caller's place among all threads, along x, y and z.
#[inline(always)]
pub fn thread_id() -> [u32; 3] {
    let (group, dim, thread) = (workgroup::id(), workgroup::dim(), workgroup::thread_id());
    [0, 1, 2].map(|axis| group[axis] * dim[axis] + thread[axis])
}

/// A number below [`size`] that no other thread has. Those of a workgroup are consecutive.
#[inline(always)]
pub fn thread_index() -> usize {
    workgroup::index() * workgroup::size() + workgroup::thread_index()
}

/// The caller's share of `0..len`, when the threads of the grid divide it among them.
#[inline(always)]
pub fn stride(len: usize) -> Stride {
    Stride::new(thread_index(), size(), len)
}

/// A number for the calling thread that is not zero, and that no thread of another running
/// kernel or of the host has either.
///
/// Each launch takes a run of 2⁶³ numbers at a scattered offset, so two launches of a million
/// threads overlap with a chance of about 2⁻⁴².
#[inline(always)]
pub(crate) fn thread_token() -> u64 {
    let offset = arch::launch_id().wrapping_mul(0x9e37_79b9_7f4a_7c15);
    offset.wrapping_add(thread_index() as u64) | 1 << 63
}

/// A kernel's output: one thread's share of a mutable slice, as [`stride`] divides it.
///
/// A kernel cannot take `&mut [T]`, since every thread would get all of it. The host passes
/// `&mut buffer` for this parameter.
///
/// ```
/// use wavelock::{grid::StrideMut, kernel};
///
/// #[kernel]
/// pub fn square(input: &[f32], output: StrideMut<'_, f32>) {
///     for (i, y) in output {
///         *y = input[i] * input[i];
///     }
/// }
/// ```
#[derive(Debug)]
pub struct StrideMut<'a, T> {
    start: *mut T,
    indices: Stride,
    slice: PhantomData<&'a mut [T]>,
}

impl<T> StrideMut<'_, T> {
    /// # Safety
    /// The slice is valid for the lifetime, and nothing accesses it but one `StrideMut` in each
    /// thread of this grid.
    #[inline(always)]
    pub(crate) unsafe fn new(start: *mut T, len: usize) -> Self {
        Self {
            start,
            indices: stride(len),
            slice: PhantomData,
        }
    }
}

impl<'a, T> Iterator for StrideMut<'a, T> {
    type Item = (usize, &'a mut T);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let index = self.indices.next()?;
        // SAFETY: the index is in bounds, and is given to one thread, once.
        Some((index, unsafe { &mut *self.start.add(index) }))
    }
}

impl<T> FusedIterator for StrideMut<'_, T> {}
