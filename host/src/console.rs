//! What a module's kernels print, and what they say when they panic.

use std::alloc::Layout;
use std::slice;
use std::sync::Arc;

use wavelock::atomic::Ordering::Relaxed;
use wavelock::launch::{self, Chunk, Output};

use crate::backend::{Place, Program, Runtime};
use crate::memory::Block;
use crate::{Result, ThreadId};

pub(crate) struct Console {
    runtime: Arc<dyn Runtime>,
    /// An [`Output`], and then `chunks` chunks.
    memory: Block,
    chunks: usize,
    /// Where the module keeps its end.
    address: u64,
}

impl Console {
    /// Gives the module about `bytes` bytes to print to, unless it is too old to print.
    pub(crate) fn connect(
        runtime: &Arc<dyn Runtime>,
        program: &dyn Program,
        bytes: u32,
    ) -> Result<Option<Self>> {
        let Some(address) = program.global(launch::Console::SYMBOL)? else {
            return Ok(None);
        };
        let chunks = (bytes as usize).div_ceil(size_of::<Chunk>());
        let size = size_of::<Output>() + chunks * size_of::<Chunk>();
        let layout =
            Layout::from_size_align(size, align_of::<Output>()).expect("it is a few GiB at most");
        let console = Self {
            runtime: Arc::clone(runtime),
            memory: Block::new(runtime, layout, Place::Host)?,
            chunks,
            address,
        };
        console.reset()?;
        Ok(Some(console))
    }

    /// Prints the lines that `kernel` has finished, and returns how many did not fit.
    ///
    /// The lines are in host memory, so they are printed even if the device no longer answers.
    /// Their room is used again only if the module `is_idle`, and only then are lost ones counted.
    pub(crate) fn flush(&self, kernel: &str, is_idle: impl FnOnce() -> bool) -> Result<u64> {
        let (output, chunks) = self.memory();
        if output.has_lines.load(Relaxed) == 0 {
            return Ok(0);
        }
        let is_idle = is_idle();
        let lines = String::from_iter(texts(chunks).map(|line| line + "\n"));
        // Unlike writing to `stdout()`, this is captured in tests.
        print!("{lines}");
        if !is_idle {
            return Ok(0);
        }

        output.has_lines.store(0, Relaxed);
        let at_least = output.lost.swap(0, Relaxed);
        let lost = if at_least == 0 { Ok(0) } else { self.lost() };
        if at_least > 0 {
            let count = lost
                .as_ref()
                .map_or(format!("at least {at_least}"), u64::to_string);
            eprintln!(
                "warning: {count} of the lines that `{kernel}` printed did not fit in {} bytes; \
                 print less, or raise WAVELOCK_PRINT_BYTES",
                size_of_val(chunks)
            );
        }
        self.reset().and(lost)
    }

    /// The thread and the message of the last launch's panic, if the code was built to say.
    pub(crate) fn take_panic(&self) -> Option<(ThreadId, String)> {
        let (output, _) = self.memory();
        let message = texts(&output.message).next()?;
        let [workgroup, thread] =
            (output.panicked.each_ref()).map(|id| id.each_ref().map(|axis| axis.load(Relaxed)));
        Some((ThreadId { workgroup, thread }, message))
    }

    fn memory(&self) -> (&Output, &[Chunk]) {
        let output = self.memory.host().cast::<Output>();
        // SAFETY: the block has this layout, zeros are valid, and both sides use only atomics.
        unsafe {
            let chunks = output.add(1).cast().as_ptr();
            (output.as_ref(), slice::from_raw_parts(chunks, self.chunks))
        }
    }

    fn lost(&self) -> Result<u64> {
        let mut console = launch::Console::new(0, 0);
        let (bytes, len) = ((&raw mut console).cast(), size_of_val(&console));
        // SAFETY: the module's global is a `Console` too, of which any bytes are valid.
        unsafe { self.runtime.download(bytes, self.address, len) }?;
        Ok(console.lost.into_inner())
    }

    fn reset(&self) -> Result<()> {
        let console = launch::Console::new(self.memory.address(), self.chunks as u64);
        let bytes = (&raw const console).cast();
        // SAFETY: the module's global is a `Console` too. No kernel of the module is running, or
        // else it has hung, and the runtime refuses.
        unsafe {
            self.runtime
                .upload(self.address, bytes, size_of_val(&console))
        }
    }
}

/// Removes the finished texts, in the order in which they got their last chunks.
fn texts(chunks: &[Chunk]) -> impl Iterator<Item = String> {
    // From the end, so that a line that is found while kernels run comes with those before it.
    let backwards = (0..chunks.len()).rev().filter_map(|last| {
        let mut reversed = Vec::new();
        Chunk::take_text(chunks, last, |piece| reversed.extend(piece.iter().rev()))?;
        reversed.reverse();
        Some(String::from_utf8_lossy(&reversed).into_owned())
    });
    Vec::from_iter(backwards).into_iter().rev()
}
