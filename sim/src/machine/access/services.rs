//! Accesses through the hidden arguments, which go to the [runtime](crate::runtime).

use super::{Route, flat};
use crate::Error;
use crate::event::Event;
use crate::isa::{Access, AccessKind, lanes_of};
use crate::machine::findings::Stop;
use crate::machine::turn::Turn;
use crate::memory::Update;
use crate::runtime::{Operation, Output, PrintBuffer, Refusal, Service};

impl Turn<'_> {
    /// Serves those lanes without memory that address a service, and takes them out of the access.
    #[cold]
    pub(super) fn serve_lanes(
        &mut self,
        access: &mut Access,
        route: &mut Route,
    ) -> Result<(), Stop> {
        let (size, mut served) = (usize::from(access.size), 0);
        for lane in lanes_of(route.bad) {
            let address = flat(access, lane);
            self.check_cooperative(address, size)?;
            if let Some(counter) = self.grid_counter_at(address) {
                access.redirect(lane, counter);
                continue;
            }
            let operation = match access.kind {
                AccessKind::Store => Operation::Store(&access.data[lane][..size]),
                _ => Update::of(access, lane).map_or(Operation::Load, Operation::Update),
            };
            let mut old = [0; 16];
            if self.serve(address, operation, &mut old[..size])? {
                access.data[lane] = old;
                served |= 1 << lane;
            }
        }
        if served != 0 {
            // To print a value is to use it.
            let stored = std::mem::take(&mut self.wave().flow.stored);
            let host = Route {
                host: served,
                ..Route::default()
            };
            self.check_stored_value(access, host, &stored);
            self.emit(Event::Compute);
            self.keep_pace();
        }
        access.lanes &= !served;
        *route = match access.lanes {
            0 => Route::default(),
            _ => self.route(access),
        };
        Ok(())
    }

    /// Performs one operation, and says whether `address` belongs to a service.
    pub(super) fn serve(
        &mut self,
        address: u64,
        operation: Operation,
        old: &mut [u8],
    ) -> Result<bool, Stop> {
        let Some((service, offset)) = Service::at(address) else {
            return Ok(false);
        };
        let served = match service {
            Service::Hostcall => {
                let buffer = self.group.waves[self.index]
                    .hostcall
                    .get_or_insert_default();
                buffer.access(offset, operation, old, &mut self.machine.output)
            }
            Service::PrintBuffer => self
                .print_buffer()
                .and_then(|buffer| buffer.access(offset, operation, old)),
            Service::Grid => self.read_grid_info(offset, old),
            _ => Err(service.refusal()),
        };
        if let Err(Refusal(what)) = served {
            return Err(self.refuse(&format!("the simulator does not support {what}")));
        }
        if self.machine.output.is_full() {
            return Err(Stop::Error(Error::TooLarge {
                what: "the text that kernels have printed",
                limit: Output::LIMIT as u64,
            }));
        }
        Ok(true)
    }

    fn print_buffer(&mut self) -> Result<&mut PrintBuffer, Refusal> {
        let dispatch = self.dispatch_mut();
        let buffer = match dispatch.print_buffer.take() {
            Some(buffer) => buffer,
            None => PrintBuffer::new(dispatch.launch.module.code().printf_formats())?,
        };
        Ok(dispatch.print_buffer.insert(buffer))
    }
}
