//! The times as a dot plot on a logarithmic axis.

use svg::{
    Document, Node,
    node::element::{Circle, Group, Line, Rectangle, Text},
};

use crate::report::{Row, figure};

const LINE: f64 = 15.0;
const LABELS: f64 = 200.0;
const DECADE: f64 = 36.0;
const TOP: f64 = 64.0;
pub(crate) const OURS: &str = "#0969da";
pub(crate) const PEERS: &str = "#bc4c00";
pub(crate) const INK: &str = "#24292f";

/// Draws the timed `rows` in two columns, or nothing if there are none.
pub(crate) fn draw(rows: &[Row]) -> Option<Document> {
    let timed: Vec<(&Row, f64)> = rows
        .iter()
        .filter_map(|row| Some((row, row.median_ns()?)))
        .collect();
    let logs = || timed.iter().map(|(_, nanos)| nanos.log10());
    let (low, high) = (
        logs().reduce(f64::min)?.floor(),
        logs().reduce(f64::max)?.ceil(),
    );
    let column_width = LABELS + (high - low + 1.5) * DECADE;

    let groups: Vec<_> = timed
        .chunk_by(|a, b| a.0.workload == b.0.workload)
        .collect();
    let half = (timed.len() + groups.len()) as f64 * LINE / 2.0;
    let (mut marks, mut left, mut y, mut height) = (Group::new(), 0.0, TOP, TOP);
    for group in groups {
        if y > TOP + half {
            (left, y) = (column_width, TOP);
        }
        let x = |nanos: f64| (left + LABELS + (nanos.log10() - low) * DECADE).round();
        marks.append(text(group[0].0.heading(), left + 12.0, y, INK).set("font-weight", "bold"));
        for &(row, nanos) in group {
            y += LINE;
            let colour = if row.peer { PEERS } else { OURS };
            let stem = Line::new()
                .set("x1", left + LABELS)
                .set("x2", x(nanos))
                .set("y1", y - 4.0)
                .set("y2", y - 4.0);
            marks.append(stem.set("stroke", colour).set("stroke-opacity", 0.35));
            marks.append(
                Circle::new()
                    .set("cx", x(nanos))
                    .set("cy", y - 4.0)
                    .set("r", 4)
                    .set("fill", colour),
            );
            marks.append(text(&row.contender, left + 24.0, y, colour));
            marks.append(text(figure(nanos), x(nanos) + 8.0, y, INK));
        }
        y += LINE + 5.0;
        height = height.max(y);
    }

    let width = (left + column_width).max(560.0);
    let legend = "Nanoseconds per operation (per phase for barriers), logarithmic; left is faster. Blue is wavelock.";
    let mut page = page(width, height)
        .add(text(&timed[0].0.device, 12.0, 22.0, INK).set("font-size", 15))
        .add(text(legend, 12.0, 40.0, INK));
    page.append(marks);
    Some(page)
}

/// An empty page. It is white, so that it can be read in a dark theme too.
pub(crate) fn page(width: f64, height: f64) -> Document {
    let paper = Rectangle::new().set("width", width).set("height", height);
    Document::new()
        .set("viewBox", (0.0, 0.0, width, height))
        .set("font-family", "sans-serif")
        .set("font-size", 11)
        .add(paper.set("fill", "white"))
}

pub(crate) fn text(content: impl Into<String>, x: f64, y: f64, colour: &str) -> Text {
    Text::new(content)
        .set("x", x)
        .set("y", y)
        .set("fill", colour)
}
