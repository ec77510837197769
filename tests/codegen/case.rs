//! Whether one kernel's instructions are those that the table gives.

use std::collections::BTreeSet;

use crate::listing::{Access, Event};
use crate::table::{Counter, Model, Row, SCOPES};

const INTEGERS: [&str; 6] = ["u32", "i32", "u64", "i64", "usize", "isize"];
const FLOATS: [&str; 2] = ["f32", "f64"];
const UPDATES: [&str; 7] = [
    "swap",
    "compare_exchange",
    "compare_exchange_weak",
    "add",
    "sub",
    "max",
    "min",
];
const BITWISE: [&str; 3] = ["and", "or", "xor"];
const ORDERINGS: [&str; 5] = ["Relaxed", "Acquire", "Release", "AcqRel", "SeqCst"];

macro_rules! require {
    ($condition:expr, $($complaint:tt)*) => {
        if !$condition {
            return Err(format!($($complaint)*));
        }
    };
}

#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub(crate) scope: &'static str,
    number: &'static str,
    operation: &'static str,
    pub(crate) ordering: &'static str,
}

impl Case {
    /// Every legal combination.
    pub(crate) fn all() -> Vec<Self> {
        let mut operations = vec![("u32", "fence")];
        for number in INTEGERS.into_iter().chain(FLOATS) {
            let bitwise = BITWISE.into_iter().filter(|_| INTEGERS.contains(&number));
            operations.extend(
                ["load", "store"]
                    .into_iter()
                    .chain(UPDATES)
                    .chain(bitwise)
                    .map(|operation| (number, operation)),
            );
        }
        let mut cases = Vec::new();
        for (number, operation) in operations {
            let is_legal = |&ordering: &&str| {
                !matches!(
                    (operation, ordering),
                    ("load", "Release" | "AcqRel")
                        | ("store", "Acquire" | "AcqRel")
                        | ("fence", "Relaxed")
                )
            };
            for ordering in ORDERINGS.into_iter().filter(is_legal) {
                cases.extend(SCOPES.map(|scope| Self {
                    scope,
                    number,
                    operation,
                    ordering,
                }));
            }
        }
        cases
    }

    /// The same operation at another scope.
    pub(crate) fn at(self, scope: &'static str) -> Self {
        Self { scope, ..self }
    }

    pub(crate) fn kernel(self) -> String {
        [self.scope, self.number, self.operation, self.ordering].join(".")
    }

    /// Says how `events` depart from the model, if they do.
    pub(crate) fn check(self, model: &Model, events: &[Event]) -> Result<(), String> {
        require!(
            !events
                .iter()
                .any(|event| matches!(event, Event::NotInline(_))),
            "it makes a call or uses the stack"
        );
        let row = model.row(self.scope);
        let write_back = if self.releases() { row.write_back } else { &[] };
        let invalidate = if self.acquires() { row.invalidate } else { &[] };
        let (mut write_backs, mut invalidates) = (Vec::new(), Vec::new());
        for event in events {
            match event {
                Event::WriteBack(text) => write_backs.push(text),
                Event::Invalidate(text) => invalidates.push(text),
                _ => {}
            }
        }
        require!(
            write_backs == write_back,
            "the write-backs should be {write_back:?}"
        );
        require!(
            invalidates == invalidate,
            "the invalidates should be {invalidate:?}"
        );

        if self.operation == "fence" {
            self.check_fence(row, events)
        } else {
            self.check_access(model, row, events)
        }
    }

    fn check_access(self, model: &Model, row: Row, events: &[Event]) -> Result<(), String> {
        let mut accesses = events
            .iter()
            .enumerate()
            .filter_map(|(at, event)| match event {
                Event::Access(access) => Some((at, access)),
                _ => None,
            });
        let (at, access) = accesses.next_back().ok_or("it has no access")?;
        let expected = self.access(model, row);
        require!(*access == expected, "the access should be {expected:?}");
        // A loop starts from a guess, which need not be fresh.
        let is_loop = expected.name == "cmpswap" && !self.operation.starts_with("compare");
        require!(
            accesses
                .map(|(_, other)| &other.name)
                .eq(is_loop.then_some("load")),
            "it has other accesses"
        );

        let (before, after) = (&events[..at], &events[at + 1..]);
        require!(
            !before.iter().any(is_invalidate) && !after.iter().any(is_write_back),
            "it is fenced on the wrong side"
        );
        if self.releases() || self.ordering == "SeqCst" {
            require!(
                before.iter().filter(|event| is_plain(event)).count() == 2,
                "an earlier access moved past it"
            );
            require!(
                is_drained(before, row.wait),
                "it should first wait for {:?}",
                row.wait
            );
        }
        if self.acquires() {
            require!(
                after.iter().filter(|event| is_plain(event)).count() >= 2,
                "a later access moved ahead of it"
            );
        }
        if let Some(first) = events.iter().position(is_invalidate) {
            require!(
                is_drained(&events[at..first], &[Counter::Loads]),
                "it should be waited for before the invalidate"
            );
            let last = events.iter().rposition(is_invalidate).unwrap_or(first);
            require!(
                events[last..]
                    .iter()
                    .filter(|event| is_plain(event))
                    .count()
                    >= 2,
                "a later access moved ahead of the invalidate"
            );
        }
        Ok(())
    }

