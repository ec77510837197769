//! The buffer of `-mprintf-kind=buffered`, which the host prints when the launch has ended.

use std::ffi::CString;

use super::format::Args;
use super::{Operation, Output, Refusal, Service};

/// As much as HIP gives: 4 KiB for each thread of the largest workgroup. A `printf` that does not
/// fit prints nothing.
const BYTES: usize = 4 << 20;
/// The buffer starts with the number of bytes that are used, and the number that there are.
const HEADER_BYTES: usize = 8;
/// A record starts with 32 bits: its stream, this flag, and its size.
const FORMAT_IS_HASHED: u32 = 2;
const SIZE_SHIFT: u32 = 2;

pub(crate) struct PrintBuffer {
    bytes: Vec<u8>,
    /// The constant formats, by the hash that stands for each in a record.
    formats: Vec<(u64, Vec<u8>)>,
}

impl PrintBuffer {
    /// `metadata` has an entry `0:0:HASH,FORMAT` for each format. Those of OpenCL differ.
    pub(crate) fn new(metadata: &[CString]) -> Result<Self, Refusal> {
        let parse = |entry: &CString| {
            let entry = entry.as_bytes().strip_prefix(b"0:0:")?;
            let (hash, format) = entry.split_at(memchr::memchr(b',', entry)?);
            let hash = u64::from_str_radix(str::from_utf8(hash).ok()?, 16).ok()?;
            Some((hash, format[1..].to_vec()))
        };
        let formats: Option<_> = metadata.iter().map(parse).collect();
        let formats = formats.ok_or(Service::PrintBuffer.refusal())?;
        let mut bytes = vec![0; BYTES];
        bytes[4..HEADER_BYTES].copy_from_slice(&((BYTES - HEADER_BYTES) as u32).to_le_bytes());
        Ok(Self { bytes, formats })
    }

    pub(crate) fn access(
        &mut self,
        offset: usize,
        operation: Operation,
        old: &mut [u8],
    ) -> Result<(), Refusal> {
        let place = self.bytes.get_mut(offset..offset + old.len());
        operation.apply(place.ok_or(Service::PrintBuffer.refusal())?, old);
        Ok(())
    }

    /// Prints the records, up to the first that a stopped wave has left unwritten.
    pub(crate) fn print(&self, output: &mut Output) {
        let mut records = &self.bytes[HEADER_BYTES..];
        while let Some(control) = records.first_chunk().copied().map(u32::from_le_bytes)
            && let Some((record, rest)) = records.split_at_checked((control >> SIZE_SHIFT) as usize)
            && let Some(mut args) = record.get(4..).map(Args)
            && let Some(format) = self.format(control, &mut args)
            && !output.is_full()
        {
            output.print(control.into(), format, args.0);
            records = rest;
        }
    }

    fn format<'a>(&'a self, control: u32, args: &mut Args<'a>) -> Option<&'a [u8]> {
        if control & FORMAT_IS_HASHED == 0 {
            return args.string();
        }
        let wanted = args.word()?;
        let found = self.formats.iter().find(|(hash, _)| *hash == wanted);
        found.map(|(_, format)| &**format)
    }
}
