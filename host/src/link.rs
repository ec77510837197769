//! The line between a module that was built on `wavelock` and its host: faults one way, requests
//! to stop the other.

use std::alloc::Layout;
use std::sync::Arc;

use wavelock::launch::{self, Mailbox, Report};

use crate::backend::{Place, Program, Runtime, amd};
use crate::memory::Block;
use crate::{Backend, Result};

/// No file has a longer name; a longer one was scribbled by a stray write.
const MAX_PATH: usize = 4096;
/// The same for the bytes of memory that a module asks to have cleared.
const MAX_LEFTOVERS: u64 = 64 << 20;

pub(crate) struct Link {
    runtime: Arc<dyn Runtime>,
    mailbox: Block,
    /// Where the module keeps its end of the link.
    address: u64,
    /// Where it names the memory to clear after an error. Modules of 0.1.0 have none.
    leftovers: Option<u64>,
    /// Holds the names of source files, and the kernels' declarations.
    code: Vec<u8>,
}

impl Link {
    /// Gives the module a mailbox, if it has a use for one.
    pub(crate) fn connect(
        runtime: &Arc<dyn Runtime>,
        program: &dyn Program,
        code: &[u8],
    ) -> Result<Option<Self>> {
        let Some(address) = program.global(launch::Link::SYMBOL)? else {
            return Ok(None);
        };
        let link = Self {
            runtime: Arc::clone(runtime),
            mailbox: Block::new(runtime, Layout::new::<Mailbox>(), Place::Host)?,
            address,
            leftovers: program.global(launch::LEFTOVERS_SYMBOL)?,
            code: code.to_vec(),
        };
        link.send()?;
        Ok(Some(link))
    }

    pub(crate) fn mailbox(&self) -> &Mailbox {
        // SAFETY: the block has a mailbox's layout, zeros are an empty one, and both sides use it
        // through atomics only.
        unsafe { self.mailbox.host().cast().as_ref() }
    }

    /// Readies the link for the next kernel, while none of the module's runs.
    pub(crate) fn reset(&self, was_interrupted: bool) -> Result<()> {
        let ended_early = self.mailbox().report().is_some();
        if ended_early {
            self.send()?;
        }
        if ended_early || was_interrupted {
            self.clear_leftovers()?;
        }
        self.mailbox().clear();
        Ok(())
    }

    /// After a launch that ended early: takes away the requests that it left posted, which would
    /// otherwise be served in the next.
    fn clear_leftovers(&self) -> Result<()> {
        let Some(global) = self.leftovers else {
            return Ok(());
        };
        let mut named = [0_u64; 2];
        // SAFETY: the global is those two words, and no kernel of the module is running. They name
        // a static of the module, for which zeros are right.
        unsafe {
            let bytes = size_of_val(&named);
            self.runtime
                .download(named.as_mut_ptr().cast(), global, bytes)?;
            match named {
                [address, len @ 1..=MAX_LEFTOVERS] => self.runtime.zero(address, len as usize),
                _ => Ok(()),
            }
        }
    }

    /// The file and line that `report` names, if it names any.
    pub(crate) fn location(&self, report: &Report) -> Option<String> {
        let len = report.file_len as usize;
        if !(1..=MAX_PATH).contains(&len) {
            return None;
        }
        let mut file = vec![0; len];
        if self.runtime.info().backend == Backend::Cuda {
            // SAFETY: `file` is that long, and the driver refuses an address outside its memory.
            unsafe { self.runtime.download(file.as_mut_ptr(), report.file, len) }.ok()?;
        } else {
            let (anchor, offset) = (launch::Link::SYMBOL, report.file.wrapping_sub(self.address));
            file.copy_from_slice(amd::constant(&self.code, anchor, offset, len as u64)?);
        }
        Some(format!(
            "{}:{}",
            String::from_utf8_lossy(&file),
            report.line
        ))
    }

    /// The first `len` bytes of the exported constant `symbol`, if the module has it.
    pub(crate) fn constant(
        &self,
        program: &dyn Program,
        symbol: &str,
        len: usize,
    ) -> Result<Option<Vec<u8>>> {
        if self.runtime.info().backend != Backend::Cuda {
            return Ok(amd::constant(&self.code, symbol, 0, len as u64).map(<[u8]>::to_vec));
        }
        let Some(address) = program.global(symbol)? else {
            return Ok(None);
        };
        let mut bytes = vec![0; len];
        // SAFETY: `bytes` is that long, and the driver refuses an address outside its memory.
        unsafe { self.runtime.download(bytes.as_mut_ptr(), address, len) }?;
        Ok(Some(bytes))
    }

    fn send(&self) -> Result<()> {
        let link = launch::Link::new(self.mailbox.address(), self.runtime.info().clock_khz);
        let bytes = (&raw const link).cast();
        // SAFETY: the module's global is a `Link` too, and no kernel of the module is running.
        unsafe { self.runtime.upload(self.address, bytes, size_of_val(&link)) }
    }
}
