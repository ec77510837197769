//! Finds the GPU code in an executable, a shared library or an object file.

use memchr::memmem;
use object::LittleEndian as LE;
use object::elf;
use object::read::elf::{FileHeader, SectionHeader};

use super::reader::Reader;
use super::{Bundle, LIMIT, MAGIC, compressed};
use crate::Error;
use crate::code_object::damaged;
use crate::code_object::elf::{Header, IDENT};

/// Whether a file that starts with `head` is a 64-bit ELF file for a CPU.
pub(super) fn is_program(head: &[u8]) -> bool {
    Header::parse(head).is_ok_and(|it| it.is_little_endian() && it.e_machine(LE) != elf::EM_AMDGPU)
}

pub(super) fn bundles(bytes: &[u8]) -> Result<Vec<Bundle>, Error> {
    let unreadable = |cause| damaged(format!("its sections are unreadable ({cause})"));
    let sections = Header::parse(bytes).and_then(|header| header.sections(LE, bytes));
    let sections = sections.map_err(unreadable)?;
    let mut found = Found::default();
    let mut has_bitcode = false;
    for section in sections.iter() {
        let data = section.data(LE, bytes).map_err(unreadable)?;
        match sections.section_name(LE, section).map_err(unreadable)? {
            b".hip_fatbin" => found.read_fat_binary(data)?,
            name if name == b".llvm.offloading" || name.starts_with(MAGIC) => has_bitcode = true,
            _ => found.search(data)?,
        }
    }
    let reason = match (found.bundles.is_empty(), has_bitcode) {
        (false, _) => return Ok(found.bundles),
        (true, true) => "its GPU code is still to be linked, as after -fgpu-rdc",
        (true, false) => "it is an ELF file for another processor, with no GPU code in it",
    };
    Err(Error::Foreign(reason.to_owned()))
}

#[derive(Default)]
struct Found {
    bundles: Vec<Bundle>,
    bytes: u64,
}

impl Found {
    fn push(&mut self, bundle: Bundle) -> Result<(), Error> {
        self.bytes += bundle.bytes.len() as u64;
        self.bundles.push(bundle);
        LIMIT.check(self.bytes)
    }

    /// The linker joins the bundles of all translation units, with zeros to align each.
    fn read_fat_binary(&mut self, mut rest: &[u8]) -> Result<(), Error> {
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            let (bundle, len) = Bundle::read(Reader::new(&rest[start..]))?;
            rest = &rest[start + len as usize..];
            self.push(bundle)?;
        }
        Ok(())
    }

    /// Finds what a program keeps as plain data for `hipModuleLoadData`, as Rust programs do.
    /// Other data can start in the same way, so what does not parse is passed over.
    fn search(&mut self, data: &[u8]) -> Result<(), Error> {
        let magics = [IDENT, MAGIC, compressed::MAGIC].into_iter();
        let mut starts: Vec<_> = magics.flat_map(|it| memmem::find_iter(data, it)).collect();
        starts.sort_unstable();
        let mut end = 0;
        for start in starts {
            if start >= end
                && let Ok((bundle, len)) = Bundle::read(Reader::new(&data[start..]))
            {
                end = start + len as usize;
                // A compiler may copy a constant for each of its uses.
                let is_repeated = self.bundles.iter().any(|it| it.bytes == bundle.bytes);
                if !is_repeated && !wavelock_gfx::follows_simulator_copy(&data[end..]) {
                    self.push(bundle)?;
                }
            }
        }
        Ok(())
    }
}
