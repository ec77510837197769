//! The mutex on keys that the host has drawn: one section for each thread.

use wavelock::{
    Mutex,
    atomic::{Atomic, Ordering::Relaxed},
    grid::StrideMut,
    kernel, wave,
};

use crate::{
    run::{place, trace},
    work::mix,
};

/// Declares a kernel in which each thread whose key names a cell evaluates `$operation` on it.
macro_rules! keyed {
    ($name:ident, $words:literal, |$cell:ident, $id:ident| $operation:expr) => {
        #[kernel]
        #[allow(dead_code)] // The host launches it by name, as it does the peers.
        fn $name(
            cells: &[Mutex<[u64; $words]>],
            replies: &[Atomic<u64>],
            keys: &[u32],
            _crowd: u32,
        ) {
            let ($id, _) = place();
            if let Some($cell) = cells.get(keys[$id as usize] as usize) {
                replies[$id as usize].store($operation, Relaxed);
            }
        }
    };
}

#[inline(always)]
fn section<const WORDS: usize>(value: &mut [u64; WORDS], id: u32) -> u64 {
    trace(value);
    mix(&mut value[0], id)
}

keyed!(with_keyed, 1, |cell, id| cell
    .with(|value| section(value, id)));
keyed!(combine_keyed, 1, |cell, id| cell.combine(id, section));
keyed!(mixed_keyed, 1, |cell, id| match id / wave::size() % 8 {
    0 => cell.with(|value| section(value, id)),
    _ => cell.combine(id, section),
});

// The kernels that count hand-overs are for the simulator.
#[cfg(target_arch = "amdgpu")]
keyed!(with_keyed_traced, 2, |cell, id| cell
    .with(|value| section(value, id)));
#[cfg(target_arch = "amdgpu")]
keyed!(combine_keyed_traced, 2, |cell, id| cell
    .combine(id, section));

/// One thread does every operation, with no lock and the value in registers.
#[kernel]
#[allow(dead_code)]
fn floor_keyed(
    cells: StrideMut<'_, u64>,
    replies: StrideMut<'_, [u64; 8]>,
    _keys: &[u32],
    _crowd: u32,
) {
    let mut value = 0;
    for (batch, replies) in replies {
        for (id, reply) in (batch as u32 * 8..).zip(replies) {
            *reply = mix(&mut value, id);
        }
    }
    cells.for_each(|(_, cell)| *cell = value);
}
