//! The methods of the number types.

use crate::Thread;

macro_rules! integer_methods {
    ($thread:ident, $put:ident, $Int:ty, $values:expr) => {
        let [a, b, c] = $values.map(|value| value as $Int);
        let count = c as u32;
        for result in [
            a.wrapping_mul(b).wrapping_add(c),
            a.checked_div(b).unwrap_or(c),
            a.checked_rem_euclid(c).unwrap_or(b),
            (a / 7) ^ (b % 100),
            a.saturating_add(b),
            a.saturating_sub(c),
            a.checked_mul(b).unwrap_or(c),
            a.abs_diff(b) as $Int,
            a.midpoint(c),
            a.min(b).max(c),
            a.wrapping_shl(count) ^ b.wrapping_shr(count),
            a.rotate_left(count),
            a.swap_bytes() & !b.reverse_bits() | c,
            (a.leading_zeros() + 3 * b.trailing_zeros() + 9 * c.count_ones()) as $Int,
            a.wrapping_pow(count % 8),
            (a.cmp(&b) as i8) as $Int,
        ] {
            $thread.$put(result as _);
        }
    };
}

macro_rules! integer_cases {
    ($($name:ident: $Unsigned:ty, $Signed:ty, $get:ident, $put:ident;)+) => {$(
        #[inline(always)]
        pub(crate) fn $name(thread: &mut Thread<'_>) {
            integer_methods!(thread, $put, $Unsigned, thread.$get::<3>());
            integer_methods!(thread, $put, $Signed, thread.$get::<3>());
        }
    )+};
}

integer_cases! {
    bytes: u8, i8, words, put;
    shorts: u16, i16, words, put;
    words: u32, i32, words, put;
    longs: u64, i64, longs, put_long;
}

#[inline(always)]
pub(crate) fn wide(thread: &mut Thread<'_>) {
    let [a, b, c, d] = thread.longs().map(u128::from);
    let (x, y) = (a << 64 | b, c << 64 | d);
    let count = thread.word(8);
    for result in [
        x.wrapping_mul(y).wrapping_sub(a * d),
        x.checked_div(y >> (count % 128)).unwrap_or(0),
        (x as i128).wrapping_shr(count).saturating_add(y as i128) as u128,
        x.rotate_left(count).min(y) ^ u128::from(x.leading_zeros()),
    ] {
        thread.put_long(result as u64);
        thread.put_long((result >> 64) as u64);
    }
}

macro_rules! float_cases {
    ($($name:ident: $Float:ty, $get:ident;)+) => {$(
        #[inline(always)]
        pub(crate) fn $name(thread: &mut Thread<'_>) {
            let [a, b, c] = thread.$get().map(<$Float>::from_bits);
            let [long] = thread.longs();
            for result in [
                a * b - c,
                a / b,
                -a.abs() * 0.5 + 1234.5,
                c.recip().copysign(b),
                a.clamp(-2.0, 4.0),
                if a < b { c } else { -c },
                long as $Float,
                long as i64 as $Float,
                long as i16 as $Float,
                f64::from(a as f32) as $Float,
            ] {
                thread.put_float(result);
            }
            thread.put(a as u32 ^ (b as i32 as u32) ^ u32::from(c as u8));
            thread.put_long(a as u64 ^ b as i64 as u64);
            thread.put(a.classify() as u32 | (a.total_cmp(&b) as u32) << 8);
            thread.put(a.partial_cmp(&c).map_or(7, |order| order as u32));
        }
    )+};
}

float_cases! {
    singles: f32, words;
    doubles: f64, longs;
}
