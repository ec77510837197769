//! Ordinary Rust functions that map one row of words to another. On a GPU each becomes a kernel;
//! on the CPU they are listed in `CASES`.

#![no_std]
#![cfg_attr(target_arch = "amdgpu", feature(stdarch_amdgpu))]

mod library;
mod numbers;
mod programs;

/// What one thread reads, and what it writes.
pub type Row = [u32; 32];

/// The threads of a workgroup, except in the `_uniform` kernels, which have one.
pub const BLOCK: u32 = 128;

/// Reads values from one row, and appends results to another.
pub struct Thread<'a> {
    input: &'a Row,
    output: &'a mut Row,
    written: usize,
    /// Tells the compiler that all lanes have the same input, so that it uses the scalar unit.
    uniform: bool,
}

impl<'a> Thread<'a> {
    /// A thread that has written nothing yet.
    pub fn new(input: &'a Row, output: &'a mut Row) -> Self {
        Self {
            input,
            output,
            written: 0,
            uniform: false,
        }
    }

    #[inline(always)]
    fn word(&self, index: usize) -> u32 {
        let word = self.input[index % self.input.len()];
        #[cfg(target_arch = "amdgpu")]
        let in_sgpr = core::arch::amdgpu::readfirstlane_u32;
        #[cfg(not(target_arch = "amdgpu"))]
        let in_sgpr = core::convert::identity;
        if self.uniform { in_sgpr(word) } else { word }
    }

    #[inline(always)]
    fn words<const N: usize>(&self) -> [u32; N] {
        core::array::from_fn(|index| self.word(index))
    }

    #[inline(always)]
    fn longs<const N: usize>(&self) -> [u64; N] {
        core::array::from_fn(|index| {
            u64::from(self.word(2 * index + 1)) << 32 | u64::from(self.word(2 * index))
        })
    }

    /// Once the row is full, results are mixed into it from the start.
    #[inline(always)]
    fn put(&mut self, word: u32) {
        let slot = &mut self.output[self.written % self.output.len()];
        *slot = slot.rotate_left(7).wrapping_add(word);
        self.written += 1;
    }

    #[inline(always)]
    fn put_long(&mut self, long: u64) {
        self.put(long as u32);
        self.put((long >> 32) as u32);
    }

    /// Which NaN an operation gives is not specified, so all count as one.
    #[inline(always)]
    fn put_float(&mut self, float: impl Into<f64>) {
        let float = float.into();
        self.put_long(if float.is_nan() { 1 } else { float.to_bits() });
    }
}

#[cfg(target_arch = "amdgpu")]
macro_rules! kernel {
    ($name:expr, $case:path, $uniform:literal) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "gpu-kernel" fn kernel(input: *const Row, output: *mut Row) {
                use core::arch::amdgpu::{workgroup_id_x, workitem_id_x};
                let group = workgroup_id_x();
                let row = if $uniform {
                    group
                } else {
                    group * BLOCK + workitem_id_x()
                } as usize;
                // SAFETY: the harness gives each thread a row of its own in both buffers.
                let thread = unsafe { Thread::new(&*input.add(row), &mut *output.add(row)) };
                $case(&mut Thread {
                    uniform: $uniform,
                    ..thread
                });
            }
        };
    };
}

macro_rules! cases {
    (both_units: $($both:ident),+; per_lane: $($module:ident::$case:ident),+;) => {
        /// The name of each kernel, and the function that it runs in every thread.
        #[cfg(not(target_arch = "amdgpu"))]
        pub const CASES: &[(&str, fn(&mut Thread<'_>))] = &[
            $((stringify!($both), numbers::$both), (concat!(stringify!($both), "_uniform"), numbers::$both),)+
            $((stringify!($case), $module::$case),)+
        ];
        $(
            #[cfg(target_arch = "amdgpu")]
            kernel!(stringify!($both), numbers::$both, false);
            #[cfg(target_arch = "amdgpu")]
            kernel!(concat!(stringify!($both), "_uniform"), numbers::$both, true);
        )+
        $(
            #[cfg(target_arch = "amdgpu")]
            kernel!(stringify!($case), $module::$case, false);
        )+
    };
}

cases! {
    both_units: bytes, shorts, words, longs, wide, singles, doubles;
    per_lane:
        programs::interpreter, programs::trait_objects, programs::recursion, programs::hash_table,
        programs::mandelbrot, programs::checksums,
        library::sorting, library::formatting, library::unicode;
}

#[cfg(target_arch = "amdgpu")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    core::arch::amdgpu::s_sethalt::<1>()
}
