//! Whether a typed call and a compiled kernel mean the same by each parameter.

use wavelock::GridBarrier;
use wavelock::launch::{self, Call, ParamLayout};

use crate::backend::Program;
use crate::link::Link;
use crate::{Error, Result};

const WORD: usize = size_of::<u64>();

/// One side's `#[kernel]` function.
#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    params: Vec<ParamLayout>,
    /// The parameters' names, which only the host has. That of a pattern is empty.
    names: &'static [&'static str],
    is_unsafe: bool,
    /// Whether it has a [`GridBarrier`] only as part of a larger value. Only the host knows.
    embeds_grid_barrier: bool,
}

/// What a module says of one of its kernels.
pub(crate) enum Compiled {
    Declared(Declaration),
    /// wavelock 0.1.0 built it, and stored nothing. Typed calls of it are trusted, as they were.
    Unchecked,
    /// It is no `#[kernel]`.
    Foreign,
}

impl Declaration {
    pub(crate) fn of(call: &Call<'_>) -> Self {
        let is_barrier = |param: ParamLayout| param.size == size_of::<GridBarrier>() as u64;
        Self {
            params: call.layouts().collect(),
            names: call.param_names(),
            is_unsafe: call.is_unsafe(),
            embeds_grid_barrier: call.needs_resident_grid() && !call.layouts().any(is_barrier),
        }
    }

    /// Says how this call differs from the kernel that it would run.
    pub(crate) fn check(&self, compiled: &Compiled) -> Result<(), String> {
        let compiled = match compiled {
            Compiled::Declared(compiled) => compiled,
            Compiled::Unchecked if self.embeds_grid_barrier => {
                return Err(
                    "wavelock 0.1.0 built the module, and its `GridBarrier` was smaller, so \
                     a value that holds one has another layout now; build the module again"
                        .into(),
                );
            }
            Compiled::Unchecked => return Ok(()),
            Compiled::Foreign => {
                return Err(
                    "the module's kernel of that name was not built with `#[kernel]`, so \
                            its parameters' types are unknown; launch the call on its own crate's \
                            module, or use `RawCall::new`"
                        .into(),
                );
            }
        };
        let Some(difference) = self.difference(compiled) else {
            return Ok(());
        };
        Err(format!(
            "{difference}. Either the kernel crate has other features or `cfg`s on the GPU than on \
             the host, or the module was built from another crate or an older source; build both \
             sides from the same"
        ))
    }

    fn difference(&self, compiled: &Self) -> Option<String> {
        let mut pairs = self.params.iter().zip(&compiled.params).enumerate();
        let (given, wanted) = (self.params.len(), compiled.params.len());
        if let Some((index, (given, wanted))) = pairs.find(|(_, (given, wanted))| given != wanted) {
            Some(format!("{} {}", self.label(index), contrast(given, wanted)))
        } else if given > wanted {
            Some(format!("the compiled kernel lacks {}", self.label(wanted)))
        } else if given < wanted {
            Some(format!(
                "the compiled kernel has {wanted} parameters, and the host's has {given}"
            ))
        } else if compiled.is_unsafe && !self.is_unsafe {
            Some("the compiled kernel is `unsafe`, and the host's is not".into())
        } else {
            None
        }
    }

    fn label(&self, index: usize) -> String {
        match self.names.get(index) {
            None | Some(&"") => format!("parameter {}", index + 1),
            Some(name) => format!("parameter `{name}`"),
        }
    }
}

/// Finishes a sentence on how the host's parameter differs from the GPU's.
fn contrast(host: &ParamLayout, gpu: &ParamLayout) -> String {
    let form = |layout: &ParamLayout| match layout.form {
        ParamLayout::NUMBER => "a number",
        ParamLayout::REFERENCE => "`&T`",
        ParamLayout::SLICE => "`&[T]`",
        ParamLayout::STRIDE_MUT => "`StrideMut<T>`",
        ParamLayout::VALUE => "a value",
        ParamLayout::SHARED_SLICE => "`SharedSlice<T>`",
        ParamLayout::LOCKED_SLICE => "`LockedSlice<T, N>`",
        ParamLayout::LDS => "a slice in LDS",
        ParamLayout::STRUCT => "a struct of parameters",
        ParamLayout::QUEUE => "`Queue<T>`",
        ParamLayout::WORK_QUEUE => "`WorkQueue<T>`",
        ParamLayout::POOL => "`Pool<T>`",
        ParamLayout::HASH_MAP => "`HashMap<K, V>`",
        ParamLayout::INSERT_ONLY_MAP => "`InsertOnlyMap<K, V>`",
        ParamLayout::COUNTING_MAP => "`CountingMap<K, V>`",
        ParamLayout::FROZEN_MAP => "`FrozenMap<K, V>`",
        _ => "of an unknown kind",
    };
    let (on_host, on_gpu) = if host.form != gpu.form {
        (format!("is {}", form(host)), form(gpu).to_owned())
    } else if host.size != gpu.size {
        (
            format!("has a type of {} bytes", host.size),
            gpu.size.to_string(),
        )
    } else if host.align != gpu.align {
        (
            format!("has a type aligned to {}", host.align),
            gpu.align.to_string(),
        )
    } else if host.form == ParamLayout::NUMBER {
        ("is one type of number".to_owned(), "another".to_owned())
    } else {
        return "has a type of the same size on the host and on the GPU, but its fields or \
                variants, their order, or a lock's algorithm or scope differ"
            .into();
    };
    format!("{on_host} on the host, and {on_gpu} on the GPU")
}

impl Compiled {
    /// Like [`Declaration::check`], and allocates nothing for a call that fits.
    pub(crate) fn check_call(&self, call: &Call<'_>) -> Result<(), String> {
        match self {
            Self::Declared(compiled)
                if compiled.is_unsafe == call.is_unsafe()
                    && call.layouts().eq(compiled.params.iter().copied()) =>
            {
                Ok(())
            }
            _ => Declaration::of(call).check(self),
        }
    }

    /// Reads the [`launch::Declaration`] of the entry point `symbol`.
    pub(crate) fn read(link: Option<&Link>, program: &dyn Program, symbol: &str) -> Result<Self> {
        let Some(link) = link else {
            return Ok(Self::Foreign);
        };
        let symbol = symbol.to_owned() + launch::Declaration::SUFFIX;
        let words = |count: usize| -> Result<Option<Vec<u64>>> {
            let bytes = link.constant(program, &symbol, count * WORD)?;
            let word = |bytes: &[u8; WORD]| u64::from_le_bytes(*bytes);
            Ok(bytes.map(|bytes| bytes.as_chunks().0.iter().map(word).collect()))
        };
        let Some(&[len, is_unsafe]) = words(2)?.as_deref() else {
            return Ok(
                match link.constant(program, launch::Declaration::MARKER, 1)? {
                    Some(_) => Self::Foreign,
                    None => Self::Unchecked,
                },
            );
        };
        let damaged = || Error::BadCode(format!("`{symbol}` is damaged; build or copy it again"));
        let len = u16::try_from(len).map_err(|_| damaged())?;
        let words = words(2 + 4 * usize::from(len))?.ok_or_else(damaged)?;
        let layout = |&[form, size, align, fingerprint]: &[u64; 4]| ParamLayout {
            form,
            size,
            align,
            fingerprint,
        };
        Ok(Self::Declared(Declaration {
            params: words[2..].as_chunks().0.iter().map(layout).collect(),
            names: &[],
            is_unsafe: is_unsafe != 0,
            embeds_grid_barrier: false,
        }))
    }
}
