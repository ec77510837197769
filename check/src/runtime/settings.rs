//! What the environment asks for.

use std::env;
use std::sync::LazyLock;

use super::outcome::stop;
use crate::journal::Request;
use crate::loader;

/// `None` while the library imitates hardware.
pub(crate) static REQUEST: LazyLock<Option<Request>> = LazyLock::new(Request::from_env);

pub(crate) fn is_checking() -> bool {
    REQUEST.is_some()
}

pub(crate) fn number(name: &str, default: u32) -> u32 {
    let refuse = |text| stop(format!("{name} must be a number, and is `{text}`"));
    env::var(name).map_or(default, |text| {
        text.parse().unwrap_or_else(|_| refuse(text))
    })
}

/// The release of HIP that the library behaves as.
pub(crate) fn version() -> (u32, u32) {
    static VERSION: LazyLock<(u32, u32)> = LazyLock::new(|| {
        let Ok(text) = env::var("HIP_STAND_IN_VERSION") else {
            return loader::entry_for(loader::own_path()).map_or((7, 0), |entry| entry.1);
        };
        let parse = |(major, minor): (&str, &str)| major.parse().ok().zip(minor.parse().ok());
        let version = text.split_once('.').and_then(parse);
        version.unwrap_or_else(|| stop("HIP_STAND_IN_VERSION must be major.minor"))
    });
    *VERSION
}

/// What each visible GPU really is, as a name such as `gfx90a:xnack-`.
pub(super) fn chips(default: impl FnOnce() -> String) -> Vec<String> {
    let all = env::var("HIP_STAND_IN_GFX").unwrap_or_else(|_| default());
    let mut chips: Vec<_> = all.split(',').map(str::to_owned).collect();
    let lists = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"].map(env::var);
    for list in lists.into_iter().flatten() {
        let pick = |index: &str| chips.get(index.parse::<usize>().ok()?).cloned();
        chips = list.split(',').map_while(pick).collect();
    }
    chips
}

/// What the runtime is told to take every GPU for.
pub(super) fn overriding_processor() -> Option<String> {
    let version = env::var("HSA_OVERRIDE_GFX_VERSION").ok()?;
    let parts: Vec<u32> = version.split('.').flat_map(str::parse).collect();
    let [major, minor, stepping] = parts.try_into().ok()?;
    Some(format!("gfx{major}{minor:x}{stepping:x}"))
}

pub(crate) fn launches_cooperatively() -> bool {
    number("HIP_STAND_IN_COOPERATIVE", 1) != 0
}
