//! A code object with a second one behind it, which the simulator runs in its place.
//!
//! The second formats the messages of panics, which a GPU should not pay for. An ELF file says
//! where its parts are, so a tool that knows nothing of this sees only the first.

/// Ends a bundle. Before it comes the length of the first code object, in eight bytes.
const MAGIC: &[u8] = b"WAVELOCK-BUNDLE1";

/// Puts the code for the simulator behind the code for the GPU.
pub fn bundle(gpu: &[u8], simulator: &[u8]) -> Vec<u8> {
    [gpu, simulator, &(gpu.len() as u64).to_le_bytes(), MAGIC].concat()
}

/// The code for a GPU, and the code for the simulator. Anything but a bundle is both.
pub fn unbundle(code: &[u8]) -> (&[u8], &[u8]) {
    let split = || {
        let (both, len) = code.strip_suffix(MAGIC)?.split_last_chunk()?;
        both.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)
    };
    split().unwrap_or((code, code))
}

/// Whether the code object that ends where `rest` starts is the second of a bundle.
pub fn follows_simulator_copy(rest: &[u8]) -> bool {
    rest.get(8..).is_some_and(|rest| rest.starts_with(MAGIC))
}

/// Whether `code` is a bundle that has lost its end. Its first code object may still be whole.
pub fn is_cut_bundle(code: &[u8]) -> bool {
    // An ELF file ends with its section headers.
    let rest = || {
        let start = u64::from_le_bytes(*code.get(0x28..)?.first_chunk()?);
        let count = u16::from_le_bytes(*code.get(0x3c..)?.first_chunk()?);
        let headers = code.get(start.try_into().ok()?..)?;
        headers.get(usize::from(count) * 64..)
    };
    !code.ends_with(MAGIC) && rest().is_some_and(|rest| rest.starts_with(b"\x7fELF"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_bundle_is_split() {
        let whole = bundle(b"first", b"2nd");
        assert_eq!(unbundle(&whole), (&b"first"[..], &b"2nd"[..]));
        for damaged in [&whole[..whole.len() - 1], &whole[4..], MAGIC, b""] {
            assert_eq!(unbundle(damaged), (damaged, damaged));
        }
    }
}
