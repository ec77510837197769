//! Random rows that are rich in the values at which arithmetic goes wrong.

use conformance_kernels::Row;
use fastrand::Rng;

pub(crate) fn rows(count: usize, seed: u64) -> Vec<Row> {
    let mut random = Rng::with_seed(seed);
    let mut rows = vec![Row::default(); count];
    let mut previous = 0;
    for pair in rows.as_flattened_mut().as_chunks_mut().0 {
        previous = value(&mut random, previous);
        *pair = [previous as u32, (previous >> 32) as u32];
    }
    rows
}

/// 64 bits that are interesting as a whole, or in their halves.
fn value(random: &mut Rng, previous: u64) -> u64 {
    const SPECIAL: [f64; 8] = [
        0.0,
        -0.0,
        1.0,
        -0.5,
        2.5,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    let float = |random: &mut Rng| match random.u8(..4) {
        0 => SPECIAL[random.usize(..SPECIAL.len())],
        _ => (random.f64() - 0.5) * 2_f64.powi(random.i32(-8..40)),
    };
    let single = |random: &mut Rng| u64::from((float(random) as f32).to_bits());
    match random.u8(..10) {
        0 => previous,
        1 => random.i64(-20..70) as u64,
        2 => (1_u64 << (8 * random.u32(1..=8) - random.u32(1..=2))).wrapping_sub(random.u64(..2)),
        3 => (random.i64(..) >> random.u32(..64)) as u64,
        4 => float(random).to_bits(),
        5 | 6 => single(random) << 32 | single(random),
        _ => random.u64(..),
    }
}
