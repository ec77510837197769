//! The plot that is read at a glance: `combine` beside the best peer and libcu++, on drawn keys.

use svg::{
    Document, Node,
    node::element::{Circle, Line},
};

use crate::{
    contender::{COMBINE, PEER_BINARY},
    plot::{INK, OURS, PEERS, page, text},
    report::{Row, fastest, figure},
};

const WORKLOADS: [(&str, &str); 7] = [
    ("keys_zipf", "A million locks, Zipf 0.99"),
    ("keys_16", "16 locks"),
    ("keys_1024", "1,024 locks"),
    ("keys_uniform", "A million locks, uniform"),
    ("keys_one_in_32", "One lock, a thread in 32"),
    ("keys_one_a_group", "One lock, a thread a workgroup"),
    ("keys_one_lock", "One lock, every thread"),
];

const WIDTH: f64 = 900.0;
/// Where the axis starts and ends.
const AXIS: (f64, f64) = (250.0, 660.0);
/// The right edges of the two columns of ratios.
const COLUMNS: [f64; 2] = [780.0, 880.0];
const TOP: f64 = 92.0;
const LINE: f64 = 48.0;
const GREY: &str = "#6e7781";
const RULE: &str = "#e1e4e8";

/// A workload's title, our time, and the times of the best peer and libcu++.
type Entry = (&'static str, f64, [Option<f64>; 2]);

fn entries(rows: &[Row]) -> Vec<Entry> {
    let entry = |(workload, title)| {
        let time = |admits: fn(&Row) -> bool| Some(fastest(rows, workload, admits)?.1);
        let rivals = [
            time(|row| row.peer),
            time(|row| row.contender == PEER_BINARY.label),
        ];
        Some((title, time(|row| row.contender == COMBINE.label)?, rivals))
    };
    WORKLOADS.into_iter().filter_map(entry).collect()
}

/// Draws a line for each workload on drawn keys in which `combine` was timed, if there is one.
pub(crate) fn draw(rows: &[Row]) -> Option<Document> {
    let entries = entries(rows);
    let times = entries
        .iter()
        .flat_map(|&(_, ours, [best, libcu])| [Some(ours), best, libcu]);
    let logs = times.flatten().map(f64::log10);
    let low = logs.clone().reduce(f64::min)?.floor();
    let high = logs.reduce(f64::max)?.floor() + 1.0;
    let x =
        |nanos: f64| (AXIS.0 + (nanos.log10() - low) / (high - low) * (AXIS.1 - AXIS.0)).round();
    let bottom = TOP + LINE * entries.len() as f64;

    let mut page = page(WIDTH, bottom + 32.0).set("font-size", 13);
    page.append(
        text(
            "Nanoseconds for a critical section; left is faster",
            16.0,
            28.0,
            INK,
        )
        .set("font-size", 17)
        .set("font-weight", "bold"),
    );
    page.append(text(&rows[0].device, 16.0, 48.0, GREY));
    for (label, colour, left) in [
        ("wavelock combine", OURS, 0.0),
        ("best peer", PEERS, 160.0),
        ("libcu++", GREY, 270.0),
    ] {
        page.append(dot(AXIS.0 + left, TOP - 16.0, colour, 6));
        page.append(text(label, AXIS.0 + left + 12.0, TOP - 12.0, colour));
    }
    let right = |label: &str, x, y, colour| text(label, x, y, colour).set("text-anchor", "end");
    page.append(right("wavelock's speed over", COLUMNS[1], TOP - 30.0, INK));
    page.append(right("best peer", COLUMNS[0], TOP - 12.0, PEERS));
    page.append(right("libcu++", COLUMNS[1], TOP - 12.0, GREY));
    let centred =
        |label: String, x, y, colour| text(label, x, y, colour).set("text-anchor", "middle");
    for decade in low as i32..=high as i32 {
        let nanos = 10_f64.powi(decade);
        page.append(rule((x(nanos), TOP), (x(nanos), bottom)));
        let label = format!("{nanos:.*}", (-decade).max(0) as usize);
        page.append(centred(label, x(nanos), bottom + 18.0, GREY));
    }

    for (line, (title, ours, [best, libcu])) in entries.into_iter().enumerate() {
        let y = TOP + LINE * (line as f64 + 0.5);
        page.append(rule((16.0, y - LINE / 2.0), (COLUMNS[1], y - LINE / 2.0)));
        page.append(text(title, 16.0, y + 4.0, INK));
        // Each dot is smaller than the one before, so that level times all show.
        for (nanos, colour, radius, column) in
            [(libcu, GREY, 8, COLUMNS[1]), (best, PEERS, 7, COLUMNS[0])]
        {
            let Some(nanos) = nanos else { continue };
            page.append(dot(x(nanos), y, colour, radius));
            let ratio = right(&format!("{}x", figure(nanos / ours)), column, y + 5.0, INK);
            page.append(ratio.set("font-size", 15).set("font-weight", "bold"));
        }
        page.append(dot(x(ours), y, OURS, 5));
        // Above, below and beside, so that no two labels meet.
        page.append(centred(figure(ours), x(ours), y - 11.0, OURS).set("font-size", 11));
        if let Some(best) = best {
            page.append(centred(figure(best), x(best), y + 19.0, PEERS).set("font-size", 11));
        }
        if let Some(libcu) = libcu {
            page.append(
                text(figure(libcu), x(libcu.max(ours)) + 12.0, y + 4.0, GREY).set("font-size", 11),
            );
        }
    }
    Some(page)
}

fn dot(x: f64, y: f64, colour: &str, radius: u32) -> Circle {
    Circle::new()
        .set("cx", x)
        .set("cy", y)
        .set("r", radius)
        .set("fill", colour)
}

fn rule(from: (f64, f64), to: (f64, f64)) -> Line {
    Line::new()
        .set("x1", from.0)
        .set("y1", from.1)
        .set("x2", to.0)
        .set("y2", to.1)
        .set("stroke", RULE)
}
