//! What a step reports.

/// How a step that did not fail ended.
pub(super) enum Outcome {
    Passed,
    /// A tool is missing. CI installs them all, so there this is a failure.
    Skipped(String),
    /// Hardware is missing.
    NotApplicable(&'static str),
}

impl Outcome {
    pub(super) fn without_stable() -> Self {
        Self::Skipped("stable Rust is missing; `rustup toolchain install stable` adds it".into())
    }
}
