//! Testing kernels on the simulator.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use crate::{Backend, Code, Device, Options, target};

/// Runs `test` on a fresh simulated device for each of `seeds`, and each AMD target in `code`.
///
/// `WAVELOCK_SEED` and `WAVELOCK_TARGET` narrow the runs to one, which replays a failure.
///
/// # Panics
///
/// At the first run that fails or panics, naming its seed and target; or if there is nothing to run.
///
/// ```
/// # use wavelock_host::{Code, Shape};
/// # mod kernels {
/// #     #[wavelock::kernel]
/// #     pub fn count(total: &wavelock::Mutex<u32>) { total.with(|total| *total += 1) }
/// # }
/// fn each_thread_counts_once(code: Code) {
///     wavelock_host::simulate(code, 0..100, |device| {
///         let total = device.object(wavelock::Mutex::new(0))?;
///         device.launch(kernels::count(&total), Shape::new(4, 96))?;
///         assert_eq!(total.read()?.into_inner(), 4 * 96);
///         Ok(())
///     });
/// }
/// ```
#[track_caller]
pub fn simulate(
    code: Code<'_>,
    seeds: impl IntoIterator<Item = u64>,
    mut test: impl FnMut(&Device) -> Result<(), Box<dyn std::error::Error>>,
) {
    let options = Options::new().backend(Backend::Sim).or_environment();
    let options = options.unwrap_or_else(|error| panic!("{error}"));
    let seeds: Vec<u64> = match options.seed {
        Some(seed) => vec![seed],
        None => seeds.into_iter().collect(),
    };
    let targets: Vec<&str> = match &options.target {
        Some(target) => vec![target],
        None => target::simulated(code).collect(),
    };
    assert!(!seeds.is_empty(), "there are no seeds to simulate");
    assert!(
        !targets.is_empty(),
        "{}",
        target::no_code(code, target::SIMULATED_BY_DEFAULT)
    );

    for target in targets {
        for &seed in &seeds {
            let options = options.clone().target(target).seed(seed);
            match panic::catch_unwind(AssertUnwindSafe(|| test(&options.open(code)?))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => fail(target, seed, &error),
                Err(_) => fail(target, seed, &"the test panicked, as shown above"),
            }
        }
    }
}

#[track_caller]
fn fail(target: &str, seed: u64, cause: &dyn Display) -> ! {
    panic!(
        "seed {seed} failed on {target}: {cause}\n\
         replay it with WAVELOCK_TARGET={target} WAVELOCK_SEED={seed}"
    )
}
