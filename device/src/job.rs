//! Calling an `FnOnce` from inside a loop.

use core::mem::{ManuallyDrop, MaybeUninit};

/// An `FnOnce` and its result, for a loop in which each lane has exactly one turn.
///
/// The borrow checker cannot see that. An `Option` would convince it, but LLVM then loses track
/// of what the closure borrows, and moves those variables to scratch memory.
pub(crate) struct Job<F, R> {
    input: ManuallyDrop<F>,
    output: MaybeUninit<R>,
}

impl<F, R> Job<F, R> {
    #[inline(always)]
    pub(crate) fn new(input: F) -> Self {
        let (input, output) = (ManuallyDrop::new(input), MaybeUninit::uninit());
        Self { input, output }
    }

    /// # Safety
    /// It has not been run before.
    #[inline(always)]
    pub(crate) unsafe fn run(&mut self, call: impl FnOnce(F) -> R) {
        // SAFETY: only `run` takes the input.
        self.output
            .write(call(unsafe { ManuallyDrop::take(&mut self.input) }));
    }

    /// # Safety
    /// It has been run.
    #[inline(always)]
    pub(crate) unsafe fn finish(self) -> R {
        // SAFETY: `run` left the output.
        unsafe { self.output.assume_init() }
    }
}
