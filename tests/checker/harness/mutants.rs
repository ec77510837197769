//! Deletes the barriers and the waits of correct kernels, one at a time, from their machine code.
//!
//! A compiler emits some waits that cannot matter, so not every mutant is wrong. One that runs must be
//! reported if it lacks a barrier or a wait that its listing shows to be needed, or if any seed
//! gives it a result that the whole kernel cannot have.

use std::collections::HashMap;

use wavelock_sim::CodeObject;

use crate::cases::Case;
use crate::clang::{self, Clang};
use crate::rustc;

const S_NOP: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();
/// No target has this instruction, so a run that gets to it fails.
const UNDEFINED: [u8; 4] = 0xbfff_0000_u32.to_le_bytes();
const SEEDS: u64 = 8;

/// The code with one instruction deleted, and that instruction's place in the file and in its
/// kernel's listing.
struct Mutant {
    code: CodeObject,
    at: usize,
    line: usize,
}

fn patched(file: &[u8], at: usize, word: [u8; 4]) -> Option<CodeObject> {
    let mut bytes = file.to_vec();
    bytes[at..at + 4].copy_from_slice(&word);
    CodeObject::parse(&bytes).ok()
}

fn is_barrier(line: &str) -> bool {
    line == "s_barrier" || line.starts_with("s_barrier_wait")
}

fn is_wait(line: &str) -> bool {
    line.starts_with("s_wait") && !line.contains("alu") && !line.contains("depctr")
}

/// The mutants of each of `kernels`.
fn mutants(file: &[u8], kernels: &[&str]) -> Vec<(usize, Mutant)> {
    let listings = |code: &CodeObject| -> Option<Vec<String>> {
        kernels.iter().map(|it| code.disassemble(it).ok()).collect()
    };
    let whole = listings(&CodeObject::parse(file).unwrap()).unwrap();
    // Both kinds of instruction are one word, which starts with one of these bytes.
    let words = (0..).step_by(4).zip(file.as_chunks::<4>().0);
    let words = words.filter(|(_, word)| matches!(word[3], 0xbb | 0xbc | 0xbf));
    let (mut mutants, mut wanted) = (Vec::new(), HashMap::new());
    for (at, word) in words.filter(|(_, word)| **word != S_NOP) {
        if wanted.get(word) == Some(&false) {
            continue;
        }
        let Some(code) = patched(file, at, S_NOP) else {
            continue;
        };
        for (kernel, (new, old)) in listings(&code).iter().flatten().zip(&whole).enumerate() {
            let mut lines = old.lines().zip(new.lines()).enumerate();
            if let Some((line, (old, _))) = lines.find(|(_, (old, new))| old != new)
                && *wanted
                    .entry(*word)
                    .or_insert(is_barrier(old) || is_wait(old))
            {
                let code = code.clone();
                mutants.push((kernel, Mutant { code, at, line }));
            }
        }
    }
    mutants
}

/// Whether the instructions around a wait show that it is needed: with no other wait or branch in
/// between, an LDS access comes before it and a barrier after, or a load before it and a use after.
fn is_plainly_needed(listing: &[&str], wait: usize) -> bool {
    let goes_on = |line: &&&str| !is_wait(line) && !line.contains("branch");
    let before: Vec<_> = listing[..wait].iter().rev().take_while(goes_on).collect();
    let after: Vec<_> = listing[wait + 1..].iter().take_while(goes_on).collect();
    let in_lds = |line: &&&str| line.starts_with("ds_") && !line.contains("permute");
    let waits_for_lds = listing[wait].contains("lgkmcnt(0)") || listing[wait].contains("dscnt");
    let is_used = |load: &&&str| {
        let loads = load.contains("_load_") || load.starts_with("ds_read");
        let mut operands = load.split([' ', ',']).skip(1);
        let sources = |line: &&&str| {
            line.split([' ', ','])
                .skip(2)
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let register = operands.next().unwrap_or_default().to_owned();
        loads && after.iter().any(|line| sources(line).contains(&register))
    };
    let meets = after.iter().any(|line| line.starts_with("s_barrier"));
    (waits_for_lds && before.iter().any(in_lds) && meets) || before.first().is_some_and(is_used)
}

/// `spare` lists the kernels that have a barrier to spare, as `lds` has after it zeroes the tile.
fn check(file: &[u8], source: &str, kernels: &[&str], spare: &[&str]) {
    let code = CodeObject::parse(file).unwrap();
    let (mut missed, mut reported, mut spare) = (Vec::new(), 0, spare.to_vec());
    for (kernel, mutant) in mutants(file, kernels) {
        let case = Case::all(source)
            .find(|case| case.kernel == kernels[kernel])
            .unwrap();
        let listing = code.disassemble(case.kernel).unwrap();
        let listing: Vec<_> = listing.lines().collect();
        let expected = case.check(&code).run(0).unwrap();
        let (check, deleted) = (case.check(&mutant.code), listing[mutant.line]);
        let found = !check.run(0).unwrap().report.is_clean();
        reported += usize::from(found);
        let goes_wrong = || {
            let mut runs = check.seeds(0..SEEDS).map(Result::unwrap);
            runs.any(|run| run.report.is_clean() && run.bytes(0) != expected.bytes(0))
        };
        let is_reached = || {
            let probe = patched(file, mutant.at, UNDEFINED).unwrap();
            case.check(&probe).run(0).is_err()
        };
        if found || !is_reached() {
            continue;
        } else if is_barrier(deleted)
            && let Some(at) = spare.iter().position(|it| *it == case.kernel)
        {
            spare.remove(at);
        } else if is_barrier(deleted) || is_plainly_needed(&listing, mutant.line) || goes_wrong() {
            let context =
                &listing[mutant.line.saturating_sub(4)..listing.len().min(mutant.line + 5)];
            missed.push(format!(
                "{} without `{deleted}` in {context:#?}",
                case.kernel
            ));
        }
    }
    assert!(
        missed.is_empty(),
        "on {}: {}",
        code.gfx(),
        missed.join("\n")
    );
    assert!(
        reported >= 4 * kernels.len(),
        "only {reported} mutants were reported"
    );
}

fn of_clang(gfx: &str) {
    let Some(clang) = Clang::find() else { return };
    let path = clang::sources().join("correct.hip");
    let source = std::fs::read_to_string(&path).unwrap();
    let kernels: Vec<_> = Case::all(&source).map(|case| case.kernel).collect();
    check(&clang.compile(&path, gfx, &[]), &source, &kernels, &[]);
}

fn of_rustc(gfx: &str) {
    let kernels = ["tiled_sum", "locked_sum"];
    check(
        &rustc::compile(gfx),
        rustc::SOURCE,
        &kernels,
        &["tiled_sum"],
    );
}

macro_rules! tests {
    ($($gfx:ident)*) => {$(
        #[test]
        fn $gfx() {
            of_clang(stringify!($gfx));
            of_rustc(stringify!($gfx));
        }
    )*};
}

tests!(gfx942 gfx1100 gfx1201);
