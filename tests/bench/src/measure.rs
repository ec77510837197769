//! Running one contender in one workload.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use wavelock_host::{Launch, Module, RawCall, Report, Shape};
use wavelock_suite::Rig;

use crate::{check::check, contender::Contender, workload::Workload};

/// Launches are repeated until they have taken this long, within `REPEATS`.
const BUDGET: Duration = Duration::from_millis(100);
const REPEATS: (usize, usize) = (3, 15);
/// Far beyond the slowest peer, which takes a few seconds.
const DEADLINE: Duration = Duration::from_secs(60);

/// What one operation cost: a time on a GPU, and counts on the simulator.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Cost {
    Time {
        median_ns: f64,
        min_ns: f64,
        max_ns: f64,
        launches: usize,
        /// The longest wait over the median wait, in the launch of median time.
        #[serde(skip_serializing_if = "Option::is_none")]
        unfairness: Option<f64>,
    },
    Counts {
        agent_rmws: f64,
        polls: f64,
        invalidates: f64,
        write_backs: f64,
        instructions: f64,
    },
}

pub(crate) struct Trial<'a> {
    pub(crate) rig: &'a Rig,
    /// The module that has the contender.
    pub(crate) module: &'a Module,
    pub(crate) workload: &'a Workload,
    pub(crate) contender: &'a Contender,
}

impl Trial<'_> {
    pub(crate) fn measure(&self) -> Result<Cost> {
        let per_unit = |total: f64| total / f64::from(self.workload.units());
        // On a GPU this launch is the warm-up.
        if let (
            Report {
                counts: Some(counts),
                ..
            },
            _,
        ) = self.launch()?
        {
            return Ok(Cost::Counts {
                agent_rmws: per_unit(counts.agent_rmws as f64),
                polls: per_unit(counts.polls as f64),
                invalidates: per_unit(counts.invalidates as f64),
                write_backs: per_unit(counts.write_backs as f64),
                instructions: per_unit(counts.instructions as f64),
            });
        }

        let (mut samples, mut spent) = (Vec::new(), Duration::ZERO);
        while samples.len() < REPEATS.0 || (samples.len() < REPEATS.1 && spent < BUDGET) {
            let (report, unfairness) = self.launch()?;
            let time = report.time.context("the device gave no time")?;
            spent += time;
            samples.push((time, unfairness));
        }
        samples.sort_by_key(|&(time, _)| time);
        let nanos = |index: usize| per_unit(samples[index].0.as_nanos() as f64);
        let middle = samples.len() / 2;
        Ok(Cost::Time {
            median_ns: nanos(middle),
            min_ns: nanos(0),
            max_ns: nanos(samples.len() - 1),
            launches: samples.len(),
            unfairness: samples[middle].1,
        })
    }

    /// Launches on fresh memory, and checks the result.
    fn launch(&self) -> Result<(Report, Option<f64>)> {
        let Self {
            rig,
            module,
            workload,
            contender,
        } = *self;
        let device = &rig.device;
        let (words, locks, ids) = (
            workload.job.words(),
            workload.locks as usize,
            workload.ids() as usize,
        );
        let stride = contender.cell_words(words);
        let mut cells = device.zeroed_buffer::<u64>(locks * stride)?;
        let replies = device.zeroed_buffer::<u64>(ids)?;
        let waits = device.zeroed_buffer::<u64>(if workload.fairness { ids } else { 0 })?;
        let shape = Shape::new(workload.grid, workload.block);
        let name = contender.kernel(workload);

        // Leaves the cells in the cache, as an `_init` kernel would for its contender alone.
        rig.module()
            .launch(bench_kernels::touch(&mut cells), shape)?;
        let init = format!("{name}_init");
        if module.kernels().any(|kernel| kernel == init) {
            // SAFETY: it takes the cells and their number.
            let init = unsafe { RawCall::new(&init) };
            module.launch(init.pointer(&cells).value(locks), shape)?;
        }

        // The floor takes the replies eight at a time.
        let (shape, reply_len) = if contender.is_floor() {
            (Shape::new(1, 1), ids / 8)
        } else {
            (shape, ids)
        };
        // SAFETY: every contender takes these arguments, and stays within these lengths.
        let mut call = unsafe { RawCall::new(&name) }
            .pointer(&cells)
            .value(locks)
            .pointer(&replies)
            .value(reply_len)
            .pointer(&waits)
            .value(waits.len())
            .value(workload.every)
            .value(workload.rounds)
            .value(workload.crowd());
        if contender.cooperative {
            call = call.cooperative();
        }
        let report = module.run(Launch::new(call, shape).deadline(DEADLINE))?;

        let cells = cells.read()?;
        let values = cells
            .chunks(stride)
            .flat_map(|cell| &cell[contender.lock_words..][..words]);
        check(
            workload,
            &values.copied().collect::<Vec<_>>(),
            &replies.read()?,
        )?;

        let mut waits = waits.read()?;
        waits.sort_unstable();
        let unfairness = waits
            .last()
            .map(|&longest| longest as f64 / waits[waits.len() / 2] as f64);
        Ok((report, unfairness))
    }
}
