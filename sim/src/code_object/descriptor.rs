//! The 64-byte kernel descriptor, which tells the hardware how to start a wave.
//!
//! The layout is in LLVM's "User Guide for AMDGPU Backend", under "Kernel Descriptor".

use super::image::{Image, span};

/// A value that a kernel can ask to find in its first SGPRs, in the order in which they come.
#[derive(Clone, Copy, Debug)]
pub(crate) enum UserSgpr {
    ScratchResource,
    DispatchPacket,
    Queue,
    Kernarg,
    DispatchId,
    FlatScratch,
    ScratchSize,
}

#[derive(Clone, Debug)]
pub(crate) struct Descriptor {
    /// The offset of the descriptor itself in the image.
    pub(crate) at: u64,
    /// The offset of the kernel's first instruction in the image.
    pub(crate) entry: u64,
    pub(super) rsrc1: u32,
    rsrc2: u32,
    rsrc3: u32,
    properties: u32,
    preload: u32,
}

impl Descriptor {
    pub(super) fn read(image: &Image, symbol: &str) -> Option<Self> {
        let at = image.symbol(symbol)?.start;
        let (words, _) = image.bytes(span(at, 64))?.as_chunks();
        let word = |offset: usize| u32::from_le_bytes(words[offset / 4]);
        let entry = at.wrapping_add(u64::from(word(16)) | u64::from(word(20)) << 32);
        image.text.contains(&entry).then(|| Self {
            at,
            entry,
            rsrc3: word(44),
            rsrc1: word(48),
            rsrc2: word(52),
            properties: word(56) & 0xffff,
            preload: word(56) >> 16,
        })
    }

    pub(crate) fn user_sgprs(&self) -> impl Iterator<Item = UserSgpr> {
        use UserSgpr::*;
        let all = [
            ScratchResource,
            DispatchPacket,
            Queue,
            Kernarg,
            DispatchId,
            FlatScratch,
            ScratchSize,
        ];
        all.into_iter()
            .filter(|&sgpr| self.properties >> sgpr as u32 & 1 != 0)
    }

    /// The words of the kernel arguments that follow the user SGPRs.
    pub(crate) fn preloaded_words(&self) -> std::ops::Range<usize> {
        let first = (self.preload >> 7) as usize;
        first..first + (self.preload & 0x7f) as usize
    }

    /// The index of the first SGPR that differs between workgroups.
    pub(crate) fn first_system_sgpr(&self) -> usize {
        (self.rsrc2 >> 1 & 0x1f) as usize
    }

    pub(crate) fn wants_workgroup_id(&self, axis: usize) -> bool {
        self.rsrc2 >> (7 + axis) & 1 != 0
    }

    pub(crate) fn wants_workgroup_info(&self) -> bool {
        self.rsrc2 >> 10 & 1 != 0
    }

    /// How many of the work-item ids x, y and z the kernel reads.
    pub(crate) fn thread_id_axes(&self) -> usize {
        (self.rsrc2 >> 11 & 3).min(2) as usize + 1
    }

    /// On RDNA: whether a workgroup may span both CUs of a WGP.
    pub(crate) fn wgp_mode(&self) -> bool {
        self.rsrc1 >> 29 & 1 != 0
    }

    /// On CDNA: whether the waves of a workgroup may run on different CUs.
    pub(crate) fn tg_split(&self) -> bool {
        self.rsrc3 >> 16 & 1 != 0
    }
}
