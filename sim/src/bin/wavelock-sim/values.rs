//! Arguments and shapes from the command line, and buffers as text.

use std::fs::File;
use std::io::Read;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use wavelock_sim::Arg;

/// The largest allocation that the simulator makes.
const MAX_BUFFER_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Number {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Number {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    fn parse(self, text: &str) -> Result<Vec<u8>> {
        Ok(match self {
            Self::F32 => float::<f32>(text)?.to_le_bytes().into(),
            Self::F64 => float::<f64>(text)?.to_le_bytes().into(),
            _ => {
                let value = match text.strip_prefix('-') {
                    Some(digits) => -i128::from(whole(digits)?),
                    None => whole(text)?.into(),
                };
                let bits = 8 * self.bytes();
                let min = -i128::from(self.is_signed()) << (bits - 1);
                let max = min + (1 << bits) - 1;
                ensure!(
                    (min..=max).contains(&value),
                    "it does not fit in {bits} bits; give a number from {min} to {max}"
                );
                value.to_le_bytes()[..self.bytes()].into()
            }
        })
    }

    /// A number that lacks its last bytes is padded with zeros.
    pub(crate) fn show(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rfold(0, |bits, &it| bits << 8 | u64::from(it));
        let unused = 64 - 8 * self.bytes();
        match self {
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Self::F64 => format!("{:?}", f64::from_bits(bits)),
            _ if self.is_signed() => ((bits << unused).cast_signed() >> unused).to_string(),
            _ => bits.to_string(),
        }
    }
}

pub(crate) fn parse_arg(text: &str) -> Result<Arg> {
    let (kind, value) = text.split_once(':').unwrap_or_default();
    Ok(match (kind, <Number as ValueEnum>::from_str(kind, false)) {
        (_, Ok(number)) => Arg::Value(number.parse(value)?),
        ("bytes", _) => Arg::Value(hex(value).context("give two hexadecimal digits a byte")?),
        ("buf", _) => Arg::Zeroed(whole(value)?),
        // Clap prints only the outermost error.
        ("file", _) => Arg::Buffer(read(value).map_err(|it| anyhow!("cannot read it: {it}"))?),
        _ => bail!(
            "write a number such as u32:5, i64:-5 or f32:0.5, or else bytes:HEX, buf:BYTES or \
             file:PATH"
        ),
    })
}

/// `8`, `8,4` or `8,4,2`; `x` serves as well as a comma.
pub(crate) fn parse_shape(text: &str) -> Result<[u32; 3]> {
    const ADVICE: &str = "give one to three whole numbers below 2^32, such as 64 or 16,16";
    let (mut shape, mut sizes) = ([1; 3], text.split([',', 'x']));
    for (axis, size) in shape.iter_mut().zip(&mut sizes) {
        *axis = size.trim().parse().context(ADVICE)?;
    }
    // Or `0x40` would be an empty grid.
    ensure!(sizes.next().is_none() && !text.starts_with("0x"), ADVICE);
    Ok(shape)
}

fn whole(digits: &str) -> Result<u64> {
    let parsed = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    parsed.context("give a whole number below 2^64, in decimal or after 0x")
}

fn float<F: FromStr + Copy + Into<f64>>(text: &str) -> Result<F> {
    let value = text.parse::<F>().ok();
    let value = value.context("give a number such as -1.5, 2e-3, inf or nan")?;
    let overflowed = value.into().is_infinite() && text.contains(char::is_numeric);
    ensure!(!overflowed, "it is too large for its type");
    Ok(value)
}

fn hex(digits: &str) -> Option<Vec<u8>> {
    let digit = |it: Option<&u8>| char::from(*it?).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair.first())? * 16 + digit(pair.get(1))?) as u8);
    digits.as_bytes().chunks(2).map(byte).collect()
}

fn read(path: &str) -> Result<Vec<u8>> {
    let too_large = format!("a buffer has at most {} MiB", MAX_BUFFER_BYTES >> 20);
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_BUFFER_BYTES, too_large);
    let mut bytes = Vec::new();
    file.take(MAX_BUFFER_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BUFFER_BYTES, too_large);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_takes_its_whole_range_and_prints_it_back() {
        for (number, inside, outside) in [
            (Number::U8, ["0", "255"], ["-1", "256"]),
            (Number::I16, ["-32768", "32767"], ["-32769", "32768"]),
            (Number::U64, ["0", "18446744073709551615"], ["-1", "1.0"]),
            (Number::I64, ["-9223372036854775808", "-1"], ["--1", ""]),
            (Number::F32, ["-0.1", "inf"], ["1e39", "1,5"]),
            (Number::F64, ["1e300", "NaN"], ["", "one"]),
        ] {
            assert_eq!(
                inside.map(|it| number.show(&number.parse(it).unwrap())),
                inside
            );
            assert!(outside.iter().all(|it| number.parse(it).is_err()));
        }
    }
}
