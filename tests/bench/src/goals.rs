//! The speed-ups that the project holds itself to, as ratios within one run.

use std::io::{self, Write};

use crate::{
    contender::{self as who, Contender},
    report::{Row, figure},
};

/// What a contender is compared with.
enum Against {
    Rival(Contender),
    BestPeer,
    /// Itself, in the named workload.
    ItselfIn(&'static str),
}
use Against::{BestPeer, ItselfIn, Rival};

const LIBCU: Against = Rival(who::PEER_BINARY);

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
    ("transfers_16", who::WITH_BOTH, BestPeer, 1.0),
    ("transfers_1024", who::WITH_BOTH, BestPeer, 1.0),
    ("transfers_65536", who::WITH_BOTH, BestPeer, 1.0),
    ("transfers_1048576", who::WITH_BOTH, BestPeer, 1.0),
];

/// Prints each goal for which `rows` has both times.
pub(crate) fn print(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    let fastest = |workload: &str, admits: &dyn Fn(&Row) -> bool| {
        let rows = rows
            .iter()
            .filter(|row| row.workload == workload && admits(row));
        rows.filter_map(Row::median_ns).reduce(f64::min)
    };
    let time =
        |workload: &str, who: &Contender| fastest(workload, &|row| row.contender == who.label);

    writeln!(
        out,
        "\nThroughput against the goals, which are set for an H100 or H200:"
    )?;
    for (workload, ours, against, goal) in GOALS {
        let (rival, rival_ns) = match against {
            Rival(rival) => (rival.label, time(workload, rival)),
            BestPeer => ("the best peer", fastest(workload, &|row| row.peer)),
            ItselfIn(other) => (*other, time(other, ours)),
        };
        if let Some((ours_ns, rival_ns)) = time(workload, ours).zip(rival_ns) {
            let ratio = rival_ns / ours_ns;
            let verdict = if ratio >= *goal { "met" } else { "MISSED" };
            let (label, ratio, goal) = (ours.label, figure(ratio), figure(*goal));
            writeln!(
                out,
                "  {workload:<28} {label:<20} {ratio:>6}x {rival:<26} goal {goal:>5}x  {verdict}"
            )?;
        }
    }
    Ok(())
}
