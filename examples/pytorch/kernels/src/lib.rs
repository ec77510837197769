#![no_std]

use wavelock::{LockedSlice, grid, kernel};

/// How many locks guard the rows.
pub const LOCKS: usize = 4096;

/// Adds each value to the row that its key names: a count, a mean, and a sum of squared deviations.
///
/// This is Welford's update. Its three numbers must change together, which no atomic does.
#[kernel]
pub fn update(rows: LockedSlice<'_, [f64; 3], LOCKS>, keys: &[i64], values: &[f32]) {
    for i in grid::stride(keys.len()) {
        let value = f64::from(values[i]);
        rows.with(keys[i] as usize, |[count, mean, squares]| {
            let deviation = value - *mean;
            *count += 1.0;
            *mean += deviation / *count;
            *squares += deviation * (value - *mean);
        });
    }
}
