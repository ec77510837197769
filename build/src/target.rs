//! The GPUs that code can be built for, and their names.

use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use crate::Error;

/// A GPU to compile for.
///
/// | name | meaning |
/// |---|---|
/// | `gfx942` | any AMD processor that the compiler knows, as code object v5 |
/// | `gfx1100-wave64` | 64 lanes a wave on RDNA, where the default is 32 |
/// | `gfx942-v6` | code object v6, which needs ROCm 6.3 |
/// | `gfx11-generic` | a family of processors; always code object v6 |
/// | `sm_90` | PTX for NVIDIA |
///
/// Case does not matter. The `:xnack` and `:sramecc` modes that `rocminfo` prints are accepted and
/// dropped, because the code runs in every mode.
///
/// ```
/// use wavelock_build::Target;
///
/// let target: Target = "GFX942:sramecc+:xnack-".parse()?;
/// assert_eq!(target.to_string(), "gfx942");
/// # Ok::<(), wavelock_build::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    processor: String,
    /// Whether 64 lanes were asked of a processor whose default is 32.
    wave64: bool,
    /// Whether v6 was asked of a processor that also has v5.
    v6: bool,
}

impl Target {
    /// The kinds of AMD GPU in this machine, each once, as the Linux driver reports them.
    pub fn present() -> Vec<Self> {
        Self::in_topology(Path::new("/sys/class/kfd/kfd/topology/nodes"))
    }

    /// Whether this is an NVIDIA target, for which the code is PTX text.
    pub fn is_nvidia(&self) -> bool {
        self.processor.starts_with("sm_")
    }

    fn plain(processor: impl Into<String>) -> Self {
        Self {
            processor: processor.into(),
            wave64: false,
            v6: false,
        }
    }

    fn in_topology(nodes: &Path) -> Vec<Self> {
        let mut nodes: Vec<_> = fs::read_dir(nodes)
            .into_iter()
            .flatten()
            .flatten()
            .map(|node| node.path())
            .collect();
        nodes.sort();
        distinct(
            nodes.iter().filter_map(|node| {
                Self::of_node(&fs::read_to_string(node.join("properties")).ok()?)
            }),
        )
    }

    /// The driver writes gfx90a as 90010: two decimal digits for each part. A CPU has 0.
    fn of_node(properties: &str) -> Option<Self> {
        let version = properties
            .lines()
            .find_map(|line| line.strip_prefix("gfx_target_version "))?;
        let version = version
            .trim()
            .parse::<u32>()
            .ok()
            .filter(|&version| version != 0)?;
        let (major, minor, stepping) = (version / 10_000, version / 100 % 100, version % 100);
        Some(Self::plain(format!("gfx{major}{minor:x}{stepping:x}")))
    }

    pub(crate) fn processor(&self) -> &str {
        &self.processor
    }

    pub(crate) fn triple(&self) -> &'static str {
        if self.is_nvidia() {
            "nvptx64-nvidia-cuda"
        } else {
            "amdgcn-amd-amdhsa"
        }
    }

    pub(crate) fn forces_wave64(&self) -> bool {
        self.wave64
    }

    pub(crate) fn code_object_version(&self) -> u8 {
        if self.v6 || self.is_generic() { 6 } else { 5 }
    }

    fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// Waves of 32 lanes came with gfx10; the generations before it are gfx6 to gfx9.
    fn has_wave32(&self) -> bool {
        self.processor.starts_with("gfx1")
    }
}

