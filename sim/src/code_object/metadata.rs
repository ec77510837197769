//! What the compiler's metadata notes say about each kernel.

use std::ffi::CString;

use serde::Deserialize;

use super::{Descriptor, Image, damaged};
use crate::Error;

/// HIP allows 4 KiB of arguments; this leaves ample room.
const MAX_KERNARG_BYTES: u32 = 1 << 20;

/// One entry point of a [`CodeObject`](crate::CodeObject).
///
/// ```no_run
/// let code = wavelock_sim::CodeObject::open("counter.hsaco")?;
/// assert_eq!(code.kernel("count")?.scratch_bytes, 0);
/// # Ok::<(), wavelock_sim::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// The name by which it is launched.
    pub name: String,
    /// The arguments that a launch supplies. Those that the runtime fills in are left out.
    pub params: Vec<Param>,
    /// The LDS that each workgroup needs, before any dynamic LDS.
    pub lds_bytes: u32,
    /// The scratch memory that each lane needs, as far as the compiler could tell.
    pub scratch_bytes: u32,
    /// Whether it may need more than that, because it recurses or calls through a pointer.
    pub dynamic_stack: bool,
    /// Lanes in a wave: 32 or 64.
    pub wave_size: u32,
    /// Vector registers in use.
    pub vgprs: u32,
    /// The most threads that a workgroup may have.
    pub max_workgroup_size: u32,
    /// The name of each of `params`, if the compiler kept it.
    pub(crate) param_names: Vec<Option<String>>,
    pub(crate) hidden: Vec<RawParam>,
    pub(crate) kernarg_bytes: u32,
    pub(crate) descriptor: Descriptor,
}

impl Kernel {
    /// Its name as C++ or Rust spells it, such as `void scan<int>(int*)`.
    pub fn demangled_name(&self) -> String {
        crate::source::demangle(&self.name)
    }

    /// `COMPUTE_PGM_RSRC1` of its descriptor, which tells the hardware what registers to allocate.
    #[doc(hidden)]
    pub fn resource_word(&self) -> u32 {
        self.descriptor.rsrc1
    }

    /// Whether it asks for the hidden argument behind `grid.sync()` of cooperative groups.
    #[doc(hidden)]
    pub fn may_use_grid_sync(&self) -> bool {
        let mut kinds = self.hidden.iter().map(|param| &*param.kind);
        kinds.any(|kind| kind == "hidden_multigrid_sync_arg")
    }
}

/// One explicit parameter of a [`Kernel`].
///
/// ```no_run
/// let code = wavelock_sim::CodeObject::open("counter.hsaco")?;
/// let first = &code.kernel("count")?.params[0];
/// assert_eq!((first.kind, first.offset, first.size), (wavelock_sim::ParamKind::Pointer, 0, 8));
/// # Ok::<(), wavelock_sim::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// How it is passed.
    pub kind: ParamKind,
    /// Where it starts among the argument bytes.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
}

/// How a [`Param`] is passed. See there for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamKind {
    /// A number or a structure, by value.
    Value,
    /// The address of global memory.
    Pointer,
    /// An offset into dynamic LDS, an image, a sampler, a pipe or a queue.
    Other,
}

#[derive(Deserialize)]
struct RawMetadata {
    #[serde(rename = "amdhsa.target")]
    target: String,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<RawKernel>,
    #[serde(rename = "amdhsa.printf", default)]
    printf_formats: Vec<CString>,
}

#[derive(Deserialize)]
struct RawKernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".args", default)]
    params: Vec<RawParam>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_bytes: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: u32,
    #[serde(rename = ".uses_dynamic_stack", default)]
    dynamic_stack: bool,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
    #[serde(rename = ".vgpr_count")]
    vgprs: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: u32,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct RawParam {
    #[serde(rename = ".name")]
    name: Option<String>,
    #[serde(rename = ".value_kind")]
    pub(crate) kind: String,
    #[serde(rename = ".offset")]
    pub(crate) offset: u32,
    #[serde(rename = ".size")]
    pub(crate) size: u32,
}

/// Returns the processor's name, the kernels, and the formats of a buffered `printf`.
pub(super) fn parse(
    notes: &[&[u8]],
    image: &Image,
) -> Result<(String, Vec<Kernel>, Vec<CString>), Error> {
    let mut raw = RawMetadata::read(notes[0])?;
    for note in &notes[1..] {
        let more = RawMetadata::read(note)?;
        raw.kernels.extend(more.kernels);
        raw.printf_formats.extend(more.printf_formats);
    }
    let gfx = wavelock_gfx::normalize(raw.target()?);
    let kernels = raw.kernels.into_iter().map(|kernel| kernel.check(image));
    Ok((gfx, kernels.collect::<Result<_, _>>()?, raw.printf_formats))
}

/// The processor with its features, such as `gfx942:xnack-`.
pub(super) fn target(note: &[u8]) -> Result<String, Error> {
    RawMetadata::read(note)?.target().map(str::to_owned)
}

impl RawMetadata {
    fn read(note: &[u8]) -> Result<Self, Error> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(note);
        reader.set_max_depth(32);
        Self::deserialize(&mut reader)
            .map_err(|cause| damaged(format!("its kernel metadata is unreadable ({cause})")))
    }

    /// The end of `amdgcn-amd-amdhsa--gfx942:xnack-`.
    fn target(&self) -> Result<&str, Error> {
        let target = self.target.find("gfx").map(|at| &self.target[at..]);
        target.ok_or_else(|| damaged("its metadata names no processor"))
    }
}

impl RawKernel {
    fn check(self, image: &Image) -> Result<Kernel, Error> {
        let bad = |what| damaged(format!("kernel `{}` has {what}", self.name));
        let descriptor = Descriptor::read(image, &self.symbol);
        let descriptor = descriptor.ok_or_else(|| bad("no valid descriptor"))?;
        let fits = |param: &RawParam| param.offset.saturating_add(param.size) <= self.kernarg_bytes;
        if self.kernarg_bytes > MAX_KERNARG_BYTES || !self.params.iter().all(fits) {
            return Err(bad("an impossible argument layout"));
        }
        if !matches!(self.wave_size, 32 | 64) || self.vgprs > 512 {
            return Err(bad("an impossible wave size or register count"));
        }
        let (hidden, explicit): (Vec<_>, Vec<_>) = self
            .params
            .into_iter()
            .partition(|param| param.kind.starts_with("hidden_"));
        Ok(Kernel {
            name: self.name,
            params: explicit.iter().map(RawParam::explicit).collect(),
            lds_bytes: self.lds_bytes,
            scratch_bytes: self.scratch_bytes,
            wave_size: self.wave_size,
            vgprs: self.vgprs,
            max_workgroup_size: self.max_workgroup_size,
            param_names: explicit.into_iter().map(|param| param.name).collect(),
            hidden,
            kernarg_bytes: self.kernarg_bytes,
            dynamic_stack: self.dynamic_stack,
            descriptor,
        })
    }
}

impl RawParam {
    fn explicit(&self) -> Param {
        Param {
            kind: match self.kind.as_str() {
                "by_value" => ParamKind::Value,
                "global_buffer" => ParamKind::Pointer,
                _ => ParamKind::Other,
            },
            offset: self.offset,
            size: self.size,
        }
    }
}
