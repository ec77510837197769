//! The ELF container: tells a code object from other files, and checks that it is all there.

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable};

use super::damaged;
use crate::Error;

pub(super) type Header = FileHeader64<LE>;

/// How every code object starts: as 64-bit, little-endian ELF for HSA.
pub(super) const IDENT: &[u8] = b"\x7fELF\x02\x01\x01\x40";

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;

/// An ELF file whose segments and sections all lie within its bytes.
pub(super) struct Elf<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) version: u32,
    pub(super) segments: &'a [ProgramHeader64<LE>],
    pub(super) sections: SectionTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let cut = |_| damaged(format!("it is cut short at {} bytes", bytes.len()));
        let foreign = |reason: &str| Err(Error::Foreign(reason.to_owned()));
        match bytes {
            [] => return Err(damaged("it is empty")),
            _ if super::bundle::is_bundle(bytes) => {
                return foreign("it is an offload bundle, which clang-offload-bundler unpacks");
            }
            _ if !bytes.iter().zip(elf::ELFMAG).all(|(a, b)| *a == b) => {
                return foreign("it is not an ELF file");
            }
            [_, _, _, _, class, order, ..]
                if (*class, *order) != (elf::ELFCLASS64, elf::ELFDATA2LSB) =>
            {
                return foreign("it is an ELF file for another processor");
            }
            _ => {}
        }

        let header = Header::parse(bytes).map_err(cut)?;
        if header.e_machine(LE) != elf::EM_AMDGPU {
            return foreign("it is an ELF file for another processor");
        }
        if header.e_ident.os_abi != ELFOSABI_AMDGPU_HSA {
            return foreign("it was built for a graphics runtime, not for HSA");
        }
        if header.e_type(LE) != elf::ET_DYN {
            return foreign("it has not been linked into a shared object");
        }
        let version = u32::from(header.e_ident.abi_version) + 2;
        if !(4..=6).contains(&version) {
            return foreign(&format!("it has version {version}"));
        }

        let segments = header.program_headers(LE, bytes).map_err(cut)?;
        let sections = header.sections(LE, bytes).map_err(cut)?;
        for section in sections.iter() {
            section.data(LE, bytes).map_err(cut)?;
        }
        if segments
            .iter()
            .any(|segment| segment.data(LE, bytes).is_err())
        {
            return Err(damaged("a segment lies outside the file"));
        }
        Ok(Self {
            bytes,
            version,
            segments,
            sections,
        })
    }

    /// The address and the bytes of a section.
    pub(super) fn section(&self, name: &str) -> Option<(u64, &'a [u8])> {
        let (_, section) = self.sections.section_by_name(LE, name.as_bytes())?;
        Some((section.sh_addr(LE), section.data(LE, self.bytes).ok()?))
    }

    /// The MessagePack notes that describe the kernels, of which there is at least one. Each object
    /// that was linked brings its own, and so does each partition of an `-fgpu-rdc` build.
    pub(super) fn metadata(&self) -> Result<Vec<&'a [u8]>, Error> {
        let mut found = Vec::new();
        for segment in self.segments {
            let notes = segment.notes(LE, self.bytes).map_err(damaged)?;
            for note in notes.into_iter().flatten() {
                let note = note.map_err(damaged)?;
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    found.push(note.desc());
                }
            }
        }
        match found.is_empty() {
            true => Err(damaged("it has no kernel metadata")),
            false => Ok(found),
        }
    }
}
