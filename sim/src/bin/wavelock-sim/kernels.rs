//! Finds the kernel that the user means among those of a file.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use wavelock_sim::{Bundle, CodeObject, Error, Kernel, Target};

/// The kernels of a file. Those that the simulator can run come first.
pub(crate) struct Kernels {
    pub(crate) all: Vec<Found>,
    /// Why a translation unit was left out. It may hold the kernel that is asked for.
    failure: Option<Error>,
}

pub(crate) struct Found {
    /// Which of the file's bundles it is in.
    pub(crate) unit: usize,
    pub(crate) code: CodeObject,
    pub(crate) kernel: Kernel,
    pub(crate) demangled: String,
}

/// Whose code to take from each translation unit.
#[derive(Clone, Copy)]
pub(crate) enum Targets<'a> {
    For(&'a str),
    First,
    All,
}

impl<'a> Targets<'a> {
    fn of(self, bundle: &'a Bundle) -> Vec<&'a str> {
        let all = Vec::from_iter(bundle.targets().filter(|it| it.starts_with("gfx")));
        match self {
            Self::For(gpu) => vec![gpu],
            Self::All if !all.is_empty() => all,
            _ => vec![first_target(bundle)],
        }
    }
}

impl Kernels {
    pub(crate) fn open(file: &Path, targets: Targets, unit: Option<usize>) -> Result<Self> {
        let bundles = Bundle::open_all(file)?;
        let last = bundles.len() - 1;
        ensure!(unit <= Some(last), "the file has only units 0 to {last}");
        let chosen = bundles.iter().enumerate();
        let chosen = chosen.filter(|&(index, _)| unit.is_none_or(|unit| unit == index));

        let (mut all, mut failure, mut others) = (Vec::new(), None, BTreeSet::new());
        let chosen = chosen.flat_map(|(unit, bundle)| {
            let gpus = targets.of(bundle).into_iter();
            gpus.map(move |gpu| (unit, bundle.code_for(gpu)))
        });
        for (unit, code) in chosen {
            match code {
                Ok(code) => all.extend(code.kernels().iter().map(|kernel| Found {
                    unit,
                    code: code.clone(),
                    kernel: kernel.clone(),
                    demangled: kernel.demangled_name(),
                })),
                Err(Error::NoCodeFor { targets, .. }) => others.extend(targets),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        all.sort_by_key(|it| it.code.target().is_err());
        match failure {
            Some(error) if all.is_empty() => bail!(error),
            None if all.is_empty() && others.is_empty() => bail!("the file has no kernels"),
            None if all.is_empty() => bail!(Error::NoCodeFor {
                gpu: match targets {
                    Targets::For(gpu) => gpu.to_owned(),
                    _ => wavelock_gfx::Processor::DEFAULT.to_owned(),
                },
                targets: others.into_iter().collect(),
            }),
            _ => Ok(Self { all, failure }),
        }
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Found> {
        const LISTED: usize = 20;
        let fit = |it: &Found| fit(name, &it.kernel.name, &it.demangled);
        let Some(best) = self.all.iter().filter_map(fit).min() else {
            let unknown = Error::UnknownKernel {
                name: name.to_owned(),
                available: self.short_names(),
            };
            match &self.failure {
                Some(failure) => bail!("{unknown}\nA part of the file was left out: {failure}"),
                None => bail!(unknown),
            }
        };
        let mut found: Vec<_> = self.all.iter().filter(|it| fit(it) == Some(best)).collect();
        let (first, mut seen) = (found[0], HashSet::new());
        found.retain(|it| {
            it.code.gfx() == first.code.gfx()
                && (seen.insert(&it.kernel.name) || !it.is_one_definition())
        });
        if found.len() == 1 {
            return Ok(first);
        }
        let mut text = format!(
            "`{name}` could be {} kernels; give more of the name, the symbol, or --unit:",
            found.len()
        );
        for it in found.iter().take(LISTED) {
            text += &format!("\n  {} (unit {})", it.names(), it.unit);
        }
        if found.len() > LISTED {
            text += "\n  and more, which --list shows";
        }
        bail!(text)
    }

    fn short_names(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let names = self.all.iter().map(|it| Name::of(&it.demangled).plain);
        names.filter(|it| seen.insert(it.clone())).collect()
    }
}

impl Found {
    /// The demangled name, and the symbol if that differs.
    pub(crate) fn names(&self) -> String {
        match self.demangled == self.kernel.name {
            true => self.demangled.clone(),
            false => format!("{} [{}]", self.demangled, self.kernel.name),
        }
    }

    /// Whether C++ has every unit mean the same kernel by this symbol, as it does for a template.
    fn is_one_definition(&self) -> bool {
        let (symbol, path) = (&self.kernel.name, Name::of(&self.demangled).plain);
        let last = path.rsplit("::").next().unwrap_or_default();
        let is_static = symbol.contains(&format!("L{}{last}", last.len()));
        symbol.starts_with("_Z") && !is_static && !symbol.contains("_GLOBAL__N_")
    }
}

fn first_target(bundle: &Bundle) -> &str {
    let simulated = bundle.targets().find(|it| it.parse::<Target>().is_ok());
    let any = || bundle.targets().find(|it| it.starts_with("gfx"));
    simulated
        .or_else(any)
        .unwrap_or(wavelock_gfx::Processor::DEFAULT)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Symbol,
    WholePath,
    EndOfPath,
}

fn fit(name: &str, symbol: &str, demangled: &str) -> Option<Fit> {
    if name == symbol {
        return Some(Fit::Symbol);
    }
    let (name, spellings) = (squeeze(name), Name::of(demangled));
    let end = format!("::{name}");
    let forms = [squeeze(demangled), spellings.generic, spellings.plain];
    let fit = |form: &String| match *form == name {
        true => Some(Fit::WholePath),
        false => form.ends_with(&end).then_some(Fit::EndOfPath),
    };
    forms.iter().filter_map(fit).min()
}

/// Leaves out what people write differently, or not at all. A kernel always returns `void`, and
/// `#[kernel]` puts `wavelock$` before a reserved name.
fn squeeze(name: &str) -> String {
    let name = name
        .trim_start_matches("void ")
        .trim_start_matches("wavelock$");
    let name = name
        .replace("(anonymous namespace)::", "")
        .replace("::<", "<");
    name.split_whitespace().collect()
}

/// A function's name without its parameters.
struct Name {
    /// `ns::scan<int>`
    generic: String,
    /// `ns::scan`
    plain: String,
}

impl Name {
    fn of(demangled: &str) -> Self {
        let (mut generic, mut plain, mut depth) = (String::new(), String::new(), 0);
        for letter in squeeze(demangled).chars() {
            match letter {
                '(' if depth == 0 => break,
                '<' => depth += 1,
                '>' if !generic.ends_with('-') => depth -= 1,
                _ if depth == 0 => plain.push(letter),
                _ => {}
            }
            generic.push(letter);
        }
        Self { generic, plain }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_leave_out_its_start_its_arguments_and_its_parameters() {
        let cpp = "void lib::(anonymous namespace)::scan<int, pair<a, b> >(int*, void (*)(int))";
        let rust = "kernels::sort::<fn() -> u32>";
        for (name, demangled, expected) in [
            (cpp, cpp, Some(Fit::WholePath)),
            ("lib::scan", cpp, Some(Fit::WholePath)),
            ("scan", cpp, Some(Fit::EndOfPath)),
            ("scan<int,pair<a,b>>", cpp, Some(Fit::EndOfPath)),
            ("scan<float>", cpp, None),
            ("can", cpp, None),
            ("lib", cpp, None),
            ("sort", rust, Some(Fit::EndOfPath)),
            ("sort<fn() -> u32>", rust, Some(Fit::EndOfPath)),
            ("floor", "wavelock$floor", Some(Fit::WholePath)),
        ] {
            assert_eq!(fit(name, "symbol", demangled), expected, "{name}");
        }
    }
}
