//! A kernel's name and arguments.

use wavelock::launch::{Arg, Param};

use crate::declaration::{Compiled, Declaration};
use crate::memory::{self, Access, Region};
use crate::{Call, Error, Remote, Result};

/// A call that is put together by hand, for a kernel that was not written with `#[kernel]`.
///
/// The number, sizes and offsets of its arguments are checked at launch, and their types are not.
/// A typed [`Call`] converts into one, and is still checked as a typed call. If it borrows a buffer
/// mutably, its clones can run only one after another.
///
/// ```
/// # use wavelock_host::{Buffer, Module, RawCall, Result, Shape};
/// /// Launches `extern "C" __global__ void scale(float *values, unsigned len, float factor)`.
/// fn double(module: &Module, values: &Buffer<f32>) -> Result<()> {
///     // SAFETY: the types are right, and the kernel stays within `len` values.
///     let scale = unsafe { RawCall::new("scale") };
///     let scale = scale.pointer(values).value(values.len() as u32).value(2.0_f32);
///     module.launch(scale, Shape::new(64, 256))?;
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a call does nothing until it is launched"]
pub struct RawCall<'a> {
    name: &'a str,
    /// The `Remote` behind each pointer is borrowed for `'a`.
    arguments: Vec<Arg>,
    cooperative: bool,
    /// What each workgroup needs beyond the kernel's own LDS variables.
    lds_bytes: usize,
    /// What a typed call takes the kernel to be. `None` if the caller vouches for the types.
    declaration: Option<Declaration>,
}

impl<'a> RawCall<'a> {
    /// A call of the kernel `name`, with no arguments yet.
    ///
    /// # Safety
    ///
    /// With the arguments and the shape that it is launched with, the kernel stays within the
    /// memory that it is given, and does not race with host threads on [`Shared`](crate::Shared)
    /// memory. It leaves no invalid `bool` or enum where another kernel, or a host thread through
    /// `Shared`, will find it.
    pub unsafe fn new(name: &'a str) -> Self {
        Self {
            name,
            arguments: Vec::new(),
            cooperative: false,
            lds_bytes: 0,
            declaration: None,
        }
    }

    /// Adds a number. A struct or an array is added as `#[kernel]` takes one, eight bytes an argument,
    /// which is not how C++ does.
    pub fn value<T: for<'any> Param<Host<'any> = T>>(mut self, value: T) -> Self {
        let mut encoded = Call::new("");
        T::encode(value, &mut encoded);
        self.arguments.extend(encoded.args());
        self
    }

    /// Adds the address of an object, or of a buffer without its length.
    pub fn pointer<T: ?Sized>(mut self, remote: &'a Remote<T>) -> Self {
        let (address, owner) = (remote.address(), remote.owner());
        self.arguments.push(Arg::Pointer {
            address,
            owner,
            exclusive: false,
        });
        self
    }

    /// Adds `bytes` to the LDS that each workgroup gets at launch, for an `extern __shared__` array.
    pub fn lds(mut self, bytes: usize) -> Self {
        self.lds_bytes = self.lds_bytes.saturating_add(bytes);
        self
    }

    /// Asks for the whole grid to be resident at once, as a grid barrier needs.
    pub fn cooperative(mut self) -> Self {
        self.cooperative = true;
        self
    }
}

/// What a launch needs of a [`Call`] or a [`RawCall`], borrowed so that it takes no allocation.
#[derive(Clone, Copy)]
pub(crate) struct CallRef<'a> {
    pub(crate) name: &'a str,
    /// The `Remote` behind each pointer is borrowed for `'a`.
    arguments: &'a [Arg],
    pub(crate) cooperative: bool,
    pub(crate) lds_bytes: usize,
    types: Types<'a>,
}

#[derive(Clone, Copy)]
enum Types<'a> {
    Of(&'a Call<'a>),
    Declared(&'a Declaration),
    /// The caller vouches for them.
    Unchecked,
}

impl<'a> CallRef<'a> {
    /// Says how the call differs from the kernel that it would run, if it is typed.
    pub(crate) fn check_types<'m>(
        self,
        compiled: impl FnOnce() -> Result<&'m Compiled>,
    ) -> Result<Result<(), String>> {
        Ok(match self.types {
            Types::Of(call) => compiled()?.check_call(call),
            Types::Declared(declaration) => declaration.check(compiled()?),
            Types::Unchecked => Ok(()),
        })
    }

    pub(crate) fn sizes(self) -> impl ExactSizeIterator<Item = usize> {
        self.arguments.iter().map(|argument| match *argument {
            Arg::Scalar { size, .. } => size,
            Arg::Bytes(_) | Arg::Pointer { .. } => size_of::<u64>(),
        })
    }

    /// The bytes of each argument.
    pub(crate) fn words(self) -> impl Iterator<Item = [u8; 8]> {
        self.arguments.iter().map(|argument| match *argument {
            Arg::Scalar { bits, .. } => bits.to_le_bytes(),
            Arg::Bytes(mut bytes) => {
                let mut word = [0; 8];
                word.copy_from_slice(memory::freeze(&mut bytes));
                word
            }
            Arg::Pointer { address, .. } => address.to_le_bytes(),
        })
    }

    /// The bytes that each pointer names, and how the kernel uses them.
    pub(crate) fn regions(self) -> impl Iterator<Item = (&'a Region, Access)> + Clone {
        self.arguments
            .iter()
            .filter_map(|argument| match *argument {
                Arg::Pointer {
                    owner, exclusive, ..
                } => {
                    let access = match exclusive {
                        true => Access::Exclusive,
                        false => Access::Shared,
                    };
                    // SAFETY: the tag is that of a `Remote` that is borrowed for `'a`.
                    Some((unsafe { memory::region_of(owner) }, access))
                }
                Arg::Scalar { .. } | Arg::Bytes(_) => None,
            })
    }

    /// The error for a call that cannot claim its memory.
    pub(crate) fn in_use(self) -> Error {
        let kernel = Some(self.name.to_owned());
        Error::InUse { kernel }
    }
}

impl<'a> From<&'a Call<'a>> for CallRef<'a> {
    fn from(call: &'a Call<'a>) -> Self {
        Self {
            name: call.name(),
            arguments: call.args(),
            cooperative: call.needs_resident_grid(),
            lds_bytes: call.lds_bytes(),
            types: Types::Of(call),
        }
    }
}

impl<'a> From<&'a RawCall<'a>> for CallRef<'a> {
    fn from(call: &'a RawCall<'a>) -> Self {
        Self {
            name: call.name,
            arguments: &call.arguments,
            cooperative: call.cooperative,
            lds_bytes: call.lds_bytes,
            types: (call.declaration.as_ref()).map_or(Types::Unchecked, Types::Declared),
        }
    }
}

impl<'a> From<Call<'a>> for RawCall<'a> {
    fn from(call: Call<'a>) -> Self {
        Self {
            name: call.name(),
            arguments: call.args().to_vec(),
            cooperative: call.needs_resident_grid(),
            lds_bytes: call.lds_bytes(),
            declaration: Some(Declaration::of(&call)),
        }
    }
}
