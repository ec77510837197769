//! One line of the results.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wavelock_suite::Rig;

use crate::job::Job;

/// What came of a [`Job`]. Its fields are those of `--json`, which `docs/testing.md` describes.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Row {
    pub(crate) case: String,
    pub(crate) lock: Option<String>,
    pub(crate) target: String,
    pub(crate) backend: String,
    pub(crate) device: String,
    pub(crate) grid: u64,
    pub(crate) block: u64,
    pub(crate) seed: u64,
    pub(crate) expected: Value,
    pub(crate) actual: Value,
    pub(crate) ok: bool,
    pub(crate) skipped: bool,
    pub(crate) detail: Option<String>,
    #[serde(flatten)]
    pub(crate) counts: Option<Counts>,
}

/// The simulator's counts that the results carry.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Counts {
    agent_rmws: u64,
    polls: u64,
    invalidates: u64,
    write_backs: u64,
    instructions: u64,
}

impl From<wavelock_host::Counts> for Counts {
    fn from(counts: wavelock_host::Counts) -> Self {
        Self {
            agent_rmws: counts.agent_rmws,
            polls: counts.polls,
            invalidates: counts.invalidates,
            write_backs: counts.write_backs,
            instructions: counts.instructions,
        }
    }
}

impl Row {
    /// A row that has no result yet.
    pub(crate) fn new(job: &Job, rig: &Rig, seed: u64) -> Self {
        let is_simulator = rig.backend() == wavelock_host::Backend::Sim;
        Self {
            case: job.case.name.into(),
            lock: job.lock.map(String::from),
            target: rig.target.clone(),
            backend: rig.backend().to_string(),
            device: rig.device.info().name.clone(),
            grid: job.shape.workgroups(),
            block: job.shape.workgroup_size(),
            seed,
            expected: Value::Null,
            actual: Value::Null,
            ok: false,
            skipped: false,
            detail: None,
            counts: is_simulator.then(|| wavelock_host::Counts::default().into()),
        }
    }

    pub(crate) fn compared(self, expected: &Value, actual: &Value) -> Self {
        Self {
            ok: expected == actual,
            expected: expected.clone(),
            actual: actual.clone(),
            ..self
        }
    }

    pub(crate) fn failed(self, why: impl Display) -> Self {
        self.compared(&"clean".into(), &"error".into())
            .detailed(why)
    }

    pub(crate) fn skipped(mut self, why: impl Display) -> Self {
        (self.ok, self.skipped) = (true, true);
        self.detailed(why)
    }

    pub(crate) fn detailed(self, detail: impl Display) -> Self {
        let detail = Some(detail.to_string());
        Self { detail, ..self }
    }
}
