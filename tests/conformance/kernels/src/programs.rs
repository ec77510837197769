//! Small programs, for control flow, calls and the stack.

use core::hint::black_box;

use crate::Thread;

/// A stack machine that runs the input as its program.
pub(crate) fn interpreter(thread: &mut Thread<'_>) {
    let mut stack = thread.words::<8>();
    let mut top = 0_usize;
    for opcode in thread
        .input
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take(48)
    {
        let (a, b) = (stack[top % 8], stack[(top + 7) % 8]);
        stack[top % 8] = match opcode % 11 {
            0 => a.wrapping_add(b),
            1 => a.wrapping_mul(b | 1),
            2 => a / (b % 97 + 1),
            3 => a.rotate_right(b),
            4 => [2, 3, 5, 7, 11, 13, 17][b as usize % 7],
            5 if a > b => continue,
            6 if a % 16 == 3 => break,
            7 => !a,
            _ => {
                top += usize::from(opcode);
                a ^ b
            }
        };
    }
    stack.into_iter().for_each(|word| thread.put(word));
}

trait Shape {
    fn grow(&mut self, by: u32) -> u64;
}

impl Shape for u32 {
    fn grow(&mut self, by: u32) -> u64 {
        *self = self.wrapping_add(by);
        u64::from(*self).pow(2)
    }
}

impl Shape for (u16, i8) {
    fn grow(&mut self, by: u32) -> u64 {
        *self = (self.0 ^ by as u16, self.1.wrapping_sub(by as i8));
        (i64::from(self.0) * i64::from(self.1)) as u64
    }
}

/// Lanes call different functions through the same instruction.
pub(crate) fn trait_objects(thread: &mut Thread<'_>) {
    let [mut square, width, height] = thread.words();
    let mut rectangle = (width as u16, height as i8);
    let shapes: [&mut dyn Shape; 2] = black_box([&mut square, &mut rectangle]);
    let steps: [fn(u32) -> u32; 3] = black_box([u32::isqrt, u32::swap_bytes, |x| x % 1000]);
    for word in thread.words::<6>() {
        thread.put_long(shapes[word as usize % 2].grow(steps[word as usize % 3](word)));
    }
}

pub(crate) fn recursion(thread: &mut Thread<'_>) {
    fn subsets_below(items: &[u32], limit: u32) -> u32 {
        let [first, rest @ ..] = items else { return 1 };
        let with_first = limit
            .checked_sub(*first)
            .map_or(0, |left| subsets_below(rest, left));
        (3 * subsets_below(rest, limit)) ^ with_first
    }
    let [limit, items @ ..] = thread.words::<6>().map(|word| word % 50);
    thread.put(subsets_below(&items, 3 * limit));
}

pub(crate) fn hash_table(thread: &mut Thread<'_>) {
    let mut slots = [None::<(u16, u8)>; 37];
    for key in thread.input.map(|word| word as u16 % 300) {
        let mut index = usize::from(key) * 31 % slots.len();
        while slots[index].is_some_and(|(other, _)| other != key) {
            index = (index + 1) % slots.len();
        }
        slots[index].get_or_insert((key, 0)).1 += 1;
    }
    for (key, count) in slots.into_iter().flatten() {
        thread.put(u32::from(key) << 8 | u32::from(count));
    }
}

pub(crate) fn mandelbrot(thread: &mut Thread<'_>) {
    let [re, im] = thread
        .words()
        .map(|word| f64::from(word % 4001) / 1500.0 - 1.5);
    let next = |&(x, y): &(f64, f64)| Some((x * x - y * y + re, 2.0 * x * y + im));
    let orbit = core::iter::successors(Some((re, im)), next).take(40);
    for (x, y) in orbit.take_while(|(x, y)| x * x + y * y < 4.0) {
        thread.put_float(x as f32 * y as f32);
    }
}

pub(crate) fn checksums(thread: &mut Thread<'_>) {
    let (mut crc, mut fnv, mut adler) = (!0_u32, 0xcbf2_9ce4_8422_2325_u64, (1, 0));
    let length = thread.word(0) as usize % 40;
    for byte in thread
        .input
        .iter()
        .flat_map(|word| word.to_be_bytes())
        .take(length)
    {
        crc = (0..8).fold(crc ^ u32::from(byte), |crc, _| {
            (crc >> 1) ^ (0xedb8_8320 * (crc & 1))
        });
        fnv = (fnv ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        adler.0 = (adler.0 + u32::from(byte)) % 65521;
        adler.1 = (adler.1 + adler.0) % 65521;
    }
    thread.put(crc);
    thread.put_long(fnv);
    thread.put(adler.1 << 16 | adler.0);
}
