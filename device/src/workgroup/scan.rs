//! Reductions and scans over the threads of a workgroup.
//!
//! Each wave puts its total in a slot of LDS. Between two barriers the first wave scans those, and
//! writes the results to a second row of slots. Totals are read only before the second
//! barrier, and results are written only after the first, so the next call can follow at once.

use super::{MAX_SIZE, barrier, lanes_in_wave, size, wave_index};
use crate::{
    DeviceData,
    arch::{self, MAX_LDS_BYTES, Padded, map_chunks, scan},
    wave::{self, Lanes, Operator},
};

/// Combines the values of all threads of the workgroup with `f`. Every thread gets the same result.
///
/// `f` is as for [`wave::reduce`], in the order of [`thread_index`](super::thread_index). The call takes LDS for 64
/// values. It is no substitute for a [`barrier`].
///
/// ```
/// use wavelock::{Mutex, grid, kernel, workgroup};
///
/// #[kernel]
/// pub fn sum(input: &[f32], total: &Mutex<f32>) {
///     let mine = grid::stride(input.len()).map(|i| input[i]).sum();
///     let ours = workgroup::reduce(mine, |a: f32, b| a + b);
///     workgroup::leader(|solo| *total.lock(solo) += ours);
/// }
/// # assert_eq!(workgroup::reduce(3, |a: u32, b| a + b), 3);
/// ```
///
/// # Progress
/// Every thread of the workgroup makes the same call, as for [`barrier`], and none has returned.
/// Otherwise the result is unspecified. A thread with nothing to add passes a neutral value.
#[inline(always)]
pub fn reduce<T: DeviceData + Copy>(value: T, f: impl Fn(T, T) -> T) -> T {
    let operator = Operator::new(value, f);
    let total = as_whole_wave(
        #[inline(always)]
        |lanes| operator.reduce(lanes, value),
    );
    across_waves(
        total,
        waves() - 1,
        #[inline(always)]
        |totals| operator.reduce_first(waves(), totals),
    )
}

/// Combines the values of the workgroup's threads up to and including the caller.
///
/// ```
/// use wavelock::workgroup;
///
/// assert_eq!(workgroup::inclusive_scan(1, |a, b| a + b), workgroup::thread_index() as u32 + 1);
/// ```
///
/// # Progress
/// As for [`reduce`], which also describes `f`.
#[inline(always)]
pub fn inclusive_scan<T: DeviceData + Copy>(value: T, f: impl Fn(T, T) -> T) -> T {
    let operator = Operator::new(value, f);
    let (through, before) = scan_waves(&operator, value);
    as_whole_wave(
        #[inline(always)]
        |lanes| operator.apply(lanes, wave_index() != 0, before, through),
    )
}

/// Combines `initial` with the values of the workgroup's threads before the caller.
///
/// ```
/// use wavelock::workgroup;
///
/// let len = 3;
/// let start = workgroup::exclusive_scan(len, 0, |a, b| a + b);
/// assert_eq!(start, 3 * workgroup::thread_index() as u32);
/// ```
///
/// # Progress
/// As for [`reduce`], which also describes `f`.
#[inline(always)]
pub fn exclusive_scan<T: DeviceData + Copy>(value: T, initial: T, f: impl Fn(T, T) -> T) -> T {
    let operator = Operator::new(value, f);
    let (through, before) = scan_waves(&operator, value);
    as_whole_wave(
        #[inline(always)]
        |lanes| {
            let initial = operator.extend(lanes, wave_index() != 0, initial, before);
            operator.exclude(lanes, initial, value, through)
        },
    )
}

/// Calls `f` with all lanes of the caller's wave, which on NVIDIA need not be active together yet.
///
/// The test is on the workgroup's size, so that the compiler knows that all threads go one way.
#[inline(always)]
fn as_whole_wave<R>(f: impl FnOnce(Lanes) -> R) -> R {
    match arch::LOCK_STEP {
        true => f(wave::active()),
        false if size().is_multiple_of(wave::size() as usize) => f(Lanes::lowest_n(wave::size())),
        false => f(Lanes::lowest_n(lanes_in_wave())),
    }
}

#[inline(always)]
fn waves() -> u32 {
    (size() as u32).div_ceil(wave::size())
}

/// The inclusive scan within the caller's wave, and the total of the waves before it. In the first
/// wave that total has no meaning.
#[inline(always)]
fn scan_waves<T: DeviceData + Copy>(
    operator: &Operator<T, impl Fn(T, T) -> T>,
    value: T,
) -> (T, T) {
    let through = as_whole_wave(
        #[inline(always)]
        |lanes| operator.scan(lanes, value),
    );
    let previous = (wave_index() as u32).saturating_sub(1);
    let before = across_waves(
        through,
        previous,
        #[inline(always)]
        |totals| operator.scan_full(waves(), totals),
    );
    (through, before)
}

/// Runs `f` in the first wave, which is full, and returns the result of its lane `wanted`. Lane `n`
/// is given the `total` of the last lane of wave `n`. A wave that is alone gets its `total` back.
#[inline(always)]
fn across_waves<T: DeviceData + Copy>(total: T, wanted: u32, f: impl FnOnce(T) -> T) -> T {
    if waves() == 1 {
        return total;
    }
    let (wave, lane, last) = (wave_index() as u32, wave::lane(), waves() - 1);
    if lane == lanes_in_wave() - 1 {
        // SAFETY: until the barrier the slot is this lane's.
        unsafe { store(TOTALS + wave, total) };
    }
    // A dead wave is noticed at the second barrier. Until then its slot is as good as any value.
    scan::barrier();
    if wave == 0 {
        // SAFETY: between the barriers all slots are this wave's.
        let result = f(unsafe { load(TOTALS + lane.min(last), total) });
        if lane <= last {
            // SAFETY: as above, and each lane writes another.
            unsafe { store(RESULTS + lane, result) };
        }
    }
    barrier();
    // SAFETY: nobody writes it before the first barrier of the next call.
    unsafe { load(RESULTS + wanted, total) }
}

const MAX_WAVES: u32 = MAX_SIZE as u32 / 32;
/// The first slot of each row.
const TOTALS: u32 = 0;
const RESULTS: u32 = MAX_WAVES;
const SLOTS: u32 = 2 * MAX_WAVES;

/// The first words of all slots, then their second words, and so on. Types of about the same size
/// share an LDS variable, and this way the totals of one never overlap the results of another.
type Slots<T> = [Padded<T>; SLOTS as usize];

/// The value in `slot`. `like` is any value.
///
/// # Safety
/// Nobody is writing the slot.
#[inline(always)]
unsafe fn load<T: DeviceData>(slot: u32, like: T) -> T {
    let mut word = slot;
    // SAFETY: these are the slot's words, and any bytes are a `T`.
    unsafe {
        map_chunks(
            &like,
            #[inline(always)]
            |_| {
                word += SLOTS;
                scan::load::<Slots<T>>(word - SLOTS)
            },
        )
    }
}

/// # Safety
/// Nobody else is using the slot.
#[inline(always)]
unsafe fn store<T: Copy>(slot: u32, value: T) {
    const {
        let fits = size_of::<Slots<T>>() <= MAX_LDS_BYTES;
        assert!(
            fits,
            "a workgroup reduces and scans values of at most 1 KiB"
        );
    }
    let mut word = slot;
    // SAFETY: these are the slot's words, and each chunk stays as it is.
    unsafe {
        map_chunks(
            &value,
            #[inline(always)]
            |chunk| {
                scan::store::<Slots<T>>(word, chunk);
                word += SLOTS;
                chunk
            },
        );
    }
}
