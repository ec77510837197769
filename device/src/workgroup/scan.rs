//! Reductions and scans over the threads of a workgroup.
//!
//! Each wave puts its total in a slot of LDS. Between two barriers the first wave scans those, and
//! writes the results to a second row of slots. Totals are read only before the second
//! barrier, and results are written only after the first, so the next call can follow at once.

use core::mem::{MaybeUninit, zeroed};

use super::{MAX_SIZE, lanes_in_wave, size, wave_index};
use crate::{
    DeviceData,
    arch::{
        self, MAX_LDS_BYTES, Padded, map_chunks,
        scan::{self, Address},
    },
    mailbox,
    wave::{self, Lanes, Operator},
};

/// Combines the values of all threads of the workgroup with `f`. Every thread gets the same result.
///
/// `f` is as for [`wave::reduce`], in the order of [`thread_index`](super::thread_index). The call takes LDS for 64
/// values. It is no substitute for a [`barrier`](super::barrier).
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
/// Every thread of the workgroup makes the same call, as for [`barrier`](super::barrier), and none has
/// returned. Otherwise it panics, or the result is unspecified. A thread with nothing to add passes
/// a neutral value.
#[inline(always)]
#[track_caller]
pub fn reduce<T: DeviceData + Copy>(value: T, f: impl Fn(T, T) -> T) -> T {
    let operator = Operator::new(value, f);
    let (whole, waves) = (whole_wave(), waves());
    require_whole_wave::<T>();
    let total = operator.reduce_to_last(whole, value);
    across_waves(
        &operator,
        total,
        waves - 1,
        #[inline(always)]
        |totals| operator.reduce_first(whole, waves, totals),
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
#[track_caller]
pub fn inclusive_scan<T: DeviceData + Copy>(value: T, f: impl Fn(T, T) -> T) -> T {
    let operator = Operator::new(value, f);
    let (through, before) = scan_waves(&operator, value);
    operator.apply(whole_wave(), wave_index() != 0, before, through)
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
#[track_caller]
pub fn exclusive_scan<T: DeviceData + Copy>(value: T, initial: T, f: impl Fn(T, T) -> T) -> T {
    let operator = Operator::new(value, f);
    let (through, before) = scan_waves(&operator, value);
    let initial = operator.extend(whole_wave(), wave_index() != 0, initial, before);
    operator.exclude(whole_wave(), initial, value, through)
}

/// All lanes of the caller's wave. On NVIDIA they need not be active together yet.
#[inline(always)]
fn whole_wave() -> Lanes {
    Lanes::lowest_n(lanes_in_wave())
}

#[inline(always)]
fn waves() -> u32 {
    (size() as u32).div_ceil(wave::size())
}

/// The inclusive scan within the caller's wave, and the total of the waves before it. In the first
/// wave that total has no meaning.
#[inline(always)]
#[track_caller]
fn scan_waves<T: DeviceData + Copy>(
    operator: &Operator<T, impl Fn(T, T) -> T>,
    value: T,
) -> (T, T) {
    require_whole_wave::<T>();
    let through = operator.scan_first(whole_wave(), None, value);
    let previous = (wave_index() as u32).saturating_sub(1);
    let before = across_waves(
        operator,
        through,
        previous,
        #[inline(always)]
        |totals| operator.scan_first(whole_wave(), Some(waves()), totals),
    );
    (through, before)
}

/// Runs `f` in the first wave, and returns the result of its lane `wanted`. Lane `n` is given the
/// `total` of the last lane of wave `n`.
#[inline(always)]
#[track_caller]
fn across_waves<T: DeviceData + Copy>(
    operator: &Operator<T, impl Fn(T, T) -> T>,
    total: T,
    wanted: u32,
    f: impl FnOnce(T) -> T,
) -> T {
    let (wave, lane, last) = (wave_index() as u32, wave::lane(), waves() - 1);
    let (own_total, their_total) = (slot::<T>(TOTALS + wave), slot::<T>(TOTALS + lane.min(last)));
    let (own_result, their_result) = (slot::<T>(RESULTS + wanted), slot::<T>(RESULTS + lane));
    if lane == lanes_in_wave() - 1 {
        // SAFETY: until the barrier the slot is this lane's.
        unsafe { store(own_total, total) };
    }
    // Missing threads are counted at the first barrier if none can end after it, since the count then
    // comes while the waves wait. Until it is checked, a dead wave's slot is as good as any value.
    let counts_early = !operator.can_end_a_lane;
    let counted_early = scan::barrier(counts_early);
    if scan::uniform(wave == 0) {
        // SAFETY: between the barriers all slots are this wave's.
        let result = f(unsafe { load(their_total) });
        if lane <= last {
            // SAFETY: as above, and each lane writes another.
            unsafe { store(their_result, result) };
        }
    }
    let counted_all = scan::barrier(!counts_early) | counted_early;
    // SAFETY: nobody writes it before the first barrier of the next call.
    let result = unsafe { load(own_result) };
    // In lock step nobody is counted. Otherwise no thread comes back from this branch, from which
    // `ptxas` learns that each wave stays together.
    if !counted_all {
        mailbox::end_if_another_has();
        require_all(arch::LOCK_STEP);
    }
    result
}

/// A missing lane passes on whatever its registers hold. Where a barrier counts threads, that can
/// wait for the count, unless such bytes may be no `T`.
#[inline(always)]
#[track_caller]
fn require_whole_wave<T: DeviceData>() {
    if arch::LOCK_STEP || T::HAS_INVALID_BYTES {
        let is_whole = whole_wave().ballot(true) == whole_wave();
        if !is_whole && !arch::LOCK_STEP {
            mailbox::end_if_another_has();
        }
        require_all(is_whole);
    }
}

#[inline(always)]
#[track_caller]
fn require_all(are_here: bool) {
    assert!(
        are_here,
        "every thread of the workgroup must take part in a reduction or a scan"
    );
}

const MAX_WAVES: u32 = MAX_SIZE as u32 / 32;
/// The first slot of each row.
const TOTALS: u32 = 0;
const RESULTS: u32 = MAX_WAVES;
const SLOTS: u32 = 2 * MAX_WAVES;

/// The first words of all slots, then their second words, and so on. Types of about the same size
/// share an LDS variable, and this way the totals of one never overlap the results of another.
type Slots<T> = [Padded<T>; SLOTS as usize];

#[inline(always)]
fn slot<T>(index: u32) -> Address {
    const {
        let fits = size_of::<Slots<T>>() <= MAX_LDS_BYTES;
        assert!(
            fits,
            "a workgroup reduces and scans values of at most 1 KiB"
        );
    }
    // SAFETY: the size was just checked.
    unsafe { Address::of::<Slots<T>>(index) }
}

/// The value in `slot`.
///
/// # Safety
/// Nobody is writing the slot.
#[inline(always)]
unsafe fn load<T: DeviceData>(slot: Address) -> T {
    let mut word = 0;
    // SAFETY: these are the slot's words.
    let value = unsafe {
        map_chunks(
            &MaybeUninit::<T>::uninit(),
            #[inline(always)]
            |_| {
                word += SLOTS;
                slot.load(word - SLOTS)
            },
        )
    };
    // SAFETY: the bytes are initialised, and are a `T` if its `bool`s and enums are valid.
    unsafe {
        // Only the slot of a wave that has ended can fail this.
        if T::HAS_INVALID_BYTES && !T::bytes_are_valid(value.as_ptr()) {
            zeroed()
        } else {
            value.assume_init()
        }
    }
}

/// # Safety
/// Nobody else is using the slot.
#[inline(always)]
unsafe fn store<T: Copy>(slot: Address, value: T) {
    let mut word = 0;
    // SAFETY: these are the slot's words, and each chunk stays as it is.
    unsafe {
        map_chunks(
            &value,
            #[inline(always)]
            |chunk| {
                slot.store(word, chunk);
                word += SLOTS;
                chunk
            },
        );
    }
}
