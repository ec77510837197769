//! Runs every kernel of a code object, and compares what it wrote with a reference.

use std::path::Path;

use conformance_kernels::{BLOCK, Row};
use wavelock_sim::{Arg, Check, CodeObject};

use crate::{Variant, inputs, is_exhaustive};

const ROWS: u32 = 2 * BLOCK;

/// `reference` fills in the output rows that the named kernel should give for some input rows.
/// Returns a line for each kernel that disagrees.
pub(crate) fn disagreements(
    file: &Path,
    variant: Variant,
    reference: impl Fn(&str, &[Row], &mut [Row]),
) -> Vec<String> {
    let code = CodeObject::open(file).unwrap();
    assert!(
        !code.kernels().is_empty(),
        "{} has no kernels",
        file.display()
    );
    let seeds = if is_exhaustive() { 0..8 } else { 0..2 };
    let check = |name: &str, seed| {
        let input = inputs::rows(ROWS as usize, seed);
        let mut expected = vec![Row::default(); input.len()];
        reference(name, &input, &mut expected);
        assert!(
            expected.iter().any(|row| *row != Row::default()),
            "{name} writes nothing"
        );
        compare(&input, &expected, &simulate(&code, name, &input, seed)?)
    };
    let failures = code.kernels().iter().filter_map(|kernel| {
        assert_eq!(kernel.wave_size, variant.lanes);
        let name = &kernel.name;
        let (seed, failure) = seeds
            .clone()
            .find_map(|seed| Some((seed, check(name, seed).err()?)))?;
        Some(format!(
            "{name} in {}, seed {seed}: {failure}",
            file.display()
        ))
    });
    failures.collect()
}

fn simulate(code: &CodeObject, name: &str, input: &[Row], seed: u64) -> Result<Vec<u32>, String> {
    let block = if name.ends_with("_uniform") { 1 } else { BLOCK };
    let args = [
        Arg::words(input.as_flattened()),
        Arg::Zeroed(size_of_val(input) as u64),
    ];
    let check = Check::new(code, name)
        .grid(ROWS / block)
        .block(block)
        .args(args);
    let run = check.run(seed).map_err(|error| error.to_string())?;
    match run.report.findings.first() {
        Some(finding) => Err(finding.to_string()),
        None => Ok(run.words(1)),
    }
}

fn compare(input: &[Row], expected: &[Row], actual: &[u32]) -> Result<(), String> {
    let width = Row::default().len();
    let expected = expected.as_flattened();
    assert_eq!(expected.len(), actual.len());
    let Some(index) = (0..expected.len()).find(|&index| expected[index] != actual[index]) else {
        return Ok(());
    };
    let (row, word) = (index / width, index % width);
    Err(format!(
        "word {word} of thread {row} is {:#x}, not {:#x}; its input starts {:x?}",
        actual[index],
        expected[index],
        &input[row][..8]
    ))
}
