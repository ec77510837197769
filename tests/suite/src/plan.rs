//! From the command line to the list of jobs.

use anyhow::{Result, ensure};
use wavelock_host::{Backend, Shape};

use crate::case::Case;
use crate::job::Job;
use crate::{Args, cases};

/// The cases that `--case` and `--lock` leave.
pub(crate) fn cases(args: &Args) -> Result<Vec<&'static Case>> {
    let mut chosen: Vec<_> = cases::all().collect();
    if let Some(given) = &args.case {
        let name = given.to_lowercase().replace('-', "_");
        let is_exact = chosen.iter().any(|case| case.name == name);
        chosen.retain(|case| case.name == name || !is_exact && case.name.contains(&name));
        ensure!(
            !chosen.is_empty(),
            "no case is named {given:?}; the cases are {}",
            distinct(cases::all().map(|case| case.name)).join(", ")
        );
    }
    let locks = chosen.iter().flat_map(|case| case.runs());
    let locks = distinct(locks.filter_map(|(lock, _)| lock)).join(" or ");
    chosen.retain(|case| case.runs().iter().any(|(lock, _)| wants(args, *lock)));
    ensure!(
        !chosen.is_empty(),
        "that case does not use that lock; leave out --lock, or choose {locks}"
    );
    Ok(chosen)
}

/// A case that uses none of the four locks yields to `--lock`, unless it was asked for.
fn wants(args: &Args, lock: Option<&str>) -> bool {
    match (&args.lock, lock) {
        (None, _) => true,
        (Some(wanted), Some(lock)) => wanted.eq_ignore_ascii_case(lock),
        (Some(_), None) => args.case.is_some(),
    }
}

/// Each case with each of its locks, at each of its shapes.
pub(crate) fn jobs(
    cases: &[&'static Case],
    args: &Args,
    backend: Backend,
    is_hardware: bool,
) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for &case in cases {
        // One that was asked for stays, to say why it does not run.
        if case.simulator_only && backend != Backend::Sim && args.case.is_none() {
            continue;
        }
        let shapes = shapes(case, args, is_hardware);
        for shape in &shapes {
            ensure!(
                shape.threads() <= u32::MAX.into(),
                "{shape} is over the limit of {} threads in a launch; lower --grid or --block",
                u32::MAX
            );
        }
        for (lock, run) in case.runs() {
            let job = |&shape| Job {
                case,
                lock,
                run,
                shape,
            };
            jobs.extend(shapes.iter().filter(|_| wants(args, lock)).map(job));
        }
    }
    Ok(jobs)
}

/// The case's shapes that agree with `--grid` and `--block`, or else one that is made to.
fn shapes(case: &Case, args: &Args, is_hardware: bool) -> Vec<Shape> {
    let overridden = |shape: &Shape| {
        Shape::new(
            args.grid.unwrap_or(shape.workgroups() as u32),
            args.block.unwrap_or(shape.workgroup_size() as u32),
        )
    };
    let size = |shape: Shape| (shape.workgroups(), shape.workgroup_size());
    let further = case.hardware_shapes.iter().filter(|_| is_hardware);
    let own = case.shapes.iter().chain(further).copied();
    let agreeing = distinct(own.filter(|shape| size(overridden(shape)) == size(*shape)));
    match agreeing[..] {
        [] => vec![overridden(&case.shapes[0])],
        _ => agreeing,
    }
}

/// The items in their order, without repeats.
pub(crate) fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        if !seen.contains(&item) {
            seen.push(item);
        }
        seen
    })
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn plan(options: &str, backend: Backend) -> Result<Vec<Job>> {
        let args = Args::try_parse_from(["suite"].into_iter().chain(options.split_whitespace()))?;
        jobs(&cases(&args)?, &args, backend, backend != Backend::Sim)
    }

    fn shapes_of(options: &str) -> Vec<Shape> {
        let options = format!("--case all_threads_once --lock abql {options}");
        let jobs = plan(&options, Backend::Sim).unwrap();
        jobs.iter().map(|job| job.shape).collect()
    }

    fn refusal(options: &str) -> String {
        plan(options, Backend::Sim).err().unwrap().to_string()
    }

    #[test]
    fn rocshmem_s_eleven_shapes_run_by_default() {
        let grids: Vec<_> = shapes_of("--block 1").iter().map(|s| s.grid()[0]).collect();
        assert_eq!(
            grids,
            [1, 2, 8, 64, 128, 256, 1024, 2048, 4096, 8192, 65536]
        );
    }

    #[test]
    fn a_shape_that_no_case_lists_is_made() {
        assert_eq!(shapes_of("--grid 7 --block 9"), [Shape::new(7, 9)]);
    }

    #[test]
    fn bad_input_names_the_fix() {
        assert!(refusal("--case nonsense").contains("all_threads_once, "));
        assert!(refusal("--grid 4194304 --block 1024").contains("lower --grid"));
    }

    #[test]
    fn no_control_is_planned_for_a_gpu() {
        let jobs = plan("", Backend::Hip).unwrap();
        assert!(jobs.iter().all(|job| job.case.control.is_none()));
    }
}
