//! The copies that a stream can queue.

use wavelock::DeviceData;

use super::Stream;
use crate::backend::Command;
use crate::memory::{Access, Region};
use crate::{Buffer, Error, Pinned, Result};

impl Stream<'_> {
    /// Queues a copy from the host to a buffer of the same length.
    pub fn upload<T: DeviceData + Copy>(
        &mut self,
        to: &mut Buffer<T>,
        from: &Pinned<T>,
    ) -> Result<()> {
        to.check_len(from.len())?;
        let (to, from) = (to.region(), from.region());
        let command = Command::Upload {
            to: to.address(),
            from: from.block().host(),
            bytes: to.len(),
        };
        self.queue_transfer(to, Some(from), command)
    }

    /// Queues a copy from a buffer to host memory of the same length.
    pub fn download<T: DeviceData>(&mut self, to: &mut Pinned<T>, from: &Buffer<T>) -> Result<()> {
        if to.len() != from.len() {
            return Err(Error::BadLength(format!(
                "cannot download {} values to room for {}; download a `slice`, or make other room",
                from.len(),
                to.len()
            )));
        }
        let (to, from) = (to.region(), from.region());
        let command = Command::Download {
            to: to.block().host(),
            from: from.address(),
            bytes: to.len(),
        };
        self.queue_transfer(to, Some(from), command)
    }

    /// Queues what [`Buffer::copy_from`] does.
    pub fn copy<T: DeviceData>(&mut self, to: &mut Buffer<T>, from: &Buffer<T>) -> Result<()> {
        to.check_len(from.len())?;
        let (to, from) = (to.region(), from.region());
        let command = Command::Copy {
            to: to.address(),
            from: from.address(),
            bytes: to.len(),
        };
        self.queue_transfer(to, Some(from), command)
    }

    /// Queues what [`Buffer::zero`] does.
    pub fn zero<T: DeviceData>(&mut self, buffer: &mut Buffer<T>) -> Result<()> {
        let to = buffer.region();
        let command = Command::Zero {
            to: to.address(),
            bytes: to.len(),
        };
        self.queue_transfer(to, None, command)
    }

    fn queue_transfer(
        &mut self,
        to: &Region,
        from: Option<&Region>,
        command: Command,
    ) -> Result<()> {
        let regions = [(to, Access::Exclusive)]
            .into_iter()
            .chain(from.map(|from| (from, Access::Copy)));
        if !(regions.clone()).all(|(region, _)| region.block().belongs_to(&self.runtime)) {
            return Err(Error::Unsupported(
                "a stream cannot copy the memory of another `Device`; allocate it on this one"
                    .into(),
            ));
        }
        if to.len() == 0 {
            return Ok(());
        }
        self.make_room("a copy")?;
        if !self.batches.claim(regions) {
            return Err(Error::InUse { kernel: None });
        }
        // SAFETY: the regions are of the command's size, and the claims keep them, and keep them apart.
        unsafe { self.raw.push(command) }
    }
}
