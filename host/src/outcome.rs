//! Saying how a launch, or a stream's work, has ended.

use std::sync::Arc;

use crate::backend::Work;
use crate::module::Instance;
use crate::users::{EarlyEnd, Exit};
use crate::watch::Watch;
use crate::{Error, Fault, FindingKind, Result};

/// Takes `work` out of `modules`, and adds the number of printed lines that were lost to `result`.
///
/// What a kernel reported takes the place of what followed from it: a wave that ends early leaves
/// locks held and barriers short, which the simulator finds.
pub(crate) fn conclude<'a, T>(
    result: Result<T>,
    modules: impl IntoIterator<Item = &'a Arc<Instance>>,
    work: &Arc<dyn Work>,
    watch: &Watch,
) -> Result<(T, u64)> {
    let exit = match result {
        Err(
            Error::Hung {
                simulated: false, ..
            }
            | Error::DeviceLost,
        ) => Exit::Hung,
        Err(_) if watch.has_started() => Exit::Interrupted,
        _ => Exit::Normal,
    };
    let (mut early_ends, mut lost_lines) = (Vec::new(), Ok::<_, Error>(0));
    let leave = |module: &Arc<Instance>| module.users.leave(work, exit, watch);
    for farewell in modules.into_iter().filter_map(leave) {
        early_ends.extend(farewell.early_end);
        lost_lines = lost_lines.and_then(|sum| Ok(sum + farewell.lost_lines?));
    }
    let is_final = exit == Exit::Hung || matches!(result, Err(Error::Runtime { .. }));
    if is_final || !watch.has_started() {
        early_ends.clear();
    }
    // A fault in one module has the others stopped.
    let is_stop = |end: &EarlyEnd| end.fault == Fault::Stopped;
    match early_ends.into_iter().min_by_key(is_stop) {
        None => Ok((result?, lost_lines?)),
        Some(end) if is_stop(&end) => Err(after_stop(result, watch)),
        Some(end) => {
            let (thread, message) = end.panic.unzip();
            Err(Error::Fault {
                kernel: end.kernels,
                fault: end.fault,
                location: end.location,
                message,
                thread,
            })
        }
    }
}

/// How a launch ended in which some waves stopped on request. It is a clean stop only if all did.
fn after_stop<T>(result: Result<T>, watch: &Watch) -> Error {
    match result {
        Err(Error::Findings(findings)) => match findings.last().map(|last| last.kind) {
            Some(FindingKind::Hang(_) | FindingKind::Timeout) => watch.hung(),
            Some(kind) if kind.is_fatal() => Error::Findings(findings),
            _ => watch.stopped(),
        },
        Err(error) => error,
        Ok(_) => watch.stopped(),
    }
}
