//! Semaphores, barriers, the reader-writer lock, and two locks at once.

use wavelock::{
    Barrier, BinarySemaphore, DeviceData, GridBarrier, Mutex, RwLock, Semaphore,
    atomic::{Atomic, Ordering::Relaxed},
    grid, kernel,
    scope::Workgroup,
    workgroup,
};

use crate::{
    run::{place, trace},
    work::{PERMITS, audit, pick, pick_two, section, writes},
};

#[derive(DeviceData)]
#[repr(C)]
struct Guarded<S> {
    semaphore: S,
    value: Atomic<u64>,
}

#[kernel]
#[allow(dead_code)]
fn binary_1_init(cells: &[Guarded<BinarySemaphore>]) {
    grid::stride(cells.len()).for_each(|i| cells[i].semaphore.release(1));
}

contender!(binary_1, Guarded<BinarySemaphore>, |cells, id| {
    let cell = &cells[pick(id, cells.len())];
    // SAFETY: the one permit excludes everyone else.
    cell.semaphore
        .with(|| section::<1>(unsafe { &mut *cell.value.as_ptr().cast() }, id))
});

#[kernel]
#[allow(dead_code)]
fn counting_init(cells: &[Guarded<Semaphore>]) {
    grid::stride(cells.len()).for_each(|i| cells[i].semaphore.release(PERMITS));
}

contender!(counting, Guarded<Semaphore>, |cells, _| {
    let Guarded { semaphore, value } = &cells[0];
    semaphore.with(|| {
        let inside = value.fetch_add(1, Relaxed) + 1;
        value.fetch_sub(1, Relaxed);
        inside
    })
});

contender!(rwlock, RwLock<[u64; 8]>, |cells, id| match writes(id) {
    true => cells[0].write(|value| section(value, id)),
    false => cells[0].read(audit),
});

contender!(mutex_reads, Mutex<[u64; 8]>, |cells, id| {
    cells[0].with(|value| {
        if writes(id) {
            section(value, id)
        } else {
            audit(value)
        }
    })
});

contender!(transfer, Mutex<[u64; 1]>, |cells, id| move_amount(
    cells, id
));
#[cfg(target_arch = "amdgpu")]
contender!(transfer_traced, Mutex<[u64; 2]>, |cells, id| move_amount(
    cells, id
));

#[inline(always)]
fn move_amount<const WORDS: usize>(cells: &[Mutex<[u64; WORDS]>], id: u32) -> u64 {
    let (from, to) = pick_two(id, cells.len());
    let moved = cells[from].with_both(&cells[to], |from, to| {
        from[0] = from[0].wrapping_sub(id.into());
        to[0] = to[0].wrapping_add(id.into());
        trace(from);
        trace(to);
    });
    moved.is_ok().into()
}

/// Declares a kernel that takes a contender's arguments, and runs [`phases`].
macro_rules! barrier {
    ($name:ident($($(#[$attribute:ident])? $param:ident: $type:ty),*), $span:expr, $stride:expr, $wait:expr) => {
        #[kernel]
        #[allow(dead_code)]
        fn $name(
            $($(#[$attribute])? $param: $type,)*
            replies: &[Atomic<u64>],
            _waits: &[u64],
            _every: u32,
            rounds: u32,
            _crowd: u32,
        ) {
            phases(replies, rounds, $span, $stride, || $wait);
        }
    };
}

barrier!(hardware_barrier(_cells: &[u64]), workgroup::dim()[0], 64, workgroup::barrier());
barrier!(
    workgroup_barrier(_cells: &[u64], #[lds] barrier: &Barrier<Workgroup>),
    workgroup::dim()[0], 64, barrier.arrive_and_wait()
);
barrier!(barrier(cells: &[Barrier]), place().1, workgroup::dim()[0] + 64, cells[0].arrive_and_wait());
barrier!(grid_barrier(cells: &[GridBarrier]), place().1, workgroup::dim()[0] + 64, cells[0].wait());

/// In each round, writes a reply, passes `barrier`, and reads the reply of the thread `stride`
/// further on among the `span` that share the barrier. If that is missing, later replies are zero.
#[inline(always)]
fn phases(replies: &[Atomic<u64>], rounds: u32, span: u32, stride: u32, barrier: impl Fn()) {
    let (thread, threads) = place();
    let other = thread / span * span + (thread + stride) % span;
    assert!(replies.len() >= rounds as usize * threads as usize);
    let mut passed = 1;
    for round in 0..rounds {
        // SAFETY: the row is in bounds, and only the barrier orders the two plain accesses.
        unsafe {
            let row = replies
                .as_ptr()
                .add((round * threads) as usize)
                .cast::<u64>()
                .cast_mut();
            row.add(thread as usize).write(passed);
            barrier();
            passed &= row.add(other as usize).read();
        }
    }
}
