//! Kernels that lean on what the runtime and the hardware give them: stack, registers, queues,
//! the clock and traps.

use core::hint::black_box;
use core::time::Duration;

use wavelock::atomic::Atomic;
use wavelock::atomic::Ordering::{Relaxed, Release};
use wavelock::grid::StrideMut;
use wavelock::scope::System;
use wavelock::{GridBarrier, Latch, kernel, wave};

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

/// Stores the nanoseconds that some sleeps take.
#[kernel]
pub fn time_sleeps(out: &Atomic<u64>) {
    let start = wavelock::clock_ns();
    (0..100).for_each(|_| wave::sleep(1000));
    out.store(wavelock::clock_ns() - start, Relaxed);
}

/// Waits for the whole grid, with so many values that all lanes share that it runs out of SGPRs.
#[kernel]
pub fn gather_with_many_sgprs(barrier: &GridBarrier, out: &Atomic<u64>, rounds: u32) {
    let mut words: [u64; 44] = core::array::from_fn(|i| u64::from(rounds) << i);
    for _ in 0..rounds {
        for i in 0..44 {
            words[i] = (words[i] << 1) ^ words[(i + 1) % 44];
        }
    }
    barrier.wait();
    out.store(words.into_iter().fold(0, u64::wrapping_add), Relaxed);
}

/// Has a frame of 20 KiB, and recurses as well.
#[kernel]
pub fn recurse_with_large_frame(out: &Atomic<u32>, kib: u32) {
    let mut locals = [0_u32; 5 << 10];
    black_box(&mut locals);
    out.store(descend(kib) + locals[kib as usize], Relaxed);
}

/// Calls through a pointer, and so asks for every hidden argument, that of `grid.sync()` among them.
#[kernel]
pub fn call_blindly(out: &Atomic<u32>) {
    out.store(black_box(descend as fn(u32) -> u32)(1), Relaxed);
}