/// The first GPU in this machine, or else gfx942, for the simulator.
impl Default for Target {
    fn default() -> Self {
        Self::present()
            .into_iter()
            .next()
            .unwrap_or_else(|| Self::plain("gfx942"))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let refuse = |problem: &str| {
            Err(Error::Target {
                name: name.to_owned(),
                problem: problem.to_owned(),
            })
        };

        let mut rest = name.trim().to_ascii_lowercase();
        for mode in [":xnack+", ":xnack-", ":sramecc+", ":sramecc-"] {
            rest = rest.replace(mode, "");
        }
        let mut take = |variant| {
            rest.find(variant)
                .map(|at| rest.drain(at..at + str::len(variant)).count())
                .is_some()
        };
        let (wave32, wave64, v5, v6) = (take("-wave32"), take("-wave64"), take("-v5"), take("-v6"));

        let number = rest
            .strip_prefix("gfx")
            .or_else(|| rest.strip_prefix("sm_"))
            .unwrap_or("");
        let is_word = number
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-');
        if !is_word || !number.starts_with(|c: char| c.is_ascii_digit()) {
            return refuse(
                "a target is named like gfx942, gfx1100-wave64, gfx942-v6 or sm_90; `rocminfo` prints your GPU's name",
            );
        }

        let mut target = Self::plain(rest);
        if target.is_nvidia() && (wave32 || wave64 || v5 || v6) {
            return refuse("only AMD targets have variants; leave out the suffix");
        }
        if (wave32 && wave64) || (v5 && v6) {
            return refuse("its suffixes contradict each other; keep one");
        }
        if wave32 && !target.has_wave32() {
            return refuse("its waves always have 64 lanes; leave out `-wave32`");
        }
        if v5 && target.is_generic() {
            return refuse("generic processors need code object v6; leave out `-v5`");
        }
        target.wave64 = wave64 && target.has_wave32();
        target.v6 = v6 && !target.is_generic();
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wave = if self.wave64 { "-wave64" } else { "" };
        let version = if self.v6 { "-v6" } else { "" };
        f.pad(&format!("{}{wave}{version}", self.processor))
    }
}

/// The targets in their order, without repeats.
pub(crate) fn distinct(targets: impl IntoIterator<Item = Target>) -> Vec<Target> {
    let mut seen = std::collections::HashSet::new();
    targets
        .into_iter()
        .filter(|target| seen.insert(target.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_target_share_a_name() {
        for (spelling, name) in [
            ("GFX942", "gfx942"),
            (" gfx90a:sramecc+:xnack- ", "gfx90a"),
            ("gfx942-wave64", "gfx942"),
            ("gfx1100-wave32-v5", "gfx1100"),
            ("gfx1100-v6-wave64", "gfx1100-wave64-v6"),
            ("gfx1010:xnack--wave64", "gfx1010-wave64"),
            ("gfx10-3-generic-v6", "gfx10-3-generic"),
            ("SM_90", "sm_90"),
        ] {
            assert_eq!(spelling.parse::<Target>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn a_bad_name_is_refused_with_the_fix() {
        for (name, fix) in [
            ("", "named like gfx942"),
            ("mi300", "named like gfx942"),
            ("gfx", "named like gfx942"),
            ("gfx942/../x", "named like gfx942"),
            ("gfx942:fast", "named like gfx942"),
            ("gfx942-wave32", "leave out `-wave32`"),
            ("gfx1100-wave32-wave64", "keep one"),
            ("gfx11-generic-v5", "leave out `-v5`"),
            ("sm_90-wave64", "leave out the suffix"),
        ] {
            let message = name.parse::<Target>().unwrap_err().to_string();
            assert!(message.contains(fix), "{name}: {message}");
        }
    }

    #[test]
    fn the_topology_gives_each_kind_of_gpu_once_and_no_cpu() {
        let nodes = tempfile::tempdir().unwrap();
        for (node, version) in [0, 90010, 110000, 90010, 120001].into_iter().enumerate() {
            let node = nodes.path().join(node.to_string());
            fs::create_dir(&node).unwrap();
            fs::write(
                node.join("properties"),
                format!("simd_count 4\ngfx_target_version {version}\nvendor_id 4098\n"),
            )
            .unwrap();
        }
        assert_eq!(
            Target::in_topology(nodes.path()),
            ["gfx90a", "gfx1100", "gfx1201"].map(Target::plain)
        );
        assert_eq!(Target::in_topology(&nodes.path().join("no driver")), []);
    }
}
