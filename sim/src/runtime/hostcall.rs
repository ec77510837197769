//! The host's side of a hostcall, which is how `printf` and `assert` send their text.
//!
//! The device libraries pop a packet from a free stack, fill in eight words for each lane, push it
//! on a ready stack, ring a doorbell, and wait until the host clears a flag. Here each wave has a
//! buffer of its own with one packet, so the stacks never change, and the answer comes at once.

use super::format::{Args, append};
use super::{Operation, Output, Refusal, Service};
use crate::Frame;
use crate::isa::{MAX_LANES, lanes_of};
use crate::memory::word;
use crate::source::line_of;

/// The buffer starts with six words. Libraries that read more have another protocol.
const FIELDS_END: usize = 48;
/// An `amd_signal_t` with no mailbox, so that ringing it sends no interrupt.
const DOORBELL: usize = 64;
const DOORBELL_VALUE: usize = DOORBELL + 8;
const HEADER: usize = 128;
const ACTIVE_LANES: usize = HEADER + 8;
const SERVICE: usize = HEADER + 16;
const READY_FLAG: usize = HEADER + 20;
const PAYLOAD: usize = 192;
const SLOT_BYTES: usize = 64;

const SERVICE_PRINTF: u64 = 2;
const SERVICE_DEVICE_MEMORY: u64 = 3;
const SERVICE_SANITIZER: u64 = 4;

/// The first word of a slot says whether it begins or ends a message, and how many words follow.
const BEGIN: u64 = 1;
const END: u64 = 2;
const LENGTH_SHIFT: u32 = 5;

/// The format with which HIP's `__assert_fail` prints, before it traps.
const ASSERTION: &[u8] = b"%s:%u: %s: Device-side assertion `%s' failed.\n";

/// One wave's hostcall buffer.
pub(crate) struct Hostcall {
    bytes: Vec<u8>,
    /// What each lane has sent of its message.
    messages: Vec<Vec<u8>>,
    /// The first that a lane has failed.
    pub(crate) assertion: Option<Assertion>,
}

/// A failed `assert`.
pub(crate) struct Assertion {
    pub(crate) text: String,
    pub(crate) frame: Frame,
}

impl Default for Hostcall {
    fn default() -> Self {
        let pointers =
            [HEADER, PAYLOAD, DOORBELL].map(|at| Service::Hostcall.address() + at as u64);
        // The free stack holds packet 0 with a tag. The ready stack and the index mask are zero.
        let fields = pointers.into_iter().chain([1]);
        let mut bytes: Vec<_> = fields.flat_map(u64::to_le_bytes).collect();
        bytes.resize(PAYLOAD + MAX_LANES * SLOT_BYTES, 0);
        Self {
            bytes,
            messages: vec![Vec::new(); MAX_LANES],
            assertion: None,
        }
    }
}

impl Hostcall {
    pub(crate) fn access(
        &mut self,
        offset: usize,
        operation: Operation,
        old: &mut [u8],
        output: &mut Output,
    ) -> Result<(), Refusal> {
        let place = self.bytes.get_mut(offset..offset + old.len());
        let place = place.filter(|_| !(FIELDS_END..DOORBELL).contains(&offset));
        let place = place.ok_or(Service::Hostcall.refusal())?;
        match (offset, operation) {
            (DOORBELL_VALUE, Operation::Update(_)) => return self.answer(output),
            (..HEADER, _) => old.copy_from_slice(place),
            _ => operation.apply(place, old),
        }
        Ok(())
    }

    fn answer(&mut self, output: &mut Output) -> Result<(), Refusal> {
        match word(&self.bytes[SERVICE..][..4]) {
            SERVICE_PRINTF => {}
            SERVICE_DEVICE_MEMORY => return Err(Service::Heap.refusal()),
            SERVICE_SANITIZER => return Err(Refusal("AddressSanitizer in device code")),
            _ => return Err(Refusal("calls of host functions from device code")),
        }
        for lane in lanes_of(word(&self.bytes[ACTIVE_LANES..][..8])) {
            let slot = PAYLOAD + lane * SLOT_BYTES;
            let descriptor = word(&self.bytes[slot..][..8]);
            let len = 8 * (descriptor >> LENGTH_SHIFT & 7) as usize;
            self.messages[lane].extend(&self.bytes[slot + 8..][..len]);
            let reply = match descriptor & END {
                0 => descriptor & !BEGIN,
                _ => self.print(lane, output) as u64,
            };
            self.bytes[slot..][..8].copy_from_slice(&reply.to_le_bytes());
        }
        self.bytes[READY_FLAG] = 0;
        Ok(())
    }

    /// A whole message has a word that picks the stream, the format, and its arguments.
    fn print(&mut self, lane: usize, output: &mut Output) -> usize {
        let message = std::mem::take(&mut self.messages[lane]);
        let mut args = Args(&message);
        let (Some(control), Some(format)) = (args.word(), args.string()) else {
            return 0;
        };
        if format == ASSERTION {
            self.assertion = self.assertion.take().or_else(|| Assertion::read(args));
            return 0;
        }
        output.print(control, format, args.0)
    }
}

impl Assertion {
    fn read(mut args: Args) -> Option<Self> {
        let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut text = Vec::new();
        append(&mut text, ASSERTION, args.0);
        let (file, line) = (string(args.string()?), args.word()? as u32);
        Some(Self {
            text: string(text.trim_ascii_end()),
            frame: Frame {
                function: string(args.string()?),
                text: line_of(&file, line),
                file,
                line,
                column: 0,
                library: false,
            },
        })
    }
}
