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
    /// Whether the caller takes part. With this apart from `members`, what depends on those is the
    /// same in every round of a wait, and the masks need not stay in registers.
    is_member: bool,
}

impl Cohort {
    #[inline(always)]
    fn new(wave: Lanes, members: Lanes) -> Self {
        Self {
            wave,
            members,
            is_member: true,
        }
    }

    /// Groups the active lanes by the `object` they pass.
    #[inline(always)]
    pub(crate) fn naming<T>(object: &T) -> Self {
        let wave = wave::active();
        Self::new(wave, peers(wave, identity(object)))
    }

    /// Calls `f` with [`naming`](Self::naming), [specialised](Lanes::specialise) for a full wave.
    #[inline(always)]
    pub(crate) fn gather<T, R>(object: &T, f: impl FnOnce(Self) -> R) -> R {
        wave::active().specialise(
            #[inline(always)]
            |wave| f(Self::new(wave, peers(wave, identity(object)))),
        )
    }

    /// The cohort of all of `wave`.
    #[inline(always)]
    pub(crate) fn whole(wave: Lanes) -> Self {
        Self::new(wave, wave)
    }

    /// Makes each active lane a cohort of its own.
    #[inline(always)]
    pub(crate) fn alone() -> Self {
        Self::new(wave::active(), Lanes::only(wave::lane()))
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
        self.also_passing(identity(object) as u64)
    }

    /// A collective: splits the cohorts by a further `key`.
    #[inline(always)]
    pub(crate) fn also_passing(self, key: u64) -> Self {
        let strangers = self.wave.without(peers(self.wave, key as usize));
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

    /// The same cohort, for collectives among only the `served` lanes.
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

    /// A collective: whether this is the wave's only cohort.
    #[inline(always)]
    pub(crate) fn is_whole_wave(self) -> bool {
        let is_part = self.members != self.wave;
        match arch::LOCK_STEP {
            // All lanes agree anyway. This tells the compiler, which then uses scalar registers.
            true => self.wave.ballot(is_part).is_empty(),
            false => !is_part,
        }
    }

    /// Whether the leader is one of `lanes`.
    #[inline(always)]
    pub(crate) fn is_led_from(self, lanes: Lanes) -> bool {
        lanes.contains(self.members.lowest())
    }

    /// The same cohort, of which the caller is a member only if it `takes_part`.
    #[inline(always)]
    pub(crate) fn only_if(self, takes_part: bool) -> Self {
        let is_member = self.is_member && takes_part;
        Self { is_member, ..self }
    }

    /// The members from the first that is one of `lanes` on.
    #[inline(always)]
    pub(crate) fn starting_in(self, lanes: Lanes) -> Self {
        let members = self
            .members
            .without(self.members.side_of(lanes, true).below_lowest());
        Self { members, ..self }.only_if(members.contains(wave::lane()))
    }

    #[inline(always)]
    pub(crate) fn is_member(self) -> bool {
        self.is_member
    }

    /// The member before the caller. The leader gets lane 0.
    #[inline(always)]
    pub(crate) fn previous(self) -> u32 {
        self.members.previous_or_zero()
    }

    /// A collective: the `value` of the member before the caller. The leader gets the last member's.
    #[inline(always)]
    pub(crate) fn rotate<T: Copy + Send>(self, value: T) -> T {
        let from = match self.is_leader() {
            true => self.members.highest(),
            false => self.previous(),
        };
        // SAFETY: the members are in `wave`, and `T` may be copied to another thread.
        unsafe { self.wave.shuffle(&value, from) }
    }

    /// A collective: runs `f` in each member, `width` at a time.
    #[inline(always)]
    pub(crate) fn take_turns<R>(self, width: u32, f: impl FnOnce() -> R) -> R {
        self.wave.take_turns(self.rank() / width, f)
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

/// What tells `object` from another lane's. The lanes' stacks have the same addresses.
#[inline(always)]
fn identity<T>(object: &T) -> usize {
    let address = core::ptr::from_ref(object).cast::<u8>();
    match arch::is_private(address) {
        true => wave::lane() as usize,
        false => address.addr(),
    }
}

/// A collective: those of `lanes` that passed the same `key` as the caller.
///
/// Comparing each lane with the rest takes a step for each lane when all differ, as does NVIDIA's
/// instruction for it. Instead, a ballot for each bit of a hash rules out most pairs, and only
/// the lanes that still have company are compared.
#[inline(always)]
fn peers(lanes: Lanes, key: usize) -> Lanes {
    /// Leaves about 4 of 64 distinct keys to compare.
    const HASH_BITS: u32 = 10;

    let first = lanes.read_address(key, lanes.lowest());
    if lanes.ballot(key != first).is_empty() {
        return lanes;
    }

    let mut hash = (key as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - HASH_BITS);
    let mut peers = lanes;
    // Unrolled, this would be a quarter of the code of a call, and take the most registers.
    while !lanes.ballot(hash != 0).is_empty() {
        let set = hash & 1 != 0;
        peers = peers.side_of(lanes.ballot(set), set);
        hash >>= 1;
    }

    let mut unsure = lanes.ballot(peers.count() > 1);
    while !unsure.is_empty() {
        let matches = key == lanes.read_address(key, unsure.lowest());
        let same = lanes.ballot(matches);
        if matches {
            peers = same;
        }
        unsure = unsure.without(same);
    }
    peers
}
