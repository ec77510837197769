//! Calling an `FnOnce` from inside a loop.

/// An `FnOnce` and its result, for a loop in which each lane has exactly one turn: something
/// the borrow checker cannot see, and that a check would spend a register on.
pub(crate) struct Job<F, R> {
    input: Option<F>,
    output: Option<R>,
}

impl<F, R> Job<F, R> {
    #[inline(always)]
    pub(crate) fn new(input: F) -> Self {
        let (input, output) = (Some(input), None);
        Self { input, output }
    }

    /// # Safety
    /// It has not been run before.
    #[inline(always)]
    pub(crate) unsafe fn run(&mut self, call: impl FnOnce(F) -> R) {
        // SAFETY: only `run` takes the input.
        self.output = Some(call(unsafe { self.input.take().unwrap_unchecked() }));
    }

    /// The result, if it has been run.
    #[inline(always)]
    pub(crate) fn output(self) -> Option<R> {
        self.output
    }

    /// # Safety
    /// It has been run.
    #[inline(always)]
    pub(crate) unsafe fn finish(self) -> R {
        // SAFETY: `run` left the output.
        unsafe { self.output.unwrap_unchecked() }
    }
}
