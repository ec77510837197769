//! The lanes of a wave that want the same thing.

use crate::wave::{self, Lanes};

/// The active lanes that named the same object. Its lowest lane, the leader, acts for them all,
/// so one trip to memory serves up to a whole wave.
///
/// Every method that says so is a collective: all the lanes that formed their cohorts together
/// call it together.
#[derive(Clone, Copy)]
pub(crate) struct Cohort {
    /// Every lane that formed a cohort, this or another.
    pub(crate) wave: Lanes,
    members: Lanes,
}

impl Cohort {
    /// Groups the active lanes by the `object` they pass.
    #[inline(always)]
    pub(crate) fn naming<T>(object: &T) -> Self {
        let wave = wave::active();
        let members = wave.naming(object);
        Self { wave, members }
    }

    /// Calls `f` with [`naming`](Self::naming), [specialised](Lanes::specialise) for a full wave.
    #[inline(always)]
    pub(crate) fn gather<T, R>(object: &T, f: impl FnOnce(Self) -> R) -> R {
        wave::active().specialise(
            #[inline(always)]
            |wave| {
                let members = wave.naming(object);
                f(Self { wave, members })
            },
        )
    }

    /// The cohort of all of `wave`.
    #[inline(always)]
    pub(crate) fn whole(wave: Lanes) -> Self {
        Self {
            wave,
            members: wave,
        }
    }

    /// Makes each active lane a cohort of its own.
    #[inline(always)]
    pub(crate) fn alone() -> Self {
        let (wave, members) = (wave::active(), Lanes::only(wave::lane()));
        Self { wave, members }
    }

    /// Makes each lane of the same wave a cohort of its own.
    #[inline(always)]
    pub(crate) fn disbanded(self) -> Self {
        let members = Lanes::only(wave::lane());
        Self { members, ..self }
    }

    /// A collective: splits the cohorts by a further `object`.
    #[inline(always)]
    pub(crate) fn also_naming<T>(self, object: &T) -> Self {
        if self.wave.ballot(self.len() > 1).is_empty() {
            return self;
        }
        let strangers = self.wave.without(self.wave.naming(object));
        let members = self.members.without(strangers);
        Self { members, ..self }
    }

    /// A collective: disbands the cohorts unless every lane passes the same `value`.
    #[inline(always)]
    pub(crate) fn agreeing_on<T: Copy + Eq + Send>(self, value: T) -> Self {
        // SAFETY: the lane is in `wave`, and `T` may be copied to another thread.
        let first = unsafe { self.wave.read(&value, self.wave.lowest()) };
        match self.wave.ballot(value != first).is_empty() {
            true => self,
            false => self.disbanded(),
        }
    }

    /// The same cohort, for collectives among only the `served` lanes, which include its members.
    #[inline(always)]
    pub(crate) fn among(self, served: Lanes) -> Self {
        Self {
            wave: served,
            ..self
        }
    }

    #[inline(always)]
    pub(crate) fn len(self) -> u32 {
        self.members.count()
    }

    /// The caller's place among the members.
    #[inline(always)]
    pub(crate) fn rank(self) -> u32 {
        self.members.rank()
    }

    #[inline(always)]
    pub(crate) fn is_leader(self) -> bool {
        self.rank() == 0
    }

    /// Whether this is the wave's only cohort. Every lane gets the same answer.
    #[inline(always)]
    pub(crate) fn is_whole_wave(self) -> bool {
        self.members == self.wave
    }

    /// Whether the leader is one of `lanes`.
    #[inline(always)]
    pub(crate) fn is_led_from(self, lanes: Lanes) -> bool {
        lanes.contains(self.members.lowest())
    }

    /// Runs `f` in each member, `width` at a time. Only the members need call it together.
    #[inline(always)]
    pub(crate) fn take_turns<R>(self, width: u32, f: impl FnOnce() -> R) -> R {
        self.members.take_turns(width, f)
    }

    /// A collective: the `value` that the leader passed.
    #[inline(always)]
    pub(crate) fn broadcast<T: Copy + Send>(self, value: T) -> T {
        // SAFETY: the leader is in `wave`, and `T` may be copied to another thread.
        unsafe {
            if self.is_whole_wave() {
                self.wave.read(&value, self.wave.lowest())
            } else {
                self.wave.shuffle(&value, self.members.lowest())
            }
        }
    }
}
