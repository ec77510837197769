//! The machine, as the environment describes it.

use std::env;

pub(crate) fn number(name: &str, default: u32) -> u32 {
    let parse = |text: String| (text.parse()).unwrap_or_else(|_| panic!("{name} is a number"));
    env::var(name).map_or(default, parse)
}

pub(crate) fn version() -> (u32, u32) {
    let text = env::var("HIP_STAND_IN_VERSION").unwrap_or("7.0".into());
    let parse = |(major, minor): (&str, &str)| major.parse().ok().zip(minor.parse().ok());
    let version = text.split_once('.').and_then(parse);
    version.expect("HIP_STAND_IN_VERSION is major.minor")
}

/// What each visible GPU really is. Only the first can be used.
pub(crate) fn chips() -> Vec<String> {
    let all = env::var("HIP_STAND_IN_GFX").unwrap_or("gfx942".into());
    let mut chips: Vec<_> = all.split(',').map(str::to_owned).collect();
    let lists = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"].map(env::var);
    for list in lists.into_iter().flatten() {
        let pick = |index: &str| chips.get(index.parse::<usize>().ok()?).cloned();
        chips = list.split(',').map_while(pick).collect();
    }
    chips
}

/// What the runtime takes a GPU for, and so which code it runs.
pub(crate) fn processor(device: usize) -> String {
    let Ok(version) = env::var("HSA_OVERRIDE_GFX_VERSION") else {
        return chips().swap_remove(device);
    };
    let parts: Vec<u32> = version.split('.').flat_map(str::parse).collect();
    format!("gfx{}{:x}{:x}", parts[0], parts[1], parts[2])
}

pub(crate) fn is_rdna() -> bool {
    chips()[0].starts_with("gfx1")
}

/// CUs, or on RDNA, WGPs.
pub(crate) fn multiprocessors() -> u32 {
    number("HIP_STAND_IN_MULTIPROCESSORS", 4)
}

/// The same as the runtime counts them.
pub(crate) fn reported_multiprocessors() -> u32 {
    let halves = is_rdna() && number("GPU_ENABLE_WGP_MODE", 1) == 0;
    multiprocessors() << u32::from(halves)
}

pub(crate) fn launches_cooperatively() -> bool {
    number("HIP_STAND_IN_COOPERATIVE", 1) != 0
}
