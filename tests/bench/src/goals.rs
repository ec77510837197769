//! The speed-ups that the project holds itself to, as ratios within one run.

use std::io::{self, Write};

use crate::{
    contender::{self as who, Contender},
    report::{Row, fastest, figure},
};

/// What a contender is compared with.
#[derive(Clone, Copy)]
enum Against {
    Rival(Contender),
    /// The faster of two forms of one peer.
    Either(Contender, Contender),
    BestPeer,
    /// Itself, in the named workload.
    ItselfIn(&'static str),
}
use Against::{BestPeer, Either, ItselfIn, Rival};

const LIBCU: Against = Rival(who::PEER_BINARY);

const EXPERT_TURNS: Against = Either(who::EXPERT_TURNS, who::DIVERGENT_TURNS);

/// What `combine` must reach against the best peer on drawn keys, and what it aims for.
const COMBINING: &[(&str, f64, Option<f64>)] = &[
    ("keys_zipf", 4.0, Some(20.0)),
    ("keys_16", 5.0, Some(20.0)),
    ("keys_1024", 2.0, Some(5.0)),
    ("keys_uniform", 0.95, Some(1.1)),
    ("keys_one_in_32", 5.0, Some(20.0)),
    ("keys_one_a_group", 6.0, Some(25.0)),
    // Here the aim is the floor, which is measured.
    ("keys_one_lock", 2.0, None),
];

/// A workload, our contender, its rival, and the least ratio of their throughputs.
const GOALS: &[(&str, Contender, Against, f64)] = &[
    ("one_lock", who::WITH, LIBCU, 40.0),
    ("one_lock", who::WITH, BestPeer, 9.0),
    ("one_lock", who::WORKGROUP, LIBCU, 250.0),
    ("one_lock_1024_a_group", who::WORKGROUP, LIBCU, 250.0),
    ("one_lock_one_thread_a_group", who::WITH, LIBCU, 2.0),
    ("one_lock_one_thread_a_group", who::WITH, BestPeer, 0.95),
    ("locks_1024", who::WITH, LIBCU, 1.0),
    ("locks_65536", who::WITH, LIBCU, 1.0),
    ("locks_1048576", who::WITH, LIBCU, 1.0),
    ("fetch_incr", who::FETCH_INCR, BestPeer, 0.95),
    ("one_lock", who::WITH, ItselfIn("one_lock_tenth"), 1.0 / 1.2),
    (
        "one_lock_tenfold",
        who::WITH,
        ItselfIn("one_lock"),
        1.0 / 1.2,
    ),
    ("binary_semaphore", who::BINARY, BestPeer, 1.0),
    ("counting_semaphore", who::COUNTING, BestPeer, 1.0),
    ("workgroup_barrier", who::WORKGROUP_BARRIER, BestPeer, 1.0),
    ("workgroup_barrier", who::HARDWARE_BARRIER, BestPeer, 1.0),
    ("agent_barrier", who::BARRIER, BestPeer, 1.0),
    ("grid_barrier_132", who::GRID_BARRIER, BestPeer, 1.0),
    ("grid_barrier_528", who::GRID_BARRIER, BestPeer, 1.0),
    ("read_mostly", who::RWLOCK, Rival(who::MUTEX_READS), 5.0),
    (
        "transfers_16",
        who::WITH_BOTH,
        Rival(who::PEER_TRANSFER),
        5.0,
    ),
    ("transfers_16", who::WITH_BOTH, BestPeer, 1.0),
    ("transfers_1024", who::WITH_BOTH, BestPeer, 1.0),
    ("transfers_65536", who::WITH_BOTH, BestPeer, 1.0),
    ("transfers_1048576", who::WITH_BOTH, BestPeer, 1.0),
    ("wave_reduce", who::COLLECTIVE, BestPeer, 0.95),
    ("wave_reduce_f32", who::COLLECTIVE, BestPeer, 0.95),
    ("wave_scan", who::COLLECTIVE, BestPeer, 0.95),
    ("workgroup_reduce", who::COLLECTIVE, BestPeer, 0.95),
    ("workgroup_reduce_f32", who::COLLECTIVE, BestPeer, 0.95),
    ("workgroup_scan", who::COLLECTIVE, BestPeer, 0.95),
    ("queued_launch", who::QUEUED, Rival(who::RUNTIME), 1.0 / 1.2),
];

/// The same for the collections, with what each aims for.
const COLLECTIONS: &[(&str, Contender, Against, f64, Option<f64>)] = &[
    ("map_count", who::COUNTS, BestPeer, 0.9, Some(1.2)),
    ("map_count_zipf", who::COUNTS, BestPeer, 0.9, Some(3.0)),
    ("map_look_up", who::FROZEN, BestPeer, 0.9, Some(1.2)),
    ("map_look_up_zipf", who::FROZEN, BestPeer, 0.9, Some(1.2)),
    ("map_85_count", who::COUNTS, BestPeer, 0.8, Some(1.2)),
    ("map_85_count_zipf", who::COUNTS, BestPeer, 0.8, Some(1.2)),
    ("map_85_look_up", who::FROZEN, BestPeer, 0.8, Some(1.2)),
    ("map_85_look_up_zipf", who::FROZEN, BestPeer, 0.8, Some(1.2)),
    ("map_records_insert", who::RECORDS, BestPeer, 1.0, None),
    ("map_records", who::RECORDS, BestPeer, 1.0, None),
    ("map_records_zipf", who::RECORDS, BestPeer, 4.0, Some(20.0)),
    ("queue_push", who::FIFO, BestPeer, 1.0, Some(3.0)),
    ("queue_pop", who::FIFO, BestPeer, 1.0, Some(3.0)),
    ("queue_short_push", who::FIFO, BestPeer, 1.0, Some(3.0)),
    ("queue_short_pop", who::FIFO, BestPeer, 1.0, Some(3.0)),
    ("queue_pairs", who::FIFO, BestPeer, 1.0, Some(3.0)),
    ("queue_pairs", who::FIFO, Rival(who::MUTEX_FIFO), 20.0, None),
    ("pool", who::POOL, Rival(who::MUTEX_POOL), 20.0, None),
];

/// The most memory that the map may take for each byte of cuCollections', and what it aims for.
const MAP_MEMORY: (f64, f64) = (1.5, 1.15);

struct Goal {
    workload: &'static str,
    ours: Contender,
    against: Against,
    least: f64,
    aim: Option<f64>,
}

impl Goal {
    /// The name of the rival, and our throughput over its, if `rows` has both times.
    fn ratio<'a>(&self, rows: &'a [Row]) -> Option<(&'a str, f64)> {
        let is = |who: Contender| move |row: &Row| row.contender == who.label;
        let (_, ours_ns) = fastest(rows, self.workload, is(self.ours))?;
        let (rival, rival_ns) = match self.against {
            Rival(rival) => fastest(rows, self.workload, is(rival)),
            Either(a, b) => fastest(rows, self.workload, |row| is(a)(row) || is(b)(row)),
            BestPeer => fastest(rows, self.workload, |row| row.peer),
            ItselfIn(other) => fastest(rows, other, is(self.ours)),
        }?;
        let name = match self.against {
            ItselfIn(other) => other,
            _ => &rival.contender,
        };
        Some((name, rival_ns / ours_ns))
    }
}

