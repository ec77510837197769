//! The GPUs that the Linux driver lists, as the HIP runtime would see them.
//!
//! The variables are read as in libhsakmt's `topology.c`, ROCr's `amd_filter_device.cpp` and HIP's
//! `rocdevice.cpp`.

use std::fs;
use std::path::Path;

use crate::Name;

/// Gives the value of an environment variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

struct Gpu {
    name: Name,
    /// As `rocminfo` prints it, in lower case.
    uuid: String,
}

pub(super) fn devices(nodes: &Path, variable: Environment<'_>) -> Vec<Name> {
    let entries = fs::read_dir(nodes).into_iter().flatten().flatten();
    let mut ids: Vec<u32> = entries
        .filter_map(|node| node.file_name().to_str()?.parse().ok())
        .collect();
    ids.sort_unstable();
    let read = |id| Gpu::read(nodes, id, variable);
    let mut gpus: Vec<_> = ids.into_iter().filter_map(read).collect();

    // HIP counts among the GPUs that ROCr lets it see.
    let of_hip = variable("HIP_VISIBLE_DEVICES").or_else(|| variable("CUDA_VISIBLE_DEVICES"));
    for list in variable("ROCR_VISIBLE_DEVICES").into_iter().chain(of_hip) {
        gpus = select(gpus, &list);
    }
    gpus.into_iter().map(|gpu| gpu.name).collect()
}

impl Gpu {
    /// `None` for a CPU, and for a GPU that a container may not use.
    fn read(nodes: &Path, id: u32, variable: Environment<'_>) -> Option<Self> {
        let properties = fs::read_to_string(nodes.join(format!("{id}/properties"))).ok()?;
        let property = |name: &str| {
            let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
            pairs.find(|pair| pair.0 == name)?.1.parse::<u64>().ok()
        };
        // The driver writes gfx90a as 90010: two decimal digits for each part. A CPU has 0.
        let own = property("gfx_target_version").filter(|&version| version != 0)?;
        let own = [own / 10_000, own / 100 % 100, own % 100].map(|part| part as u32);
        let claimed = variable(&format!("HSA_OVERRIDE_GFX_VERSION_{id}"))
            .or_else(|| variable("HSA_OVERRIDE_GFX_VERSION"))
            .and_then(|text| version(&text));
        Some(Self {
            name: Name::of_version(claimed.unwrap_or(own)),
            uuid: format!("gpu-{:016x}", property("unique_id").unwrap_or(0)),
        })
    }
}

/// Reads `10.3.0`.
fn version(text: &str) -> Option<[u32; 3]> {
    let parts = text.split('.').map(|part| part.trim().parse().ok());
    parts.collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// The GPUs that `list` names by index or UUID, in its order, up to the first entry that names none.
fn select(gpus: Vec<Gpu>, list: &str) -> Vec<Gpu> {
    let index_of = |entry: &str| match entry.trim().to_ascii_lowercase() {
        uuid if uuid.starts_with("gpu-") => gpus.iter().position(|gpu| gpu.uuid.starts_with(&uuid)),
        index => index.parse().ok().filter(|&index| index < gpus.len()),
    };
    let indices: Vec<_> = list.split(',').map_while(index_of).collect();
    let mut left: Vec<_> = gpus.into_iter().map(Some).collect();
    let take = |index: usize| left[index].take();
    indices.into_iter().filter_map(take).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A CPU, and three GPUs of which one sorts last only by number.
    fn seen(variables: &[(&str, &str)]) -> String {
        let nodes = tempfile::tempdir().unwrap();
        for (id, version) in [(0, 0), (1, 100301), (2, 90010), (10, 110501)] {
            let node = nodes.path().join(id.to_string());
            fs::create_dir(&node).unwrap();
            let unique = 0xabc0_0000_0000_0000_u64 + id;
            let text = format!("simd_count 4\ngfx_target_version {version}\nunique_id {unique}\n");
            fs::write(node.join("properties"), text).unwrap();
        }
        let variable = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        let names = devices(nodes.path(), &variable);
        Vec::from_iter(names.iter().map(Name::to_string)).join(" ")
    }

    #[test]
    fn gpus_come_in_the_drivers_order_without_the_cpu() {
        assert_eq!(seen(&[]), "gfx1031 gfx90a gfx1151");
        assert_eq!(devices(Path::new("no driver"), &|_| None), []);
    }

    #[test]
    fn an_override_renames_every_gpu_or_one() {
        let all = ("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
        assert_eq!(seen(&[all]), "gfx1030 gfx1030 gfx1030");
        let one = ("HSA_OVERRIDE_GFX_VERSION_2", "9.0.12");
        assert_eq!(seen(&[all, one]), "gfx1030 gfx90c gfx1030");
        assert_eq!(seen(&[(all.0, "gfx1030")]), seen(&[]));
    }

    #[test]
    fn a_list_of_visible_devices_picks_and_orders_until_a_bad_entry() {
        for variable in ["ROCR", "HIP", "CUDA"].map(|it| format!("{it}_VISIBLE_DEVICES")) {
            for (list, expected) in [
                ("2,0", "gfx1151 gfx1031"),
                ("1,1", "gfx90a"),
                ("1,7,0", "gfx90a"),
                ("GPU-abc000000000000a", "gfx1151"),
                ("-1", ""),
                ("", ""),
            ] {
                assert_eq!(seen(&[(&variable, list)]), expected, "{variable}={list}");
            }
        }
    }

    #[test]
    fn hips_list_indexes_rocrs_and_overrides_cudas() {
        let variables = [
            ("ROCR_VISIBLE_DEVICES", "2,1"),
            ("HIP_VISIBLE_DEVICES", "1"),
            ("CUDA_VISIBLE_DEVICES", "0"),
        ];
        assert_eq!(seen(&variables), "gfx90a");
    }
}
