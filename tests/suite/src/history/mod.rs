//! Histories of the calls on a collection, and whether a sequential one could have given their results.
//!
//! A call takes effect at some moment between its two ticks of a shared clock. No value is written
//! twice, so a result names the call that it came from, and no check has to search.

mod container;
mod map;

use anyhow::{Result, ensure};
use contention::{Op, Plain, Record};
use fastrand::Rng;
use wavelock::atomic::Atomic;
use wavelock_host::{Buffer, Error, Object, Remote};

pub(crate) use self::container::{check_pool, check_queue};
pub(crate) use self::map::check_map;
use crate::trial::Trial;

/// The calls of one launch or several.
pub(crate) struct History<'a> {
    trial: &'a Trial<'a>,
    rng: Rng,
    clock: Object<Atomic<u32>>,
    notes: Buffer<Plain<u64>>,
    pub(crate) records: Vec<Record>,
}

impl<'a> History<'a> {
    /// An empty one, with room for that many `launches`.
    pub(crate) fn new(trial: &'a Trial, launches: usize) -> Result<Self> {
        Ok(Self {
            trial,
            rng: Rng::with_seed(trial.seed),
            clock: trial.zeroed_object()?,
            notes: trial.array(launches * calls_per_launch(trial) + 1)?,
            records: Vec::new(),
        })
    }

    /// Has `plan` choose the operation and key of each call, and `launch` make them.
    pub(crate) fn record(
        &mut self,
        mut plan: impl FnMut(usize, &mut Rng) -> (Op, u32),
        launch: impl FnOnce(
            &mut Buffer<Record>,
            &Remote<Atomic<u32>>,
            &Remote<[Plain<u64>]>,
        ) -> Result<(), Error>,
    ) -> Result<()> {
        let len = calls_per_launch(self.trial);
        let mut records = self.trial.array(len)?;
        records.write_from((0..len).map(|i| {
            let (op, key) = plan(i, &mut self.rng);
            planned(op, key, (self.records.len() + i + 1) as u32)
        }))?;
        launch(&mut records, &self.clock, &self.notes)?;
        self.records.extend(records.read()?);
        Ok(())
    }

    /// How many calls of this kind have `found` that.
    pub(crate) fn count(&self, op: Op, found: u32) -> usize {
        let is_it = |record: &&Record| (record.op, record.found) == (op, found);
        self.records.iter().filter(is_it).count()
    }

    /// Fails unless there is such a call, so that a case tests what it claims to.
    pub(crate) fn ensure_some(&self, op: Op, found: u32) -> Result<()> {
        ensure!(self.count(op, found) > 0, "no {op:?} found {found:#x}");
        Ok(())
    }
}

/// An even number, of which each thread has at least two.
pub(crate) fn calls_per_launch(trial: &Trial) -> usize {
    2 * trial.threads().max(150)
}

/// An `Insert` in that many of a hundred calls, and otherwise a `Remove`.
pub(crate) fn insert_or_remove(percent: u32, rng: &mut Rng) -> Op {
    match rng.u32(..100) < percent {
        true => Op::Insert,
        false => Op::Remove,
    }
}

/// A call that has yet to be made.
pub(crate) fn planned(op: Op, key: u32, value: u32) -> Record {
    Record {
        op,
        key,
        value,
        found: Record::DAMAGED,
        start: 0,
        end: 0,
    }
}

/// The first tick after all the calls.
fn end_of(records: &[Record]) -> u32 {
    records.iter().map(|call| call.end + 1).max().unwrap_or(0)
}

/// For the moment after each tick, the number of spans that hold it.
struct Coverage(Vec<i32>);

impl Coverage {
    /// Each span is from one tick to another, and is cut off at `end`.
    fn new(spans: impl Iterator<Item = (u32, u32)>, end: u32) -> Self {
        let mut counts = vec![0; end as usize + 1];
        for (from, to) in spans.filter(|(from, to)| from < to) {
            counts[from.min(end) as usize] += 1;
            counts[to.min(end) as usize] -= 1;
        }
        for tick in 1..counts.len() {
            counts[tick] += counts[tick - 1];
        }
        Self(counts)
    }

    /// Tells whether the count `fits` at some moment of a call.
    fn at_some_moment(&self, fits: impl Fn(usize) -> bool) -> impl Fn(&Record) -> bool {
        let mut before = vec![0_u32];
        for (tick, &count) in self.0.iter().enumerate() {
            before.push(before[tick] + u32::from(fits(count as usize)));
        }
        move |call| before[call.end as usize] > before[call.start as usize]
    }

    /// Fails if a call found no room while these spans, in which values may have been there, were few.
    fn justifies_full(&self, records: &[Record], capacity: usize) -> Result<()> {
        let may_be_full = self.at_some_moment(|count| count >= capacity);
        for call in records.iter().filter(|call| call.found == Record::FULL) {
            ensure!(may_be_full(call), "there was room throughout {call:?}");
        }
        Ok(())
    }
}

/// Records from rows of `(op, key, found, start, end)`. Their values count from 1.
#[cfg(test)]
fn rows(rows: &[(Op, u32, u32, u32, u32)]) -> Vec<Record> {
    let record = |(&(op, key, found, start, end), value)| Record {
        found,
        start,
        end,
        ..planned(op, key, value)
    };
    rows.iter().zip(1..).map(record).collect()
}