    fn check_fence(self, row: Row, events: &[Event]) -> Result<(), String> {
        let plain: Vec<_> = (0..events.len())
            .filter(|&at| is_plain(&events[at]))
            .collect();
        require!(
            plain.len() == 4,
            "it should stand between two plain accesses and two more"
        );
        let fence = plain[1]..plain[2];
        let mut caches = (0..events.len())
            .filter(|&at| is_invalidate(&events[at]) || is_write_back(&events[at]));
        require!(
            caches.all(|at| fence.contains(&at)),
            "an access moved across it"
        );
        let end = events.iter().position(is_invalidate).unwrap_or(fence.end);
        require!(
            !events[end..].iter().any(is_write_back),
            "it writes back after it invalidates"
        );
        // With no cache to invalidate, an acquire has no reason to wait for global memory.
        let is_free = !self.releases() && row.invalidate.is_empty();
        let mut wait = row.wait.to_vec();
        wait.retain(|&counter| counter == Counter::Lds || !is_free);
        require!(
            is_drained(&events[..end], &wait),
            "it should wait for {wait:?}"
        );
        Ok(())
    }

    /// The one instruction that does the work, or that a loop repeats.
    fn access(self, model: &Model, row: Row) -> Access {
        let is_float = FLOATS.contains(&self.number);
        // PCIe carries only add, swap and compare-and-swap.
        let may_cross_pcie = self.scope == "System";
        let name = match self.operation {
            "load" | "store" | "swap" => self.operation.into(),
            "add" if !is_float => "add".into(),
            _ if may_cross_pcie => "cmpswap".into(),
            "add" | "sub" if model.native_float_add.contains(&self.number) => "fadd".into(),
            "sub" | "and" | "or" | "xor" if !is_float => self.operation.into(),
            "max" | "min" if !is_float => format!(
                "{}{}",
                if self.number.starts_with('i') {
                    's'
                } else {
                    'u'
                },
                self.operation
            ),
            _ => "cmpswap".into(),
        };
        let [load, store, update] = row.bits;
        let bits = match self.operation {
            "load" => load,
            "store" => store,
            _ => update,
        };
        Access {
            name,
            width: if self.number.ends_with("32") { 32 } else { 64 },
            bits: bits.into(),
        }
    }

    fn acquires(self) -> bool {
        self.operation != "store" && ["Acquire", "AcqRel", "SeqCst"].contains(&self.ordering)
    }

    fn releases(self) -> bool {
        self.operation != "load" && ["Release", "AcqRel", "SeqCst"].contains(&self.ordering)
    }
}

/// Whether `counters` are zero after `events`. LLVM drops a wait that it knows to be idle, so this follows
/// what is in flight, and does not look for particular waits.
fn is_drained(events: &[Event], counters: &[Counter]) -> bool {
    let mut in_flight = BTreeSet::new();
    for event in events {
        match event {
            Event::Plain(occupied) => in_flight.extend(occupied),
            Event::Access(_) => in_flight.extend([Counter::Loads]),
            Event::WriteBack(_) => in_flight.extend([Counter::Stores]),
            Event::Wait(zero) => in_flight.retain(|counter| !zero.contains(counter)),
            Event::Invalidate(_) | Event::NotInline(_) => {}
        }
    }
    counters.iter().all(|counter| !in_flight.contains(counter))
}

fn is_plain(event: &Event) -> bool {
    matches!(event, Event::Plain(_))
}

fn is_write_back(event: &Event) -> bool {
    matches!(event, Event::WriteBack(_))
}

fn is_invalidate(event: &Event) -> bool {
    matches!(event, Event::Invalidate(_))
}
