//! Printing, and the message of a panic.

use core::{
    fmt::{self, Write},
    slice,
};

use super::text::{Chunk, Writer};
use crate::{
    atomic::{Atomic, Ordering::Relaxed},
    scope::System,
};

/// Prints a line on the host's standard output, with [`core`'s formatting](core::fmt).
///
/// Any lanes may call it, also while they hold a lock: it waits for nobody. The host prints the
/// lines when the launch ends, however it ends. Each is whole, and they are in an order that agrees
/// with each thread's own, and with every lock and barrier. Those that do not fit in the host's
/// buffer are counted.
///
/// ```
/// use wavelock::{Mutex, grid, kernel, println};
///
/// #[kernel]
/// pub fn count(total: &Mutex<u32>) {
///     total.with(|total| {
///         *total += 1;
///         println!("thread {} made it {total}", grid::thread_index());
///     });
/// }
/// ```
///
/// A kernel that prints needs a stack and more registers; the others in its crate do not. On a CPU
/// this is `std`'s `println!`. Under a host other than `wavelock-host` it does nothing.
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64", doc))]
#[macro_export]
macro_rules! println {
    () => {
        $crate::println!("")
    };
    ($($arguments:tt)+) => {
        $crate::launch::print_line(::core::format_args!($($arguments)+))
    };
}

/// The global [`Console::SYMBOL`], which the host overwrites after loading the module and after each
/// launch that has printed. Code objects store this and [`Output`], so their layouts are fixed.
#[derive(Debug)]
#[repr(C)]
pub struct Console {
    /// The address of an [`Output`], which `chunks` chunks follow.
    output: Atomic<u64>,
    chunks: Atomic<u64>,
    /// How many chunks threads have asked for.
    taken: Atomic<u64>,
    /// How many lines did not fit.
    pub lost: Atomic<u64>,
}

#[unsafe(export_name = "WAVELOCK_CONSOLE")]
static CONSOLE: Console = Console::new(0, 0);

/// What precedes the lines in host memory. All-zero bytes say that nothing has been written.
#[derive(Debug)]
#[repr(C)]
pub struct Output {
    /// Whether any thread has begun a line.
    pub has_lines: Atomic<u32, System>,
    /// What some thread made of [`Console::lost`], for a host that can no longer read that.
    pub lost: Atomic<u64, System>,
    /// The workgroup of the first thread that panicked, and its place there.
    pub panicked: [[Atomic<u32, System>; 3]; 2],
    /// Its message, which has room of its own so that no amount of printing displaces it.
    pub message: [Chunk; 32],
}

impl Console {
    pub const SYMBOL: &str = "WAVELOCK_CONSOLE";

    pub const fn new(output: u64, chunks: u64) -> Self {
        Self {
            output: Atomic::new(output),
            chunks: Atomic::new(chunks),
            taken: Atomic::new(0),
            lost: Atomic::new(0),
        }
    }

    fn output(&self) -> Option<(&Output, &[Chunk])> {
        let output = self.output.load(Relaxed) as *const Output;
        let len = self.chunks.load(Relaxed) as usize;
        // SAFETY: the host sets both before any kernel starts, and keeps that memory for as long as
        // the module.
        unsafe {
            Some((
                output.as_ref()?,
                slice::from_raw_parts(output.add(1).cast(), len),
            ))
        }
    }

    #[inline(never)]
    fn print(&self, line: fmt::Arguments<'_>) {
        let Some((output, chunks)) = self.output() else {
            return;
        };
        output.has_lines.store(1, Relaxed);
        if let Some(mut writer) = Writer::new(chunks, || self.taken.fetch_add(1, Relaxed) as usize)
        {
            // If it is some `Display` that fails, the line ends there.
            let _ = writer.write_fmt(line);
            if !writer.is_cut() {
                return writer.finish();
            }
        }
        output
            .lost
            .store(self.lost.fetch_add(1, Relaxed) + 1, Relaxed);
    }
}

/// Leaves as much of a panic's message as fits. Only one thread of a launch may call this.
#[allow(dead_code)] // Only some builds of the panic handler call it.
pub(super) fn describe_panic(place: [[u32; 3]; 2], message: &dyn fmt::Display) {
    let Some((output, _)) = CONSOLE.output() else {
        return;
    };
    for (word, id) in output
        .panicked
        .as_flattened()
        .iter()
        .zip(place.as_flattened())
    {
        word.store(*id, Relaxed);
    }
    let mut indices = 0..;
    if let Some(mut writer) = Writer::new(&output.message, || indices.next().unwrap_or(usize::MAX))
    {
        let _ = write!(writer, "{message}");
        writer.finish();
    }
}

#[inline(always)]
pub fn print_line(line: fmt::Arguments<'_>) {
    CONSOLE.print(line);
}
