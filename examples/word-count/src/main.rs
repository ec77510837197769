//! Counts the words of a file on the GPU, and prints `count word` lines.
//!
//! The most frequent come first, and ties are in byte order. Words are compared byte for byte, in
//! any encoding. They are separated by space, tab, line feed, vertical tab, form feed and carriage
//! return, as for C's `isspace`. The file may have up to 1 GiB.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use wavelock_host::{Device, Shape};
use word_count_kernels::{Word, count_words};

/// Keeps positions and counts well within 32 bits.
const MAX_BYTES: u64 = 1 << 30;

type Counts<'a> = Vec<(u32, &'a [u8])>;

fn main() -> Result<()> {
    let [path] = &env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        bail!("name one file to count: cargo run -- FILE");
    };
    let text = read(path.as_ref()).with_context(|| format!("cannot read {}", path.display()))?;
    let device = Device::open(wavelock_host::kernels!())?;
    let counts = count_on_gpu(&device, &text)?;
    ensure!(counts == count_on_cpu(&text), "the CPU counts differently");
    eprintln!(
        "{} found {} distinct words",
        device.info().name,
        counts.len()
    );
    match print(&counts) {
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        printed => Ok(printed?),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    File::open(path)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut text)?;
    ensure!(text.len() as u64 <= MAX_BYTES, "it is over 1 GiB; split it");
    Ok(text)
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let pieces = text.split(|byte| matches!(byte, b' ' | b'\t'..=b'\r'));
    pieces.filter(|word| !word.is_empty())
}

fn count_on_gpu<'a>(device: &Device, text: &'a [u8]) -> Result<Counts<'a>> {
    let bytes = device.buffer(text)?;
    let words = device.buffer_from(words(text).map(|word| Word {
        start: (word.as_ptr().addr() - text.as_ptr().addr()) as u32,
        len: word.len() as u32,
    }))?;
    let mut counts = device.hash_map(words.len())?;
    let shape = Shape::new(words.len().div_ceil(256).clamp(1, 1024) as u32, 256);
    device.launch(count_words(&bytes, &words, &mut counts), shape)?;
    let counts = counts.read()?.into_iter();
    Ok(ranked(counts.map(|(word, count)| (count, word.of(text)))))
}

fn count_on_cpu(text: &[u8]) -> Counts<'_> {
    let mut counts = HashMap::new();
    for word in words(text) {
        *counts.entry(word).or_default() += 1;
    }
    ranked(counts.into_iter().map(|(word, count)| (count, word)))
}

fn ranked<'a>(counts: impl Iterator<Item = (u32, &'a [u8])>) -> Counts<'a> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by_key(|&(count, word)| (Reverse(count), word));
    counts
}

fn print(counts: &Counts) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for (count, word) in counts {
        write!(out, "{count} ")?;
        out.write_all(word)?;
        writeln!(out)?;
    }
    out.flush()
}

#[test]
fn no_schedule_loses_or_splits_a_word() {
    let text: String = (0..600).map(|i| format!("w{} ", i * i % 101)).collect();
    wavelock_host::simulate(wavelock_host::kernels!(), 0..20, |device| {
        assert_eq!(
            count_on_gpu(device, text.as_ref())?,
            count_on_cpu(text.as_ref())
        );
        Ok(())
    });
}
