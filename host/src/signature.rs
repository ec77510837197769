//! What compiled code says of a kernel, and whether a call agrees with it.

pub(crate) struct Signature {
    /// What users call it.
    pub(crate) name: String,
    /// What the runtime calls it.
    pub(crate) symbol: String,
    pub(crate) parameters: Vec<Parameter>,
    /// The most threads in one workgroup.
    pub(crate) max_threads: u32,
    /// The most LDS that a launch can add to the kernel's own.
    pub(crate) spare_lds_bytes: u32,
    pub(crate) wave_size: u32,
}

pub(crate) struct Parameter {
    pub(crate) offset: usize,
    pub(crate) size: usize,
}

/// The name of the kernel at `symbol`. `#[kernel]` escapes a name that the GPU's tools would refuse
/// or mistake: `größe` is `wavelock$gr$f6$$df$e`.
pub(crate) fn name_of(symbol: &str) -> String {
    let unescape = |(index, piece): (usize, &str)| match index % 2 {
        0 => Some(piece.to_owned()),
        _ => Some(char::from_u32(u32::from_str_radix(piece, 16).ok()?)?.to_string()),
    };
    let escaped = symbol.strip_prefix("wavelock$");
    let name = escaped.and_then(|name| name.split('$').enumerate().map(unescape).collect());
    name.unwrap_or_else(|| symbol.to_owned())
}

impl Signature {
    /// Says how arguments of these sizes, laid out as C would, differ from the parameters.
    ///
    /// The runtimes check none of this: they read as many bytes as the kernel wants.
    pub(crate) fn check(&self, sizes: impl ExactSizeIterator<Item = usize>) -> Result<(), String> {
        const FIX: &str = "build the kernel and the host from the same source, and pass only \
                           numbers and pointers (a slice is a pointer and a 64-bit length)";
        let (wanted, given) = (self.parameters.len(), sizes.len());
        if wanted != given {
            return Err(format!("it takes {wanted} arguments, not {given}; {FIX}"));
        }
        let mut end = 0_usize;
        for (index, (parameter, size)) in self.parameters.iter().zip(sizes).enumerate() {
            let offset = end.next_multiple_of(size);
            if (parameter.offset, parameter.size) != (offset, size) {
                return Err(format!(
                    "argument {index} has {size} bytes at offset {offset}, but the kernel reads \
                     {} bytes at offset {}; {FIX}",
                    parameter.size, parameter.offset
                ));
            }
            end = offset + size;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(layout: &[(usize, usize)]) -> Signature {
        let parameter = |&(offset, size)| Parameter { offset, size };
        Signature {
            name: "kernel".into(),
            symbol: "kernel".into(),
            parameters: layout.iter().map(parameter).collect(),
            max_threads: 1024,
            spare_lds_bytes: 0,
            wave_size: 64,
        }
    }

    #[test]
    fn padding_between_arguments_is_expected() {
        assert_eq!(
            signature(&[(0, 1), (8, 8), (16, 4)]).check([1, 8, 4].into_iter()),
            Ok(())
        );
    }

    #[test]
    fn a_parameter_of_the_right_size_at_another_offset_is_refused() {
        // A struct of two `u32`s has a pointer's size, and not its alignment.
        let reason = signature(&[(0, 4), (4, 8)])
            .check([4, 8].into_iter())
            .unwrap_err();
        assert!(reason.contains("8 bytes at offset 4"), "{reason}");
    }
}
