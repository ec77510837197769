//! The copies and fills that a stream can hold.

use std::ops::Range;
use std::ptr::NonNull;

use crate::Error;
use crate::memory::Memory;

/// Bytes go through a buffer of about this size, which stays in the CPU's cache.
const PIECE: usize = 64 << 10;

pub(crate) enum Transfer {
    Copy {
        to: u64,
        from: u64,
        len: u64,
    },
    /// The pattern is not empty.
    Fill {
        to: u64,
        pattern: Vec<u8>,
        len: u64,
    },
    Upload {
        to: u64,
        bytes: Vec<u8>,
    },
    /// Whoever makes one keeps `to` valid for writes until it is performed or dropped.
    Download {
        to: NonNull<u8>,
        from: u64,
        len: u64,
    },
}

impl Transfer {
    /// The addresses of the GPUs that it reads, and those that it writes, if they all exist.
    pub(crate) fn ranges(&self, memory: &Memory) -> Result<[Range<u64>; 2], Error> {
        let (reads, writes) = match *self {
            Self::Copy { to, from, len } => ((from, len), (to, len)),
            Self::Fill { to, len, .. } => ((0, 0), (to, len)),
            Self::Upload { to, ref bytes } => ((0, 0), (to, bytes.len() as u64)),
            Self::Download { from, len, .. } => ((from, len), (0, 0)),
        };
        let range = |(address, len): (u64, u64)| match len {
            0 => Ok(0..0),
            _ => memory.check(address, len).map(|()| address..address + len),
        };
        Ok([range(reads)?, range(writes)?])
    }

    /// Moves the bytes, and returns the [ranges](Self::ranges).
    pub(crate) fn perform(self, memory: &mut Memory) -> Result<[Range<u64>; 2], Error> {
        let ranges = self.ranges(memory)?;
        match self {
            Self::Copy { to, from, len } => {
                read_in_pieces(memory, from, len, |memory, offset, piece| {
                    memory.copy_in(to + offset, piece);
                })
            }
            Self::Fill { to, pattern, len } => {
                let piece = pattern
                    .repeat(len.clamp(1, PIECE as u64).div_ceil(pattern.len() as u64) as usize);
                for (offset, len) in pieces(len, piece.len()) {
                    memory.copy_in(to + offset, &piece[..len]);
                }
            }
            Self::Upload { to, bytes } => {
                for (at, piece) in (to..).step_by(PIECE).zip(bytes.chunks(PIECE)) {
                    memory.copy_in(at, piece);
                }
            }
            Self::Download { to, from, len } => {
                read_in_pieces(memory, from, len, |_, offset, piece| {
                    // SAFETY: the piece lies within the `len` bytes that the transfer's maker keeps
                    // valid, and comes from a buffer of our own.
                    unsafe {
                        to.add(offset as usize)
                            .as_ptr()
                            .copy_from_nonoverlapping(piece.as_ptr(), piece.len())
                    };
                })
            }
        }
        Ok(ranges)
    }
}

/// The offset and the length of each piece of `len` bytes.
fn pieces(len: u64, piece: usize) -> impl Iterator<Item = (u64, usize)> {
    let offsets = (0..len).step_by(piece);
    offsets.map(move |offset| (offset, (len - offset).min(piece as u64) as usize))
}

fn read_in_pieces(
    memory: &mut Memory,
    from: u64,
    len: u64,
    mut take: impl FnMut(&mut Memory, u64, &[u8]),
) {
    let mut buffer = vec![0; len.min(PIECE as u64) as usize];
    for (offset, len) in pieces(len, PIECE) {
        memory.read(from + offset, &mut buffer[..len]);
        take(memory, offset, &buffer[..len]);
    }
}
