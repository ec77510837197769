//! Large parts of `core`: code that nobody wrote with a GPU in mind.

use core::fmt::{self, Write};

use crate::Thread;

pub(crate) fn sorting(thread: &mut Thread<'_>) {
    let mut pairs = thread.input.map(|word| (word as i8, (word >> 8) as u16));
    pairs[..thread.word(0) as usize % 32].sort_unstable();
    pairs.rotate_left(thread.word(1) as usize % 32);
    for (byte, short) in pairs {
        thread.put((byte as u32) << 16 | u32::from(short));
    }
}

struct Text {
    bytes: [u8; 128],
    length: usize,
}

impl Text {
    fn new(args: fmt::Arguments<'_>) -> Self {
        let mut text = Self {
            bytes: [0; 128],
            length: 0,
        };
        text.write_fmt(args).expect("the text fits");
        text
    }

    fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length]).expect("only strings were written")
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.bytes[self.length..]
            .get_mut(..text.len())
            .ok_or(fmt::Error)?;
        room.copy_from_slice(text.as_bytes());
        self.length += text.len();
        Ok(())
    }
}

/// Prints numbers, and parses them back.
pub(crate) fn formatting(thread: &mut Thread<'_>) {
    let [long, bits] = thread.longs();
    let (signed, double) = (long as i32, f64::from_bits(bits));
    let text = Text::new(format_args!(
        "{long} {signed:+012} {double:e} {:#x?}",
        bits as u16
    ));
    for word in text.as_str().split(' ') {
        thread.put_long(word.parse().unwrap_or(0));
        thread.put_float(word.parse().unwrap_or(0.0));
    }
    text.as_str()
        .bytes()
        .for_each(|byte| thread.put(byte.into()));
}

pub(crate) fn unicode(thread: &mut Thread<'_>) {
    let [a, b, c] = thread
        .words()
        .map(|word| char::from_u32(word % 0x1_0500).unwrap_or('é'));
    let text = Text::new(format_args!("{a}{b:>3}{c}"));
    for (at, letter) in text.as_str().char_indices().rev() {
        thread.put((at as u32) << 24 | u32::from(letter.to_ascii_uppercase()));
    }
    text.as_str()
        .encode_utf16()
        .for_each(|unit| thread.put(unit.into()));
}
