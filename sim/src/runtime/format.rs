//! Formats a kernel's `printf`. As under HIP, the host's C library does each conversion.

use std::ffi::{CString, c_char, c_int, c_longlong, c_void};
use std::ptr;

use super::Output;

#[cfg_attr(target_env = "msvc", link(name = "legacy_stdio_definitions"))]
unsafe extern "C" {
    fn snprintf(buffer: *mut c_char, len: usize, format: *const c_char, ...) -> c_int;
}

/// Arguments as a kernel sends them: eight bytes for a number, and a multiple of that for a string.
pub(super) struct Args<'a>(pub(super) &'a [u8]);

impl<'a> Args<'a> {
    pub(super) fn word(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }

    pub(super) fn string(&mut self) -> Option<&'a [u8]> {
        let string = &self.0[..memchr::memchr(0, self.0)?];
        self.0 = self.0.get((string.len() + 1).next_multiple_of(8)..)?;
        Some(string)
    }
}

/// Appends the text, up to any conversion that is invalid or has no argument.
pub(super) fn append(text: &mut Vec<u8>, mut format: &[u8], args: &[u8]) {
    let mut args = Args(args);
    loop {
        text.extend(take_while(&mut format, |byte| byte != b'%'));
        if format.split_off_first().is_none() || convert(text, &mut format, &mut args).is_none() {
            return;
        }
    }
}

/// Performs the conversion whose `%` has just been taken from `format`.
fn convert(text: &mut Vec<u8>, format: &mut &[u8], args: &mut Args) -> Option<()> {
    let flags = take_while(format, |byte| b"-+ #0".contains(&byte));
    let width = number(format, args)?;
    let precision = match take_while(format, |byte| byte == b'.') {
        [] => -1,
        _ => number(format, args)?,
    };
    let unused_bits = match take_while(format, |byte| b"hljztL".contains(&byte)) {
        b"hh" => 56,
        b"h" => 48,
        b"" => 32,
        _ => 0,
    };
    let letter = *format.split_off_first()?;

    // Only checked pieces of the kernel's format reach the C library.
    macro_rules! print {
        ($length:literal, $value:expr) => {{
            let spec = CString::new([b"%", flags, b"*.*", $length, &[letter]].concat()).ok()?;
            let value = $value;
            // SAFETY: `spec` takes two `int`s and one value, to which each use of this macro gives
            // the type that its letter and length ask for. `buffer` has room for `len` bytes.
            let write = |buffer: *mut u8, len: usize| unsafe {
                snprintf(buffer.cast(), len, spec.as_ptr(), width, precision, value)
            };
            let (start, len) = (text.len(), usize::try_from(write(ptr::null_mut(), 0)).ok()?);
            text.resize(start + len + 1, 0);
            write(text[start..].as_mut_ptr(), len + 1);
            text.pop();
        }};
    }
    match letter {
        _ if text.len() > Output::LIMIT => return None,
        b'%' => text.push(b'%'),
        b'd' | b'i' => print!(
            b"ll",
            (args.word()? as c_longlong) << unused_bits >> unused_bits
        ),
        b'o' | b'u' | b'x' | b'X' => print!(b"ll", args.word()? << unused_bits >> unused_bits),
        b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
            print!(b"", f64::from_bits(args.word()?));
        }
        b'c' => print!(b"", args.word()? as c_int),
        b'p' => print!(
            b"",
            ptr::without_provenance::<c_void>(args.word()? as usize)
        ),
        b's' => {
            let string = CString::new(args.string()?).ok()?;
            print!(b"", string.as_ptr());
        }
        // HIP skips its argument.
        b'n' => _ = args.word()?,
        _ => return None,
    }
    Some(())
}

/// A width or a precision: digits, or `*` for the next argument.
fn number(format: &mut &[u8], args: &mut Args) -> Option<c_int> {
    const MAX: i64 = Output::LIMIT as i64;
    let number = match take_while(format, |byte| byte == b'*') {
        [] => {
            let digits = take_while(format, |byte| byte.is_ascii_digit()).iter();
            digits.fold(0, |sum, digit| MAX.min(10 * sum + i64::from(digit - b'0')))
        }
        _ => (args.word()? as c_int).into(),
    };
    Some(number.clamp(-MAX, MAX) as c_int)
}

fn take_while<'a>(bytes: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let len = bytes.iter().take_while(|&&byte| wanted(byte)).count();
    bytes.split_off(..len).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    fn printed(format: &str, args: &[u64]) -> String {
        let mut text = Vec::new();
        super::append(&mut text, format.as_bytes(), bytemuck::cast_slice(args));
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn conversions_follow_c() {
        let minus_two = -2_i64 as u64;
        let text = printed("%d %hhu %lx %+05i%%", &[0xffff_fffe, 257, minus_two, 7]);
        assert_eq!(text, "-2 1 fffffffffffffffe +0007%");
        let text = printed(
            "%*.*f|%g|%c",
            &[-6_i32 as u64, 1, 1.26_f64.to_bits(), 0, 65],
        );
        assert_eq!(text, "1.3   |0|A");
        let eight_letters = u64::from_le_bytes(*b"abcdefgh");
        let text = printed("%.3s %n%u", &[eight_letters, 0, 8, 9]);
        assert_eq!(text, "abc 9");
    }

    #[test]
    fn a_bad_conversion_ends_the_text() {
        for format in ["a%", "a%y b", "a%1$s b", "a%s b", "a%*d b"] {
            assert_eq!(printed(format, &[u64::MAX]), "a", "{format}");
        }
    }
}
