//! LLVM's modules, as the passes see them.
//!
//! A handle is valid until its module is written, or until what it names is deleted or replaced.
//! The passes do not use one after that.

mod api;
mod block;
mod function;

use std::ffi::CStr;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::{fs, iter, ptr, slice};

use self::api::{Api, Ref};
pub(super) use self::block::{Block, Instruction, ending_in};
pub(super) use self::function::Function;
use crate::Error;
use crate::error::{At, Result};

/// Calls a function of the C API.
macro_rules! llvm {
    ($module:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: each caller passes live handles of that module, of the kinds that the function takes.
        unsafe { ($module.api.$name)($($argument),*) }
    };
}
use llvm;

pub(super) struct Llvm(Api);

impl Llvm {
    pub(super) fn load(library: &Path) -> Result<Self> {
        Api::load(library).map(Self).map_err(|error| Error::Tool {
            action: format!("load {}", library.display()),
            output: error.to_string(),
        })
    }

    /// Reads the bitcode or the text in `from`, has `edit` change it, and writes it to `to` as bitcode.
    pub(super) fn edit(&self, from: &Path, to: &Path, edit: fn(&Module)) -> Result<()> {
        let module = Module::parse(&self.0, &fs::read(from).at(from)?);
        let module = module.map_err(|output| Error::Tool {
            action: format!("read {}", from.display()),
            output,
        })?;
        edit(&module);
        fs::write(to, module.bitcode()).at(to)
    }
}

pub(crate) struct Module<'a> {
    api: &'a Api,
    context: Ref,
    builder: Ref,
    module: Ref,
}

impl<'a> Module<'a> {
    fn parse(api: &'a Api, bitcode: &[u8]) -> std::result::Result<Self, String> {
        // SAFETY: each handle is used after the call that made it. The parser takes the buffer,
        // and leaves a message if it fails.
        unsafe {
            let context = (api.ContextCreate)();
            let mut parsed = Self {
                api,
                context,
                builder: (api.CreateBuilderInContext)(context),
                module: ptr::null_mut(),
            };
            let copy = api.CreateMemoryBufferWithMemoryRangeCopy;
            let buffer = copy(bitcode.as_ptr(), bitcode.len(), c"".as_ptr());
            let mut message = ptr::null_mut();
            match (api.ParseIRInContext)(context, buffer, &mut parsed.module, &mut message) {
                0 => Ok(parsed),
                _ => Err(CStr::from_ptr(message).to_string_lossy().into()),
            }
        }
    }

    fn bitcode(&self) -> Vec<u8> {
        let api = self.api;
        // SAFETY: the buffer has that many bytes, which are copied before it is freed.
        unsafe {
            let buffer = (api.WriteBitcodeToMemoryBuffer)(self.module);
            let (start, len) = ((api.GetBufferStart)(buffer), (api.GetBufferSize)(buffer));
            let bytes = slice::from_raw_parts(start, len).to_vec();
            (api.DisposeMemoryBuffer)(buffer);
            bytes
        }
    }

    /// The functions that have a body.
    pub(super) fn definitions(&self) -> impl Iterator<Item = Function<'_>> {
        self.functions()
            .filter(|each| each.blocks().next().is_some())
    }

    pub(super) fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        let first = llvm!(self, GetFirstFunction(self.module));
        self.list(first, self.api.GetNextFunction).map(Function)
    }

    /// The bytes of the global `name`, if rustc has defined one, and it holds no pointer.
    pub(super) fn constant(&self, name: &[u8]) -> Option<&[u8]> {
        let (text, mut len) = (name.as_ptr(), name.len());
        let global = self.value(llvm!(
            self,
            GetNamedGlobalWithLength(self.module, text, len)
        ))?;
        let value = self.value(llvm!(self, GetInitializer(global.raw)))?;
        let array = self.value(llvm!(self, IsAConstantDataArray(value.raw)))?;
        let start = llvm!(self, GetAsString(array.raw, &mut len));
        // SAFETY: the array has that many bytes, and lives as long as the context.
        Some(unsafe { slice::from_raw_parts(start, len) })
    }

    /// One of LLVM's linked lists.
    fn list(
        &self,
        first: Ref,
        next: unsafe extern "C" fn(Ref) -> Ref,
    ) -> impl Iterator<Item = Value<'_>> {
        // SAFETY: `next` takes an element of this list, and gives null after the last.
        let after = move |at: &Value| self.value(unsafe { next(at.raw) });
        iter::successors(self.value(first), after)
    }

    fn value(&self, raw: Ref) -> Option<Value<'_>> {
        (!raw.is_null()).then_some(Value { module: self, raw })
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        llvm!(self, DisposeBuilder(self.builder));
        // The context owns the module.
        llvm!(self, ContextDispose(self.context));
    }
}

/// Anything that an instruction can name, blocks included.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    module: &'a Module<'a>,
    raw: Ref,
}

impl Value<'_> {
    /// Another value of the same module.
    fn sibling(self, raw: Ref) -> Self {
        Self { raw, ..self }
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Eq for Value<'_> {}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.raw.hash(state);
    }
}
