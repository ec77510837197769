//! Running one contender in one workload.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use wavelock_host::{Launch, Module, RawCall, Report, Shape};
use wavelock_suite::Rig;

use crate::{
    check::check,
    collections::{self, Inputs},
    contender::Contender,
    workload::{Job, Workload},
};

/// Launches are repeated until they have taken this long, within `REPEATS`.
const BUDGET: Duration = Duration::from_millis(100);
const REPEATS: (usize, usize) = (3, 15);
/// With `--quick`, a warm-up that takes the whole budget is the only launch.
const QUICK_REPEATS: (usize, usize) = (1, 5);
/// Far beyond the slowest peer, which takes a few seconds.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

/// What one operation cost: a time on a GPU, and counts on the simulator.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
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
        /// How often a lock's value was next used by another wave.
        #[serde(skip_serializing_if = "Option::is_none")]
        hand_overs: Option<f64>,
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
    pub(crate) keys: &'a [u32],
    /// Those of a collection's workload.
    pub(crate) inputs: Option<&'a Inputs>,
    pub(crate) contender: &'a Contender,
    pub(crate) quick: bool,
}

/// What a launch that passed its check has to tell.
struct Sample {
    report: Report,
    unfairness: Option<f64>,
    /// Zero unless the launch was traced.
    hand_overs: u64,
}

impl Trial<'_> {
    pub(crate) fn measure(&self) -> Result<Cost> {
        let units = f64::from(self.workload.units());
        let name = self.contender.kernel(self.workload);
        // On a GPU this launch is the warm-up.
        let first = self.launch(&name, false)?;
        if let Some(counts) = first.report.counts {
            // Tracing changes the section, so it gets a kernel and a launch of its own.
            let traced = format!("{name}_traced");
            let traced = self.has(&traced).then(|| self.launch(&traced, true));
            let per_unit = |total: u64| total as f64 / units;
            return Ok(Cost::Counts {
                hand_overs: traced.transpose()?.map(|run| per_unit(run.hand_overs)),
                agent_rmws: per_unit(counts.agent_rmws),
                polls: per_unit(counts.polls),
                invalidates: per_unit(counts.invalidates),
                write_backs: per_unit(counts.write_backs),
                instructions: per_unit(counts.instructions),
            });
        }

        let (least, most) = if self.quick { QUICK_REPEATS } else { REPEATS };
        let mut kept = (self.quick && first.report.time >= Some(BUDGET)).then_some(first);
        let (mut samples, mut spent) = (Vec::new(), Duration::ZERO);
        while samples.len() < least || (samples.len() < most && spent < BUDGET) {
            let sample = kept.take().map_or_else(|| self.launch(&name, false), Ok)?;
            let time = sample.report.time.context("the device gave no time")?;
            spent += time;
            samples.push((time, sample.unfairness));
        }
        samples.sort_by_key(|&(time, _)| time);
        let nanos = |index: usize| samples[index].0.as_nanos() as f64 / units;
        let middle = samples.len() / 2;
        Ok(Cost::Time {
            median_ns: nanos(middle),
            min_ns: nanos(0),
            max_ns: nanos(samples.len() - 1),
            launches: samples.len(),
            unfairness: samples[middle].1,
        })
    }

    fn has(&self, kernel: &str) -> bool {
        self.module.kernels().any(|name| name == kernel)
    }

    /// Launches on fresh memory, and checks the result. A `traced` kernel counts hand-overs in one
    /// more word behind each value.
    fn launch(&self, name: &str, traced: bool) -> Result<Sample> {
        if let Some(inputs) = self.inputs {
            return Ok(Sample {
                report: collections::run(self, inputs)?,
                unfairness: None,
                hand_overs: 0,
            });
        }
        let Self {
            rig,
            module,
            workload,
            keys,
            contender,
            ..
        } = *self;
        let device = &rig.device;
        let (words, locks, ids) = (
            workload.job.words(),
            workload.locks as usize,
            workload.ids() as usize,
        );
        let stride = contender.cell_words(words + usize::from(traced));
        let mut cells = device.zeroed_buffer::<u64>(locks * stride)?;
        let replies = device.zeroed_buffer::<u64>(ids)?;
        let waits = device.zeroed_buffer::<u64>(if workload.fairness { ids } else { 0 })?;
        let shape = Shape::new(workload.grid, workload.block);
        let device_keys = device.buffer(keys)?;

        // Leaves the cells in the cache, as an `_init` kernel would for its contender alone.
        rig.module()
            .launch(bench_kernels::touch(&mut cells), shape)?;
        let init = format!("{name}_init");
        if self.has(&init) {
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
        // SAFETY: every contender in this job takes these arguments, and stays within these lengths.
        let call = unsafe { RawCall::new(name) }
            .pointer(&cells)
            .value(locks)
            .pointer(&replies)
            .value(reply_len);
        let call = match workload.job {
            Job::Keyed(_) => call.pointer(&device_keys).value(keys.len()),
            _ => call
                .pointer(&waits)
                .value(waits.len())
                .value(workload.every)
                .value(workload.rounds),
        };
        let mut call = call.value(workload.crowd(keys));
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
            keys,
            &values.copied().collect::<Vec<_>>(),
            &replies.read()?,
        )?;

        let mut waits = waits.read()?;
        waits.sort_unstable();
        let unfairness = waits
            .last()
            .map(|&longest| longest as f64 / waits[waits.len() / 2] as f64);
        let traces = cells.chunks(stride).filter(|_| traced);
        let hand_overs = traces
            .map(|cell| cell[contender.lock_words + words] >> 32)
            .sum();
        Ok(Sample {
            report,
            unfairness,
            hand_overs,
        })
    }
}
