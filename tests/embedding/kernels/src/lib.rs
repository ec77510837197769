//! Kernels that the embedding tests launch without `wavelock-host`.

#![no_std]

use wavelock::{DeviceData, LockedSlice, Mutex, Param, SharedSlice, grid::StrideMut, kernel};

/// Who has used a mutex after whom. `contend.hip` declares it too.
#[derive(DeviceData)]
#[repr(C)]
pub struct Log {
    last: u32,
    /// `after[a][b]` counts the sections of side `a` that came right after one of side `b`.
    after: [[u32; 3]; 3],
}

impl Log {
    #[inline(always)]
    fn enter(&mut self, side: u32) {
        self.after[side as usize][self.last as usize] += 1;
        self.last = side;
    }
}

/// Side 1 of a contest with C++.
#[kernel]
pub fn with(log: &Mutex<Log>, rounds: u32) {
    for _ in 0..rounds {
        log.with(|log| log.enter(1));
    }
}

/// Side 2.
#[kernel]
pub fn combine(log: &Mutex<Log>, rounds: u32) {
    for _ in 0..rounds {
        log.combine(2, |log, side| log.enter(side));
    }
}

/// A parameter with fields.
#[derive(Param)]
pub struct Pair<'a> {
    /// One argument.
    pub one: &'a u32,
    /// Two arguments.
    pub many: &'a [u32],
}

/// Writes to `out` what it finds in each kind of parameter.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn echo(
    out: StrideMut<'_, u32>,
    flag: bool,
    number: u16,
    #[lds] fixed: &u32,
    array: [u32; 3],
    pair: Pair<'_>,
    locked: LockedSlice<'_, u32, 4>,
    #[lds] sized: SharedSlice<'_, u32>,
) {
    let found = [
        flag.into(),
        number.into(),
        *fixed,
        array[2],
        *pair.one,
        pair.many.iter().sum(),
        locked.with(1, |element| *element),
        sized.len() as u32,
    ];
    out.for_each(|(index, out)| *out = found[index]);
}

/// Prints, and then panics under the lock once the total passes `limit`.
#[kernel]
pub fn count_up_to(total: &Mutex<u32>, limit: u32) {
    wavelock::println!("counting");
    total.with(|total| {
        *total += u32::from(!wavelock::stop_requested());
        assert!(*total <= limit);
    });
}
