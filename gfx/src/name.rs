//! The names of targets: a processor, then variants after `-` and modes after `:`.

use std::fmt;
use std::str::FromStr;

use crate::Processor;

const GENERIC: &str = "-generic";

/// A target such as `gfx942`, `gfx1100-wave64`, `gfx11-generic` or `sm_90`, whether or not any
/// compiler knows its processor. All spellings of one target are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    processor: String,
    /// Whether 64 lanes were asked of a processor whose default is 32.
    wave64: bool,
    /// Whether v6 was asked of a processor that also has v5.
    v6: bool,
}

/// What is wrong with a name, and what would be right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadName {
    /// It is not a name at all.
    #[error(
        "a target is named like gfx942, gfx1100-wave64, gfx942-v6 or sm_90; `rocminfo` prints your GPU's name"
    )]
    Malformed,
    /// Like `sm_90-wave64`.
    #[error("only AMD targets have variants; leave out the suffix")]
    NvidiaVariant,
    /// Like `gfx942-v5-v6`.
    #[error("its suffixes contradict each other; keep one")]
    Contradiction,
    /// Like `gfx942-wave32`.
    #[error("its waves always have 64 lanes; leave out `-wave32`")]
    NoWave32,
    /// Like `gfx11-generic-v5`.
    #[error("generic processors need code object v6; leave out `-v5`")]
    GenericV5,
}

impl Name {
    /// The name without its variants.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// Whether its code is PTX.
    pub fn is_nvidia(&self) -> bool {
        self.processor.starts_with("sm_")
    }

    /// Whether the simulator runs its code.
    pub fn is_simulated(&self) -> bool {
        Processor::named(&self.processor).is_some_and(Processor::is_simulated)
    }

    /// Whether its waves have 64 lanes where the processor's default is 32.
    pub fn forces_wave64(&self) -> bool {
        self.wave64
    }

    /// 5 unless it needs 6, which ROCm loads from 6.3 on.
    pub fn code_object_version(&self) -> u8 {
        if self.v6 || self.is_generic() { 6 } else { 5 }
    }

    /// The name of the processor with these parts of a version, as the driver gives them.
    pub(crate) fn of_version([major, minor, stepping]: [u32; 3]) -> Self {
        Self::plain(format!("gfx{major}{minor:x}{stepping:x}"))
    }

    fn plain(processor: impl Into<String>) -> Self {
        Self {
            processor: processor.into(),
            wave64: false,
            v6: false,
        }
    }

    fn is_generic(&self) -> bool {
        self.processor.ends_with(GENERIC)
    }

    /// Waves of 32 lanes came with gfx10; the generations before it are gfx6 to gfx9.
    fn has_wave32(&self) -> bool {
        self.processor.starts_with("gfx1")
    }
}

/// [`Processor::DEFAULT`].
impl Default for Name {
    fn default() -> Self {
        Self::plain(Processor::DEFAULT)
    }
}

impl FromStr for Name {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        let text = text.to_ascii_lowercase();
        let is_mode = |mode: &str| mode.starts_with("xnack") || mode.starts_with("sramecc");
        let normal = normalize(&text);
        let (processor, variants) = normal.split_at(processor_name(&normal).len());
        let variants: Vec<_> = variants.split('-').collect();
        let known = ["wave32", "wave64", "v5", "v6"];
        if !is_processor(processor)
            || !text.split(':').skip(1).all(is_mode)
            || !variants[0].is_empty()
            || !variants[1..].iter().all(|variant| known.contains(variant))
        {
            return Err(BadName::Malformed);
        }

        let [wave32, wave64, v5, v6] = known.map(|variant| variants.contains(&variant));
        let name = Self::plain(processor);
        if name.is_nvidia() && (wave32 || wave64 || v5 || v6) {
            Err(BadName::NvidiaVariant)
        } else if (wave32 && wave64) || (v5 && v6) {
            Err(BadName::Contradiction)
        } else if wave32 && !name.has_wave32() {
            Err(BadName::NoWave32)
        } else if v5 && name.is_generic() {
            Err(BadName::GenericV5)
        } else {
            Ok(Self {
                wave64: wave64 && name.has_wave32(),
                v6: v6 && !name.is_generic(),
                ..name
            })
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wave = if self.wave64 { "-wave64" } else { "" };
        let version = if self.v6 { "-v6" } else { "" };
        f.pad(&format!("{}{wave}{version}", self.processor))
    }
}

fn is_processor(name: &str) -> bool {
    let number = name.strip_prefix("gfx").or(name.strip_prefix("sm_"));
    number.is_some_and(|number| {
        number.starts_with(|c: char| c.is_ascii_digit())
            && (number.chars()).all(|c| c.is_ascii_alphanumeric() || c == '-')
    })
}

/// In lower case and without modes, since our code runs in every mode: `GFX942:xnack-` is `gfx942`.
pub fn normalize(text: &str) -> String {
    let mut parts = text.trim().split(':');
    let first = parts.next().unwrap_or_default().trim_end();
    let after_modes = parts.map(|part| {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        rest.strip_prefix(['+', '-']).unwrap_or(rest)
    });
    let whole: String = [first].into_iter().chain(after_modes).collect();
    whole.to_ascii_lowercase()
}

/// The processor in a [normalized](normalize) name: `gfx1100` in `gfx1100-wave64`.
pub fn processor_name(name: &str) -> &str {
    let end = name.find(GENERIC).map(|at| at + GENERIC.len());
    &name[..end.or(name.find('-')).unwrap_or(name.len())]
}

/// Whether code that was built for the target `name` runs on the processor `gpu`.
pub fn runs_on(name: &str, gpu: &str) -> bool {
    let built_for = processor_name(name);
    built_for == gpu || Processor::named(gpu).is_some_and(|gpu| gpu.family == Some(built_for))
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
            ("gfx1010-wave64:xnack-", "gfx1010-wave64"),
            ("gfx10-3-generic-v6", "gfx10-3-generic"),
            ("gfx9-4-generic:sramecc+", "gfx9-4-generic"),
            ("SM_90", "sm_90"),
        ] {
            assert_eq!(spelling.parse::<Name>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn a_bad_name_is_refused_with_the_reason() {
        for (name, reason) in [
            ("", BadName::Malformed),
            ("mi300", BadName::Malformed),
            ("gfx", BadName::Malformed),
            ("gfx942/../x", BadName::Malformed),
            ("gfx942:fast", BadName::Malformed),
            ("gfx942-", BadName::Malformed),
            ("gfx11-generics", BadName::Malformed),
            ("gfx1100-wave16", BadName::Malformed),
            ("gfx942-wave32", BadName::NoWave32),
            ("gfx1100-wave32-wave64", BadName::Contradiction),
            ("gfx11-generic-v5", BadName::GenericV5),
            ("sm_90-wave64", BadName::NvidiaVariant),
        ] {
            assert_eq!(name.parse::<Name>(), Err(reason), "{name}");
        }
    }

    #[test]
    fn generic_code_runs_on_its_family_only() {
        for (name, gpu, runs) in [
            ("gfx11-generic", "gfx1151", true),
            ("gfx11-generic", "gfx11-generic", true),
            ("gfx10-3-generic-wave64", "gfx1030", true),
            ("gfx9-4-generic", "gfx950", true),
            ("gfx1250-v6", "gfx1250", true),
            ("gfx9-generic", "gfx90a", false),
            ("gfx12-generic", "gfx1250", false),
            ("gfx1100", "gfx1101", false),
            ("gfx1100", "gfx11-generic", false),
        ] {
            assert_eq!(runs_on(name, gpu), runs, "{name} on {gpu}");
        }
    }
}