fn all(rows: &[Row]) -> Vec<Goal> {
    let goal = |&(workload, ours, against, least): &_| Goal {
        workload,
        ours,
        against,
        least,
        aim: None,
    };
    let mut goals = Vec::new();
    for &(workload, least, aim) in COMBINING {
        let floor = || Some(goal(&(workload, who::FLOOR, BestPeer, 0.0)).ratio(rows)?.1);
        goals.extend([
            Goal {
                aim: aim.or_else(floor),
                ..goal(&(workload, who::COMBINE, BestPeer, least))
            },
            goal(&(workload, who::COMBINE, Rival(who::WITH), 1.0 / 1.05)),
            goal(&(workload, who::WITH, EXPERT_TURNS, 1.0)),
        ]);
    }
    goals.extend(GOALS.iter().map(goal));
    for &(workload, ours, against, least, aim) in COLLECTIONS {
        let goal = goal(&(workload, ours, against, least));
        goals.push(Goal { aim, ..goal });
    }
    goals
}

/// Prints each goal for which `rows` has both times.
pub(crate) fn print(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "\nThroughput against the goals, which are set for an H100 or H200:"
    )?;
    for goal in all(rows) {
        let Some((rival, ratio)) = goal.ratio(rows) else {
            continue;
        };
        let verdict = |least: f64| if ratio >= least { "met" } else { "MISSED" };
        let (workload, label) = (goal.workload, goal.ours.label);
        let [times, least] = [ratio, goal.least].map(figure);
        write!(
            out,
            "  {workload:<28} {label:<20} {times:>6}x {rival:<30} goal {least:>5}x  {}",
            verdict(goal.least)
        )?;
        if let Some(aim) = goal.aim {
            write!(
                out,
                "; aim {}x {}",
                figure(aim),
                verdict(aim).to_lowercase()
            )?;
        }
        writeln!(out)?;
    }
    print_memory(rows, out)
}

fn print_memory(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    let bytes = |who: Contender| {
        let (row, _) = fastest(rows, "map_count", |row| row.contender == who.label)?;
        row.bytes
    };
    let Some((ours, theirs)) = bytes(who::COUNTS).zip(bytes(who::PEER_CUCO)) else {
        return Ok(());
    };
    let (ratio, (most, aim)) = (ours as f64 / theirs as f64, MAP_MEMORY);
    let verdict = |most: f64| if ratio <= most { "met" } else { "MISSED" };
    writeln!(
        out,
        "The map takes {}x the memory of cuCollections: goal {most}x {}; aim {aim}x {}",
        figure(ratio),
        verdict(most),
        verdict(aim).to_lowercase()
    )
}
