//! Checks the instructions of every atomic operation and fence, for each type, scope and ordering, on each
//! target, against the table in `table.rs`.

mod case;
mod listing;
mod nvidia;
mod table;

use case::Case;
use table::{Model, SCOPES};

fn check_target(model: &Model) {
    let kernels = listing::disassemble(model.gfx);
    let cases = Case::all();
    assert_eq!(
        kernels.len(),
        cases.len(),
        "the code should hold the kernels and no other function"
    );

    let mut failures = Vec::new();
    for &case in &cases {
        let events = &kernels[&case.kernel()];
        if let Err(complaint) = case.check(model, events) {
            failures.push(format!("{}: {complaint}\n    {events:?}", case.kernel()));
        }
        // The control: where the table tells two scopes apart, one's code must not pass for the other's.
        for scope in SCOPES.into_iter().filter(|_| case.ordering == "AcqRel") {
            let (ours, theirs) = (model.row(case.scope), model.row(scope));
            let differs =
                (ours.write_back, ours.invalidate) != (theirs.write_back, theirs.invalidate);
            if differs && case.at(scope).check(model, events).is_ok() {
                failures.push(format!("{} passes for {scope} scope", case.kernel()));
            }
        }
    }
    let shown = failures[..failures.len().min(20)].join("\n");
    assert!(
        failures.is_empty(),
        "{} of {} cases are wrong on {}:\n{shown}",
        failures.len(),
        cases.len(),
        model.gfx
    );
}

macro_rules! targets {
    ($($test:ident: $model:ident,)*) => {$(
        #[test]
        fn $test() {
            check_target(&table::$model);
        }
    )*};
}

targets! {
    gfx90a_follows_the_memory_model: GFX90A,
    gfx942_follows_the_memory_model: GFX942,
    gfx950_follows_the_memory_model: GFX950,
    gfx1030_follows_the_memory_model: GFX1030,
    gfx1100_follows_the_memory_model: GFX1100,
    gfx1201_follows_the_memory_model: GFX1201,
}
