//! The wrapper that `--offload-compress` puts around a bundle: LLVM's `CompressedOffloadBundle`.
//!
//! | field | bytes in version 1 | 2 | 3 |
//! |---|---|---|---|
//! | `CCOB`, version, method | 4, 2, 2 | 4, 2, 2 | 4, 2, 2 |
//! | size of the whole wrapper | | 4 | 8 |
//! | size of the contents | 4 | 4 | 8 |
//! | start of the contents' MD5 hash | 8 | 8 | 8 |

use std::io::{self, Read};

use flate2::bufread::ZlibDecoder;
use ruzstd::decoding::StreamingDecoder;

use super::LIMIT;
use super::reader::Reader;
use crate::Error;
use crate::code_object::damaged;

pub(super) const MAGIC: &[u8] = b"CCOB";

const ZLIB: u64 = 0;
const ZSTD: u64 = 1;

/// Returns the contents, and the size of the wrapper.
pub(super) fn unwrap(start: Reader) -> Result<(Vec<u8>, u64), Error> {
    let unknown = |what, number| {
        Error::Unsupported(format!(
            "the offload bundle is compressed with {what} {number}, which is unknown; build it \
             without --offload-compress"
        ))
    };
    let mut reader = start.at(MAGIC.len() as u64);
    let (version, method) = (reader.number(2)?, reader.number(2)?);
    let (total, len) = match version {
        1 => (None, reader.number(4)?),
        2 => (Some(reader.number(4)?), reader.number(4)?),
        3 => (Some(reader.number(8)?), reader.number(8)?),
        _ => return Err(unknown("format version", version)),
    };
    let hash = reader.slice(8)?;
    if let Some(total) = total {
        reader = Reader::new(start.at(0).slice(total)?).at(reader.position);
    }
    LIMIT.check(len)?;

    let contents = match method {
        ZLIB => read_all(ZlibDecoder::new(&mut reader), len),
        ZSTD => StreamingDecoder::new(&mut reader)
            .map_err(io::Error::other)
            .and_then(|decoder| read_all(decoder, len)),
        _ => return Err(unknown("method", method)),
    };
    let contents =
        contents.map_err(|cause| damaged(format!("it cannot be decompressed ({cause})")))?;
    // LLVM asks zstd for no checksum of its own.
    if contents.len() as u64 != len || !md5::compute(&contents).starts_with(hash) {
        return Err(damaged("what it decompresses to does not match its header"));
    }
    Ok((contents, total.unwrap_or(reader.position)))
}

/// Asks for one byte too many, so that the decoder reaches the end of its stream.
fn read_all(decoder: impl Read, len: u64) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    decoder.take(len + 1).read_to_end(&mut contents)?;
    Ok(contents)
}
