//! Kernels that lean on what the runtime and the hardware give them: stack, registers, LDS, the
//! clock and traps.

use core::hint::black_box;
use core::time::Duration;

use wavelock::atomic::Atomic;
use wavelock::atomic::Ordering::{Relaxed, Release};
use wavelock::grid::StrideMut;
use wavelock::scope::System;
use wavelock::{Latch, kernel};

/// The length of each row that the kernels here sort.
pub const ROW: usize = 1000;

/// Sorts each row, with `core`'s sorting network at the bottom.
#[kernel]
pub fn sort_words(rows: StrideMut<'_, [[u32; 1]; ROW]>) {
    for (_, row) in rows {
        row.as_flattened_mut().sort_unstable();
    }
}

/// Sorts each row by its first words. LLVM 22 gets this one wrong unless it is stopped.
#[kernel]
pub fn sort_quads(rows: StrideMut<'_, [[u32; 4]; ROW]>) {
    for (_, row) in rows {
        row.sort_unstable_by_key(|quad| quad[0]);
    }
}

/// Likewise, with the largest elements for which `core` keeps a buffer on the stack.
#[kernel]
pub fn sort_records(rows: StrideMut<'_, [[u32; 21]; ROW]>) {
    for (_, row) in rows {
        row.sort_unstable_by_key(|record| record[0]);
    }
}

/// Uses a little over `kib` KiB of stack, and stores `kib`.
#[kernel]
pub fn recurse(out: &Atomic<u32>, kib: u32) {
    out.store(descend(kib), Relaxed);
}

#[inline(never)]
fn descend(levels: u32) -> u32 {
    if levels == 0 {
        return 0;
    }
    let mut locals = [0_u32; 256];
    let place = &raw mut locals[black_box(levels) as usize % 256];
    // SAFETY: `place` is an element of a live array. Being volatile keeps that on the stack.
    unsafe {
        place.write_volatile(1);
        descend(levels - 1) + place.read_volatile()
    }
}

/// Panics if `fail` is not 0.
#[kernel]
pub fn panic_if(fail: u32) {
    assert!(fail == 0);
}

/// Counts itself as started, and waits for the host to open the gate.
#[kernel]
pub fn wait_at(started: &Atomic<u32, System>, gate: &Latch<System>) {
    started.fetch_add(1, Release);
    let _ = gate.wait_timeout(Duration::from_secs(3600));
}

/// Stores the time.
#[kernel]
pub fn read_clock(out: &Atomic<u64>) {
    out.store(wavelock::clock_ns(), Relaxed);
}
