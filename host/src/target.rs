//! The choice among embedded code objects.

use wavelock_gfx::Processor;
pub(crate) use wavelock_gfx::{normalize, processor_name as processor, runs_on};

use crate::{Code, Error, Result};

/// What is simulated when no code asks for anything else.
pub(crate) const SIMULATED_BY_DEFAULT: &str = Processor::DEFAULT;

/// The embedded targets that the simulator runs.
pub(crate) fn simulated(code: Code<'_>) -> impl Iterator<Item = &str> {
    let names = code.iter().map(|&(name, _)| name);
    names.filter(|name| Processor::named(processor(name)).is_some_and(Processor::is_simulated))
}

/// The code for `gpu`: that of the `wanted` target if there is one, else the best fit.
pub(crate) fn choose<'a>(code: Code<'a>, gpu: &str, wanted: Option<&str>) -> Result<&'a [u8]> {
    let capability = |name: &str| name.strip_prefix("sm_")?.parse::<u32>().ok();
    let exact = |name: &str| code.iter().find(|entry| entry.0 == name);
    let variant = || code.iter().find(|entry| processor(entry.0) == gpu);
    let generic = || code.iter().find(|entry| runs_on(entry.0, gpu));
    // PTX runs on its own generation and on every later one.
    let older_ptx = || {
        let fits = |name| capability(name).filter(|&own| Some(own) <= capability(gpu));
        let usable = code.iter().filter(|entry| fits(entry.0).is_some());
        usable.max_by_key(|entry| fits(entry.0))
    };
    let found = match wanted {
        Some(wanted) if wanted != gpu => exact(wanted),
        _ => exact(gpu)
            .or_else(variant)
            .or_else(generic)
            .or_else(older_ptx),
    };
    found
        .map(|entry| entry.1)
        .ok_or_else(|| no_code(code, wanted.unwrap_or(gpu)))
}

pub(crate) fn no_code(code: Code<'_>, target: &str) -> Error {
    Error::NoCode {
        target: target.to_owned(),
        available: code.iter().map(|entry| entry.0.to_owned()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: Code = &[
        ("gfx1100-wave64", b"wide"),
        ("gfx1100", b"narrow"),
        ("gfx1201-wave64", b"only"),
        ("sm_80", b"ampere"),
        ("sm_90", b"hopper"),
    ];

    #[test]
    fn the_plain_target_is_preferred_to_its_variants() {
        assert_eq!(choose(CODE, "gfx1100", None).unwrap(), b"narrow");
        assert_eq!(choose(CODE, "gfx1201", None).unwrap(), b"only");
        assert_eq!(
            choose(CODE, "gfx1100", Some("gfx1100-wave64")).unwrap(),
            b"wide"
        );
    }

    #[test]
    fn generic_code_serves_only_where_nothing_was_built_for_the_gpu() {
        let code: Code = &[("gfx11-generic", b"any"), ("gfx1100-wave64", b"own")];
        assert_eq!(choose(code, "gfx1151", None).unwrap(), b"any");
        assert_eq!(choose(code, "gfx1100", None).unwrap(), b"own");
        assert!(choose(code, "gfx1201", None).is_err());
    }

    #[test]
    fn the_newest_ptx_that_the_gpu_can_run_is_chosen() {
        assert_eq!(choose(CODE, "sm_89", None).unwrap(), b"ampere");
        assert_eq!(choose(CODE, "sm_120", None).unwrap(), b"hopper");
        assert!(choose(CODE, "sm_75", None).is_err());
    }

    #[test]
    fn a_missing_target_is_named_beside_those_that_exist() {
        let message = choose(CODE, "gfx90a", None).unwrap_err().to_string();
        assert!(
            message.contains("gfx90a") && message.contains("gfx1100"),
            "{message}"
        );
    }
}
