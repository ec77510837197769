//! A finding as a detector or the machine first states it, before its instructions are looked up.

use crate::event::Origin;
use crate::{FindingKind, Frame};

pub(crate) struct Problem {
    pub(crate) kind: FindingKind,
    pub(crate) origin: Origin,
    pub(crate) other: Option<Origin>,
    pub(crate) address: Option<u64>,
    pub(crate) detail: String,
    pub(crate) hint: &'static str,
    /// Whether it is a race only if an access is not atomic, which its code leaves open.
    pub(crate) uncertain: bool,
    /// Who waits for whom, in a hang.
    pub(crate) waits: Vec<Step>,
    /// The line that the kernel itself has named, in place of that of `origin`.
    pub(crate) source: Option<Frame>,
}

/// Some lanes that wait, and what for.
pub(crate) struct Step {
    pub(crate) origin: Origin,
    pub(crate) address: Option<u64>,
    pub(crate) reason: String,
}

impl Problem {
    pub(crate) fn new(
        kind: FindingKind,
        origin: Origin,
        detail: impl Into<String>,
        hint: &'static str,
    ) -> Self {
        Self {
            kind,
            origin,
            other: None,
            address: None,
            detail: detail.into(),
            hint,
            uncertain: false,
            waits: Vec::new(),
            source: None,
        }
    }

    pub(crate) fn at(self, address: u64) -> Self {
        Self {
            address: Some(address),
            ..self
        }
    }

    pub(crate) fn and(self, other: Origin) -> Self {
        Self {
            other: Some(other),
            ..self
        }
    }
}
