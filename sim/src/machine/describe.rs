//! Turns a problem into a finding: looks up its instructions, and says what its address is.

use super::Machine;
use crate::atomics::Mark;
use crate::event::Origin;
use crate::isa::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::memory::Backing;
use crate::problem::{Problem, Step};
use crate::source::demangle;
use crate::{Finding, FindingKind, Waiter};

impl Machine {
    pub(super) fn describe(&self, problem: Problem) -> Finding {
        let site = |origin: Origin| self.dispatches[origin.dispatch as usize].site(origin);
        let waiter = |step: Step| Waiter {
            site: site(step.origin),
            place: step.address.map(|it| self.place(step.origin, it)),
            reason: step.reason,
        };
        let mut first = site(problem.origin);
        if let Some(source) = problem.source {
            first.frames = vec![source];
        }
        let stores_one_constant = problem.kind == FindingKind::LostWrite
            && problem
                .other
                .is_some_and(|other| other.pc == problem.origin.pc)
            && self.dispatches[problem.origin.dispatch as usize]
                .program
                .stores_constant(problem.origin.pc);
        let hint = match stores_one_constant {
            true => {
                "both store the same constant, which is a race in C++ and Rust all the same; \
                 use a relaxed atomic store, or let one thread store"
            }
            false => problem.hint,
        };
        Finding {
            kind: problem.kind,
            detail: problem.detail,
            site: first,
            other: problem.other.map(site),
            address: problem.address,
            seed: self.dispatches[problem.origin.dispatch as usize]
                .options
                .seed,
            place: problem.address.map(|it| self.place(problem.origin, it)),
            hint: hint.to_owned(),
            uncertain: problem.uncertain,
            doubt: problem
                .uncertain
                .then(|| self.doubt(problem.origin).to_owned()),
            cycle: problem.waits.into_iter().map(waiter).collect(),
        }
    }

    fn doubt(&self, origin: Origin) -> &'static str {
        match self.dispatches[origin.dispatch as usize].mark(origin.pc) {
            Mark::Unknown => {
                "atomics would look the same here, and would be no race; to settle it, compile C++ \
                 with `-Xclang -fexperimental-sanitize-metadata=atomics`, or Rust with wavelock-build"
            }
            _ => {
                "one of these is not marked as atomic, but LLVM can lose the mark of such an \
                 instruction; it is no race if the source makes both atomic"
            }
        }
    }

    /// What `address` is to the kernel that `origin` belongs to.
    fn place(&self, origin: Origin, address: u64) -> String {
        let dispatch = &self.dispatches[origin.dispatch as usize];
        let (launch, memory) = (&dispatch.launch, &self.caches.memory);
        let size = dispatch.program.access_size(origin.pc).unwrap_or(1);
        let within = |what: &str, offset: i64| match i64::from(size) {
            size @ 2.. if offset % size == 0 => {
                format!(
                    "{what}, byte {offset} (index {} of {size}-byte items)",
                    offset / size
                )
            }
            _ => format!("{what}, byte {offset}"),
        };
        if dispatch.grid_counter == Some(address) {
            return "the barrier of `grid.sync()`".to_owned();
        }
        let aperture = address >> 32 << 32;
        if let LDS_APERTURE | SCRATCH_APERTURE = aperture {
            let what = if aperture == LDS_APERTURE {
                "LDS"
            } else {
                "scratch"
            };
            return within(what, (address - aperture) as i64);
        }
        let in_image = address.wrapping_sub(launch.module.base);
        if let Some((name, offset)) = launch.module.code().image().static_at(in_image) {
            return within(&format!("static `{}`", demangle(name)), offset as i64);
        }
        // Of the arguments that point into the same allocation, the nearest below the address.
        let params = launch.kernel.params.iter().enumerate();
        let pointers = params.flat_map(|(index, param)| {
            let bytes = &launch.args[param.offset as usize..][..param.size as usize];
            let words = bytes.as_chunks().0.iter();
            words.map(move |&word| (index, address.wrapping_sub(u64::from_le_bytes(word))))
        });
        let near = |&(_, offset): &(usize, u64)| {
            memory.are_together(address, address.wrapping_sub(offset))
        };
        match pointers.filter(near).min_by_key(|&(_, offset)| offset) {
            Some((index, offset)) => {
                let name = launch.kernel.param_names[index].as_ref();
                let name = name.map(|name| format!(" (`{name}`)")).unwrap_or_default();
                within(&format!("argument {index}{name}"), offset as i64)
            }
            None if memory.backing(address, 1) == Some(Backing::Host) => "host memory".to_owned(),
            None => format!("memory {}", memory.describe(dispatch.gpu, address)),
        }
    }
}
