//! The sequential model of a map.
//!
//! Each write names the value that it replaced. So the calls on a key form chains, each from an
//! insertion to a removal, and the chains must not overlap. That test is the one with zones in
//! Gibbons and Korach, "Testing shared memories" (1997).

use anyhow::{Context, Result, ensure};
use contention::{Op, Record};

use super::{Coverage, end_of};

/// The end of a chain that has no removal.
const NEVER: u32 = u32::MAX;

/// The ticks that bound some calls. If the first is the lower, they cannot all be at one moment.
#[derive(Clone, Copy)]
struct Zone {
    first_end: u32,
    last_start: u32,
}

impl Zone {
    const NO_CALLS: Self = Self {
        first_end: NEVER,
        last_start: 0,
    };

    fn of(call: &Record) -> Self {
        Self {
            first_end: call.end,
            last_start: call.start,
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            first_end: self.first_end.min(other.first_end),
            last_start: self.last_start.max(other.last_start),
        }
    }

    /// Both, if the calls of `next` can come after these.
    fn then(self, next: Self) -> Option<Self> {
        (self.last_start < next.first_end).then(|| self.and(next))
    }

    fn is_long(self) -> bool {
        self.first_end < self.last_start
    }
}

/// What became of a value.
#[derive(Clone, Copy)]
struct Value<'a> {
    key: u32,
    reads: Zone,
    ended_by: Option<&'a Record>,
}

fn is_absent(call: &Record) -> bool {
    matches!(call.found, Record::NOTHING | Record::FULL)
}

fn writes(call: &Record) -> bool {
    match call.op {
        Op::Get | Op::Remove => false,
        Op::Insert | Op::UpdateOrInsert => call.found != Record::FULL,
        Op::InsertIfAbsent => call.found == Record::NOTHING,
        Op::Update => call.found != Record::NOTHING,
    }
}

/// Checks the calls on a map that was empty, and now has the entries `left`.
pub(crate) fn check_map(
    records: &[Record],
    capacity: usize,
    left: impl IntoIterator<Item = (u32, u32)>,
) -> Result<()> {
    let mut values = values(records)?;
    let (mut zones, mut perhaps, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for first in records.iter().filter(|call| is_absent(call)) {
        let (mut zone, mut last) = (Zone::of(first), first);
        while writes(last) {
            let value =
                (values[last.value as usize].take()).context("a value was written twice")?;
            let in_order = || format!("the value of {last:?} was found too early, or too late");
            zone = zone.then(value.reads).with_context(in_order)?;
            let Some(next) = value.ended_by else {
                zone.last_start = NEVER;
                kept.push((last.key, last.value));
                break;
            };
            (zone, last) = (zone.then(Zone::of(next)).with_context(in_order)?, next);
        }
        if writes(first) {
            perhaps.push((first.start, if writes(last) { NEVER } else { last.end }));
        }
        zones.push((first, zone));
    }
    ensure!(
        values.iter().all(Option::is_none),
        "some writes replaced each other in a circle"
    );
    check_apart(zones)?;
    Coverage::new(perhaps.into_iter(), end_of(records)).justifies_full(records, capacity)?;

    let mut left = Vec::from_iter(left);
    left.sort_unstable();
    kept.sort_unstable();
    ensure!(left == kept, "the entries are not those last written");
    Ok(())
}

/// Each value that was written, at its number.
fn values(records: &[Record]) -> Result<Vec<Option<Value<'_>>>> {
    let last = records.iter().map(|call| call.value).max().unwrap_or(0);
    let mut values = vec![None; last as usize + 1];
    for call in records.iter().filter(|call| writes(call)) {
        values[call.value as usize] = Some(Value {
            key: call.key,
            reads: Zone::NO_CALLS,
            ended_by: None,
        });
    }
    for call in records.iter().filter(|call| !is_absent(call)) {
        let value = (values.get_mut(call.found as usize))
            .and_then(Option::as_mut)
            .filter(|value| value.key == call.key)
            .with_context(|| format!("{call:?} found a value that its key never had"))?;
        if writes(call) || call.op == Op::Remove {
            let other = value.ended_by.replace(call);
            ensure!(other.is_none(), "{call:?} and {other:?} took one value");
        } else {
            value.reads = value.reads.and(Zone::of(call));
        }
    }
    Ok(values)
}

/// Checks that each call that found its key absent, with its chain, fits between the other chains.
fn check_apart(mut zones: Vec<(&Record, Zone)>) -> Result<()> {
    zones.sort_unstable_by_key(|(first, zone)| (first.key, zone.first_end.min(zone.last_start)));
    let mut present: Option<(&Record, Zone)> = None;
    for (first, zone) in zones {
        if let Some((insert, until)) = present.filter(|(insert, _)| insert.key == first.key) {
            ensure!(
                until.last_start < zone.first_end,
                "{first:?} missed the key, which was there since {insert:?}"
            );
        }
        if zone.is_long() {
            present = Some((first, zone));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use contention::Op::{Get, Insert, Remove, Update};

    use super::*;
    use crate::history::rows;

    /// Key 7 gets the value 1, then 2, and is removed. The `other` call has the value 4.
    fn is_legal(other: (Op, u32, u32, u32, u32), left: &[(u32, u32)]) -> bool {
        let records = rows(&[
            (Insert, 7, 0, 10, 15),
            (Update, 7, 1, 20, 25),
            (Remove, 7, 2, 30, 35),
            other,
        ]);
        check_map(&records, 1, left.iter().copied()).is_ok()
    }

    #[test]
    fn a_lookup_finds_a_value_of_its_own_time() {
        let is_legal = |found, start, end| is_legal((Get, 7, found, start, end), &[]);
        assert!(is_legal(1, 21, 22) && is_legal(2, 21, 22) && is_legal(0, 31, 32));
        assert!(!is_legal(1, 26, 27) && !is_legal(2, 16, 17) && !is_legal(2, 36, 37));
        assert!(!is_legal(0, 16, 29) && !is_legal(Record::DAMAGED, 21, 22));
    }

    #[test]
    fn a_key_is_there_once_and_no_update_is_lost() {
        assert!(is_legal((Insert, 7, 0, 31, 32), &[(7, 4)]));
        assert!(!is_legal((Insert, 7, 0, 31, 32), &[]));
        assert!(!is_legal((Insert, 7, 0, 26, 27), &[(7, 4)]));
        assert!(!is_legal((Update, 7, 1, 21, 22), &[(7, 4)]));
        assert!(!is_legal((Get, 8, 1, 16, 17), &[]));
    }

    #[test]
    fn a_map_is_full_only_at_its_capacity() {
        assert!(is_legal((Insert, 8, Record::FULL, 16, 17), &[]));
        assert!(!is_legal((Insert, 8, Record::FULL, 36, 37), &[]));
    }
}
