//! Reads little-endian fields from bytes whose length may be unknown.

use std::io::{self, BufRead, Read};
use std::ptr::NonNull;
use std::slice;

use super::LIMIT;
use crate::Error;
use crate::code_object::damaged;
use crate::memory::word;

/// Touches no byte until it is asked for that byte, so it never runs past a well-formed input.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    source: Source<'a>,
    pub(super) position: u64,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Slice(&'a [u8]),
    Unbounded(NonNull<u8>),
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self {
            source: Source::Slice(bytes),
            position: 0,
        }
    }

    /// # Safety
    ///
    /// Every byte that the reader is asked for must be readable, and unchanged for `'a`.
    pub(super) unsafe fn unbounded(start: NonNull<u8>) -> Self {
        Self {
            source: Source::Unbounded(start),
            position: 0,
        }
    }

    pub(super) fn at(self, position: u64) -> Self {
        Self { position, ..self }
    }

    pub(super) fn slice(&mut self, len: u64) -> Result<&'a [u8], Error> {
        let (start, end) = (self.position, self.position.saturating_add(len));
        let bytes = match self.source {
            Source::Slice(all) if end <= all.len() as u64 => &all[start as usize..end as usize],
            Source::Slice(all) => {
                return Err(damaged(format!("it is cut short at {} bytes", all.len())));
            }
            Source::Unbounded(first) => {
                LIMIT.check(end)?;
                // SAFETY: whoever made the reader promised that these bytes can be read.
                unsafe { slice::from_raw_parts(first.as_ptr().add(start as usize), len as usize) }
            }
        };
        self.position = end;
        Ok(bytes)
    }

    /// An unsigned number of `len` bytes.
    pub(super) fn number(&mut self, len: u64) -> Result<u64, Error> {
        self.slice(len).map(word)
    }

    /// Reads no further than the first byte that differs.
    pub(super) fn starts_with(mut self, prefix: &[u8]) -> bool {
        (prefix.iter()).all(|&byte| self.slice(1).is_ok_and(|it| it == [byte]))
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = match self.source {
            Source::Slice(_) => buffer.len().min(self.fill_buf()?.len()),
            Source::Unbounded(_) => buffer.len(),
        };
        buffer[..len].copy_from_slice(self.slice(len as u64).map_err(io::Error::other)?);
        Ok(len)
    }
}

impl BufRead for Reader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        match self.source {
            Source::Slice(all) => Ok(all.get(self.position as usize..).unwrap_or_default()),
            Source::Unbounded(_) => { *self }.slice(1).map_err(io::Error::other),
        }
    }

    fn consume(&mut self, len: usize) {
        self.position += len as u64;
    }
}
