//! The cases. Each module launches the kernels of its namesake in `tests/kernels`.

use crate::case::Case;

mod counting;

/// The slowest come first, so that the processors finish together.
const MODULES: &[&[Case]] = &[counting::CASES];

pub(crate) fn all() -> impl Iterator<Item = &'static Case> {
    MODULES.iter().copied().flatten()
}
