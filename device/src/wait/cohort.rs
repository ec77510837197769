//! The lanes of a wave that want the same thing.

use crate::{
    arch,
    wave::{self, Lanes},
};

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
        Self::gather(
            object,
            #[inline(always)]
            |cohort| cohort,
        )
    }

    /// Calls `f` with [`naming`](Self::naming), [specialised](Lanes::specialise) for a full wave.
    #[inline(always)]
    pub(crate) fn gather<T, R>(object: &T, f: impl FnOnce(Self) -> R) -> R {
        wave::active().specialise(
            #[inline(always)]
            |wave| {
                let members = peers(wave, object);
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
        let strangers = self.wave.without(peers(self.wave, object));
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

    /// Makes what each member has written visible to the others. Only they need call it together.
    #[inline(always)]
    pub(crate) fn sync(self) {
        self.members.sync();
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

/// A collective: those of `lanes` that passed the same `object` as the caller.
///
/// Comparing each lane with the rest takes a step for each lane when all differ, as does NVIDIA's
/// instruction for it. Instead, a ballot for each bit of a hash rules out most pairs, and only
/// the lanes that still have company are compared.
#[inline(always)]
fn peers<T>(lanes: Lanes, object: &T) -> Lanes {
    /// Leaves about 4 of 64 distinct addresses to compare.
    const HASH_BITS: u32 = 10;

    let address = core::ptr::from_ref(object).cast::<u8>();
    let key = if arch::is_private(address) {
        wave::lane() as usize
    } else {
        address.addr()
    };
    // SAFETY: a `usize` may be copied, and each lane that is read is one of `lanes`.
    let key_of = |some: Lanes| unsafe { lanes.read(&key, some.lowest()) };
    if lanes.ballot(key != key_of(lanes)).is_empty() {
        return lanes;
    }

    let hash = (key as u32).wrapping_mul(0x9e37_79b9);
    let mut peers = lanes;
    for bit in u32::BITS - HASH_BITS..u32::BITS {
        let set = hash & (1 << bit) != 0;
        peers = peers.side_of(lanes.ballot(set), set);
    }

    let mut unsure = lanes.ballot(peers.count() > 1);
    while !unsure.is_empty() {
        let matches = key == key_of(unsure);
        let same = lanes.ballot(matches);
        if matches {
            peers = same;
        }
        unsure = unsure.without(same);
    }
    peers
}
