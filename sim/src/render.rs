//! Prints a finding the way that rustc prints an error.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use crate::source::demangle;
use crate::{Finding, FindingKind, Frame, Hang, Site};

/// The most steps of a cycle that are printed.
const MAX_STEPS: usize = 12;
/// A kernel of a template library can have a name of thousands of characters.
const MAX_NAME_CHARS: usize = 120;

impl Display for FindingKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hang(Hang::OwnWave) => "hang: lanes waiting on their own wave",
            Self::Hang(Hang::NotResident) => "hang: waiting for a workgroup that is not resident",
            Self::Hang(Hang::DivergentBarrier) => "hang: divergent barrier",
            Self::Hang(Hang::EachOther) => "hang: waves waiting on each other",
            Self::StaleRead => "unsynchronised access: stale read",
            Self::LostWrite => "unsynchronised access: lost write",
            Self::OutOfBounds => "access out of bounds",
            Self::Trap => "trap",
            Self::Timeout => "timeout",
            Self::Uninitialised => "use of memory that was never written",
            Self::MissingWait => "missing wait",
            Self::DroppedAtomic => "atomic that host memory drops",
            Self::Assertion => "failed assertion",
            Self::NotCooperative => "grid.sync() without a cooperative launch",
        })
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {:#x}: ", self.instruction, self.pc)?;
        write!(f, "kernel {}, {}", demangle(&self.kernel), self.threads())?;
        self.source().map_or(Ok(()), |it| write!(f, ", {it}"))
    }
}

/// Prints `file:line:column`, with the file relative to the current directory if it is in there.
impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (file, here) = (Path::new(&self.file), std::env::current_dir());
        let relative = here.ok().and_then(|here| file.strip_prefix(here).ok());
        write!(f, "{}", relative.unwrap_or(file).display())?;
        let numbers = [self.line, self.column].into_iter();
        numbers
            .take_while(|&number| number != 0)
            .try_for_each(|number| write!(f, ":{number}"))
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let sites = || {
            [Some(&self.site), self.other.as_ref()]
                .into_iter()
                .flatten()
        };
        let lines = sites().filter_map(Site::source).map(|frame| frame.line);
        let gutter = " ".repeat(lines.max().unwrap_or(0).to_string().len());
        match self.kind {
            // With no cycle, there may be no second wave either.
            FindingKind::Hang(Hang::EachOther) if self.cycle.is_empty() => {
                writeln!(f, "hang: a wait that nothing will end")?;
            }
            kind if self.uncertain => writeln!(f, "{kind} (uncertain)")?,
            kind => writeln!(f, "{kind}")?,
        }
        writeln!(f, "{gutter} {}", self.detail)?;
        for (site, arrow) in sites().zip(["-->", ":::"]) {
            site.snippet(f, &gutter, arrow)?;
        }
        let mut note = |label: &str, text: &dyn Display| writeln!(f, "{gutter} = {label}: {text}");
        for waiter in self.cycle.iter().take(MAX_STEPS) {
            let site = &waiter.site;
            let at = site
                .source()
                .map_or(format!("{:#x}", site.pc), Frame::to_string);
            let place = waiter.place.as_ref().map(|it| format!(" on {it}"));
            let (who, place) = (site.threads(), place.unwrap_or_default());
            note(
                "cycle",
                &format_args!("{who}, at {at}{place}, {}", waiter.reason),
            )?;
        }
        if let Some(more @ 1..) = self.cycle.len().checked_sub(MAX_STEPS) {
            note("cycle", &format_args!("and {more} more steps"))?;
        }
        if let (Some(place), Some(address)) = (&self.place, self.address) {
            note("address", &format_args!("{place}, at {address:#x}"))?;
        }
        if let Some(doubt) = &self.doubt {
            note("note", doubt)?;
        }
        if sites().all(|site| site.frames.is_empty()) {
            let lines = "for source lines, compile C++ with `-gline-tables-only`, or Rust with \
                         `-Cdebuginfo=line-tables-only`";
            note("note", &lines)?;
        }
        note("help", &self.hint)?;
        write!(f, "{gutter} = seed: {}", self.seed)
    }
}

impl Site {
    fn threads(&self) -> String {
        let [x, y, z] = self.workgroup;
        let (wave, lanes) = (self.wave, self.lanes);
        format!("workgroup ({x}, {y}, {z}), wave {wave}, lanes {lanes:#x}")
    }

    fn snippet(&self, f: &mut Formatter<'_>, gutter: &str, arrow: &str) -> fmt::Result {
        let kernel = shortened(&demangle(&self.kernel));
        let instruction = format_args!("`{}` at {:#x}", self.instruction, self.pc);
        let Some(source) = self.source() else {
            writeln!(f, "{gutter}{arrow} kernel {kernel}, {}", self.threads())?;
            return writeln!(f, "{gutter} | {instruction}");
        };
        match &*shortened(&source.function) {
            // Line tables name a function only if another was inlined into it.
            "" => writeln!(f, "{gutter}{arrow} {source}")?,
            function => writeln!(f, "{gutter}{arrow} {source}, in {function}")?,
        }
        let mut indent = 0;
        if let Some(text) = &source.text {
            writeln!(f, "{:>1$} | {text}", source.line, gutter.len())?;
            let before = text.get(..source.column.saturating_sub(1) as usize);
            indent = before.map_or(0, |before| before.chars().count());
        }
        writeln!(f, "{gutter} | {:indent$}^ {}", "", self.threads())?;
        writeln!(f, "{gutter} | {instruction}, in kernel {kernel}")?;
        // Of the library's frames, only the one that the user's line calls says anything.
        let at = self.frames.iter().position(|it| std::ptr::eq(it, source));
        let (inner, outer) = self.frames.split_at(at.unwrap_or(0));
        if let Some(callee) = inner.last() {
            writeln!(
                f,
                "{gutter} | inside {}",
                without_generics(&callee.function)
            )?;
        }
        let callers = outer[1..].iter().filter(|it| !it.library && it.line != 0);
        for caller in callers {
            let function = shortened(&caller.function);
            writeln!(f, "{gutter} | inlined into {function} at {caller}")?;
        }
        Ok(())
    }
}

/// A function's name, cut short if it would fill several lines.
fn shortened(function: &str) -> String {
    match function.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("{}...", &function[..end]),
        None => function.to_owned(),
    }
}

/// A function's name without its generic arguments, which can fill several lines.
fn without_generics(function: &str) -> &str {
    match function.split_once('<') {
        Some((name, _)) if !name.is_empty() && !name.ends_with("operator") => name,
        _ => function,
    }
}
