//! Turns machine code into text.
//!
//! LLVM's disassembler crashes on about one random instruction in ten thousand, so it runs in a
//! child process. A crash marks one word as invalid, and another child carries on behind it.

mod child;
mod llvm;

use std::ffi::CStr;
use std::io::{self, Write};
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
        for _ in 0..MAX_CRASHES {
            let rest = &code[listing.end()..];
            let records = child::output_of(|out| write_records(&mut context, rest, out))
                .map_err(|error| NoDisassembler(format!("no process could run it ({error})")))?;
            for record in records.split(|&byte| byte == 0) {
                if let [size, text @ ..] = record {
                    listing.push(usize::from(*size), &String::from_utf8_lossy(text));
                }
            }
            if listing.end() == code.len() {
                break;
            }
            listing.push(WORD, "");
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

/// Writes a record for each instruction: a byte with its size, its text, and NUL.
fn write_records(
    context: &mut Context<'_>,
    mut code: &[u8],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut record = [0; 512];
    while !code.is_empty() {
        let mut size = context.disassemble(code, &mut record[1..]);
        if size == 0 {
            (size, record[1]) = (WORD, 0);
        }
        record[0] = size as u8;
        let text = CStr::from_bytes_until_nul(&record).map_err(|_| io::ErrorKind::InvalidData)?;
        out.write_all(text.to_bytes_with_nul())?;
        code = &code[size..];
    }
    Ok(())
}
