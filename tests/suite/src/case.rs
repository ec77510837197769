//! How a case is declared.

use anyhow::Result;
use contention::Lock;
use wavelock_host::{FindingKind, Hang, Shape};

use crate::trial::{Tally, Trial};

/// Launches kernels, and checks what they did.
pub(crate) type Run = fn(&Trial) -> Result<Tally>;

/// Declares a [`Case`] that has the name of its function.
///
/// | form | runs |
/// |---|---|
/// | `case!(name, "about")` | `name` |
/// | `case!(name<_>, "about")` | `name::<L>` for each lock |
/// | `case!(name<PseudoLock, SpinLock>, "about")` | `name::<L>` for those |
macro_rules! case {
    ($run:ident, $about:literal) => {
        $crate::case::Case::new(stringify!($run), $about, $run)
    };
    ($run:ident<_>, $about:literal) => {
        case!($run<TicketLock, ArrayQueueLock, PseudoLock, SpinLock>, $about)
    };
    ($run:ident<$($lock:ident),*>, $about:literal) => {
        $crate::case::Case::per_lock(stringify!($run), $about, &[$((
            <wavelock::raw::$lock as contention::Lock>::NAME,
            $run::<wavelock::raw::$lock>,
        )),*])
    };
}

/// An array of shapes: `shapes![4 x 64, 1 x 1]`, each as workgroups by threads.
macro_rules! shapes {
    ($($grid:literal x $block:literal),* $(,)?) => {
        const { &[$(wavelock_host::Shape::new($grid, $block)),*] }
    };
}

/// One behaviour, and the shapes that it is checked at.
#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) about: &'static str,
    body: Body,
    pub(crate) shapes: &'static [Shape],
    pub(crate) hardware_shapes: &'static [Shape],
    pub(crate) simulator_only: bool,
    pub(crate) control: Option<Control>,
}

#[derive(Clone, Copy)]
enum Body {
    One(Option<&'static str>, Run),
    PerLock(&'static [(&'static str, Run)]),
}

/// What the simulator must say of a kernel that is broken on purpose.
#[derive(Clone, Copy)]
pub(crate) struct Control {
    pub(crate) symptom: Symptom,
    /// The processors on which the machine code is right all the same.
    pub(crate) clean_on: &'static [&'static str],
}

/// A class of the simulator's findings.
#[derive(Clone, Copy)]
pub(crate) enum Symptom {
    /// A stale read or a lost write: which comes first depends on the schedule.
    Race,
    Hang(Hang),
}

impl Symptom {
    pub(crate) fn covers(self, kind: FindingKind) -> bool {
        match self {
            Self::Race => !kind.is_fatal(),
            Self::Hang(hang) => kind == FindingKind::Hang(hang),
        }
    }

    /// Its name in the results.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Race => "race",
            Self::Hang(_) => "hang",
        }
    }
}

impl Case {
    pub(crate) const fn new(name: &'static str, about: &'static str, run: Run) -> Self {
        Self::with_body(name, about, Body::One(None, run))
    }

    pub(crate) const fn per_lock(
        name: &'static str,
        about: &'static str,
        runs: &'static [(&'static str, Run)],
    ) -> Self {
        Self::with_body(name, about, Body::PerLock(runs))
    }

    const fn with_body(name: &'static str, about: &'static str, body: Body) -> Self {
        Self {
            name,
            about,
            body,
            // Several waves in a workgroup, of which the last is partial at either wave size.
            shapes: shapes![5 x 97],
            // Eight workgroups for each SM of an H100.
            hardware_shapes: shapes![1056 x 256],
            simulator_only: false,
            control: None,
        }
    }

    /// Says that its kernels use `L`, so that `--lock` selects it.
    pub(crate) const fn lock<L: Lock>(mut self) -> Self {
        if let Body::One(lock, _) = &mut self.body {
            *lock = Some(L::NAME);
        }
        self
    }

    /// The shapes that it runs at everywhere. The first fills in for `--grid` or `--block` alone.
    pub(crate) const fn shapes(self, shapes: &'static [Shape]) -> Self {
        Self { shapes, ..self }
    }

    /// Further shapes, which would take the simulator too long.
    pub(crate) const fn hardware_shapes(mut self, shapes: &'static [Shape]) -> Self {
        self.hardware_shapes = shapes;
        self
    }

    /// Keeps it from every back end but the simulator.
    pub(crate) const fn simulator_only(mut self) -> Self {
        self.simulator_only = true;
        self
    }

    /// Makes it a control: it passes if the simulator finds `symptom`, and never runs on a GPU.
    pub(crate) const fn must_find(self, symptom: Symptom) -> Self {
        self.must_find_except_on(symptom, &[])
    }

    /// The same, but on the processors in `clean_on` it must pass as any other case does.
    pub(crate) const fn must_find_except_on(
        mut self,
        symptom: Symptom,
        clean_on: &'static [&'static str],
    ) -> Self {
        self.control = Some(Control { symptom, clean_on });
        self.simulator_only()
    }

    /// Its function for each lock that it uses, or its only one.
    pub(crate) fn runs(&self) -> Vec<(Option<&'static str>, Run)> {
        match self.body {
            Body::One(lock, run) => vec![(lock, run)],
            Body::PerLock(runs) => runs.iter().map(|&(lock, run)| (Some(lock), run)).collect(),
        }
    }
}
