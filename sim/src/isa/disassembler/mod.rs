//! Turns machine code into text.
//!
//! LLVM's disassembler crashes on about one random instruction in ten thousand, so it runs in a
//! child process. A crash marks one word as invalid, and another child carries on behind it.

mod child;
mod llvm;

use std::collections::HashMap;
use std::ffi::CStr;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

pub(crate) use llvm::NoDisassembler;
use llvm::{Context, Llvm};

/// Instructions are made of whole words.
const WORD: usize = 4;
/// Bounds the time spent on a file that is made of crashes. The code behind the last stays invalid.
const MAX_CRASHES: usize = 64;

/// The text of each instruction in some code.
#[derive(Default)]
pub(super) struct Listing {
    text: String,
    /// For each instruction, its place in the code and in `text`.
    lines: Vec<(Range<usize>, Range<usize>)>,
}

pub(super) struct Line<'a> {
    pub(super) bytes: Range<usize>,
    /// Empty if the bytes are no instruction.
    pub(super) text: &'a str,
}

impl Listing {
    pub(super) fn of(code: &[u8], gfx: &str, features: &CStr) -> Result<Self, NoDisassembler> {
        // The lock also ensures that no other thread is inside LLVM when the child is forked.
        static LLVM: Mutex<Option<Llvm>> = Mutex::new(None);
        let mut loaded = LLVM.lock().unwrap_or_else(PoisonError::into_inner);
        let llvm = match &mut *loaded {
            Some(llvm) => llvm,
            absent => absent.insert(Llvm::load()?),
        };
        let mut context = llvm.context(gfx, features)?;

        let code = &code[..code.len() / WORD * WORD];
        let mut listing = Self::default();
        for crashes in 0..MAX_CRASHES {
            let rest = &code[listing.end()..];
            // A buffer halves the time, but a crash loses it, and with it the place of the crash.
            let buffer = if crashes == 0 { 1 << 16 } else { 0 };
            let records = child::output_of(|out| {
                write_records(&mut context, rest, BufWriter::with_capacity(buffer, out))
            })
            .map_err(|error| NoDisassembler(format!("no process could run it ({error})")))?;
            for record in records.split(|&byte| byte == 0) {
                if let [size, text @ ..] = record {
                    listing.push(usize::from(*size), &String::from_utf8_lossy(text));
                }
            }
            if listing.end() == code.len() {
                break;
            }
            if buffer == 0 {
                listing.push(WORD, "");
            }
        }
        Ok(listing)
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let lines = self.lines.iter().cloned();
        lines.map(|(bytes, text)| Line {
            bytes,
            text: &self.text[text],
        })
    }

    pub(super) fn text_at(&self, offset: u64) -> &str {
        let found = self
            .lines
            .binary_search_by_key(&offset, |(bytes, _)| bytes.start as u64);
        found.map_or("", |index| &self.text[self.lines[index].1.clone()])
    }

    fn end(&self) -> usize {
        self.lines.last().map_or(0, |(bytes, _)| bytes.end)
    }

    fn push(&mut self, size: usize, text: &str) {
        let (offset, start) = (self.end(), self.text.len());
        let without_comment = text.split_once(';').map_or(text, |(code, _)| code);
        self.text += without_comment.trim();
        self.lines
            .push((offset..offset + size, start..self.text.len()));
    }
}

/// Also reads the long form of RDNA's `v_cmpx` as LLVM 15 wrote it. The hardware ignores the field
/// for its destination, which later versions require to name EXEC.
fn disassemble(context: &mut Context<'_>, code: &[u8], text: &mut [u8]) -> usize {
    const EXEC: u8 = 126;
    match (context.disassemble(code, text), code) {
        (0, [0, _, _, 0xd4, ..]) => {
            // With a literal, it has three words.
            let mut bytes = code[..code.len().min(3 * WORD)].to_vec();
            bytes[0] = EXEC;
            let size = context.disassemble(&bytes, text);
            if text.trim_ascii_start().starts_with(b"v_cmpx_") {
                size
            } else {
                0
            }
        }
        (size, _) => size,
    }
}

/// Writes a record for each instruction: a byte with its size, its text, and NUL.
fn write_records(
    context: &mut Context<'_>,
    mut code: &[u8],
    mut out: impl Write,
) -> io::Result<()> {
    // Most instructions of a large file occur many times, and no encoding starts with another.
    let mut known = HashMap::<&[u8], Vec<u8>>::new();
    let mut buffer = [0; 512];
    while !code.is_empty() {
        let repeated = (1..=3).find_map(|words| known.get(code.get(..words * WORD)?));
        let record = match repeated {
            Some(record) => record.as_slice(),
            None => match disassemble(context, code, &mut buffer[1..]) {
                0 => &[WORD as u8, 0],
                size => {
                    buffer[0] = size as u8;
                    let record = CStr::from_bytes_until_nul(&buffer).map_err(io::Error::other)?;
                    known
                        .entry(&code[..size])
                        .or_insert(record.to_bytes_with_nul().into())
                        .as_slice()
                }
            },
        };
        out.write_all(record)?;
        code = &code[record[0].into()..];
    }
    out.flush()
}
