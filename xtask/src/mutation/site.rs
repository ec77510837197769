//! Finding the fences and orderings in source text, and taking one out.

use std::fmt;

const ORDERINGS: [&str; 4] = ["Acquire", "Release", "AcqRel", "SeqCst"];

/// A line that orders memory: a fence, or an atomic access that is not relaxed.
#[derive(Debug)]
pub(super) struct Site {
    /// Its file's path below `device/src`.
    pub(super) file: String,
    /// Its function, `fence` if it is one, and its ordering if written there: `drop fence Release`.
    pub(super) name: String,
    line: usize,
    /// The whole file, without this fence or with this access relaxed.
    pub(super) mutated: String,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device/src/{}:{} ({})", self.file, self.line, self.name)
    }
}

/// The sites in `source`, which rustfmt has laid out, up to its tests.
pub(super) fn find(file: &str, source: &str) -> Vec<Site> {
    let lines: Vec<_> = source.lines().collect();
    let (mut sites, mut function, mut import_goes_on) = (Vec::new(), "", false);
    for (index, line) in lines.iter().map(|line| line.trim()).enumerate() {
        if line.starts_with("#[cfg(") && line.contains("test") {
            break;
        }
        let is_import = import_goes_on || line.starts_with("use ");
        import_goes_on = is_import && !line.ends_with(';');
        if is_import || line.starts_with("//") {
            continue;
        }
        if let Some((_, signature)) = line.split_once("fn ") {
            function = signature.split(['(', '<']).next().unwrap_or(signature);
        }
        let ordering = ORDERINGS.into_iter().find(|word| line.contains(word));
        let call = line.strip_prefix("arch::").unwrap_or(line);
        let is_fence = call.starts_with("fence") && call.ends_with(';');
        let words = [Some(function), is_fence.then_some("fence"), ordering];
        let replacement = match ordering {
            _ if is_fence => String::new(),
            Some(ordering) => line.replacen(ordering, "Relaxed", 1),
            None => continue,
        };
        let mutated = [&lines[..index], &[&replacement], &lines[index + 1..]].concat();
        // The file may not import `Relaxed`. A glob import yields to one that does.
        let import = "\nuse core::sync::atomic::Ordering::*;\n";
        sites.push(Site {
            file: file.into(),
            name: Vec::from_iter(words.into_iter().flatten()).join(" "),
            line: index + 1,
            mutated: mutated.join("\n") + import,
        });
    }
    sites
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "\
use crate::{
    atomic::Ordering::Release };
fn unlock<S>(word: &Word) {
    // Pairs with an Acquire.
    fence::<S>(Release);
    word.swap(0, AcqRel);
    word.load(Relaxed);
}

#[cfg(test)]
fn peek(word: &Word) {
    word.load(Acquire);
}";

    #[test]
    fn fences_and_ordered_accesses_are_found_in_code_alone() {
        let found: Vec<_> = find("a.rs", SOURCE).iter().map(Site::to_string).collect();
        let expected = [
            "device/src/a.rs:5 (unlock fence Release)",
            "device/src/a.rs:6 (unlock AcqRel)",
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_mutant_lacks_one_ordering_and_keeps_the_other() {
        let [fence, swap] = &find("a.rs", SOURCE)[..] else {
            panic!("there are two sites");
        };
        assert!(!fence.mutated.contains("fence") && fence.mutated.contains("swap(0, AcqRel)"));
        assert!(swap.mutated.contains("fence") && swap.mutated.contains("swap(0, Relaxed)"));
    }
}
