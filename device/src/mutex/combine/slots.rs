//! The table in which waiters post their requests. All the locks of a module share it.
//!
//! A lock's tickets have consecutive slots, from a place that its address chooses, so a holder
//! knows where to look without following a pointer. A waiter whose slot is taken does not post.
//!
//! | tag | the slot | who changes that |
//! |---|---|---|
//! | zero, or [`FREE`] | is anybody's | a waiter, by setting [`TAKEN`] |
//! | [`TAKEN`], or [`RESERVED`] | is being filled, or is left for its waiter to empty | that waiter |
//! | that of a [`Ring`] | holds a request for that lock and function | the holder that takes it, or its waiter on getting the lock |

use core::{
    cell::UnsafeCell,
    hash::{Hash, Hasher},
    mem::MaybeUninit,
    ptr,
};

use super::MESSAGE_BYTES;
use crate::{
    arch::{self, Level},
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    mailbox,
    scope::{Agent, Scope},
    unroll::{UNROLL, unroll},
};

/// About as many as the threads that a large GPU holds. With half as many, the waiters of sixteen
/// hot locks get in each other's way, and take three times as long.
const SLOTS: u32 = if cfg!(loom) { 4 } else { 1 << 18 };
/// How far from the front of its queue a waiter may post. It is less than [`SLOTS`], so two tickets
/// that are posted never have the same slot.
pub(super) const WINDOW: u32 = if cfg!(loom) { 3 } else { 8192 };
/// Nobody posts in a slot whose index is a multiple of this. That bounds how many requests a holder
/// serves, keeps it from running off the table, and tells a waiter that it will get the lock.
pub(super) const RUN: u32 = if cfg!(loom) { 4 } else { 1024 };
/// How many slots a lane looks at in one trip to memory.
pub(super) const SCAN: u32 = if cfg!(loom) { 2 } else { UNROLL as u32 };
/// How far beyond the posted slots a wave may look.
const OVERSHOOT: u32 = 64 * SCAN;

const TAKEN: u64 = 1;
/// Free again, after being used.
const FREE: u64 = 2;
const RESERVED: u64 = FREE | TAKEN;
/// Set in the tag of every ring, in place of the bits that are zero in a lock's address.
const POSTED: u64 = 4 | RESERVED;

/// Eight bytes of a request or a reply, padding included.
type Word = MaybeUninit<u64>;
const WORDS: usize = MESSAGE_BYTES / size_of::<Word>();

/// The first word of every slot, then the second, and so on, so that small messages lie together.
struct Messages(UnsafeCell<[[Word; SLOTS as usize]; WORDS]>);

// SAFETY: a slot's words are used only by the thread that its tag gives them to.
unsafe impl Sync for Messages {}

static TAGS: [Atomic<u64>; (SLOTS + OVERSHOOT) as usize] = [const { Atomic::new(0) }; _];
static MESSAGES: Messages = Messages(UnsafeCell::new([[Word::zeroed(); _]; _]));

/// A request or a reply, as whole words.
#[repr(C)]
union Message<M: Copy> {
    value: M,
    words: [Word; WORDS],
}

/// The words that a message takes. A reply starts from the other end, so that writing one does not
/// disturb the cache lines from which the next requests are being read.
#[derive(Clone, Copy)]
enum Part {
    Request,
    Reply,
}

/// Whether locks of scope `S` use the table. A narrower one changes hands faster than a request
/// could be posted. On a CPU, a panic in a request would unwind the wrong thread.
#[inline(always)]
pub(super) fn serves<S: Scope>() -> bool {
    matches!(S::LEVEL, Level::Agent | Level::System) && (arch::IS_GPU || cfg!(loom))
}

/// The slots of one lock, for the requests to one function.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    tag: u64,
    start: u32,
}

impl Ring {
    /// The ring of `mutex`, for the function that the type `F` stands for. There is none for a
    /// mutex in LDS or scratch memory, whose address other threads may have for another.
    ///
    /// For one function, two locks never have the same tag. Functions are told apart as types are,
    /// by a hash.
    #[inline(always)]
    pub(super) fn of<M, F>(mutex: &M) -> (Self, bool) {
        /// 2⁶⁴ over the golden ratio. Its multiples spread the mutexes of an array evenly.
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

        let (mutex, function) = (ptr::from_ref(mutex), type_hash::<F>());
        let address = mutex.addr() as u64;
        let place = address.wrapping_mul(GOLDEN / size_of::<M>().max(1) as u64);
        let start = (place.wrapping_add(function) >> (u64::BITS - SLOTS.ilog2())) as u32;
        let ring = Self {
            tag: (address ^ function) | POSTED,
            // Every run of a model must take the same steps, whatever its addresses.
            start: if cfg!(loom) { 0 } else { start },
        };
        (ring, arch::is_global(mutex.cast()))
    }

    #[inline(always)]
    pub(super) fn slot(self, ticket: u32) -> Slot {
        Slot {
            tag: self.tag,
            index: (self.start.wrapping_add(ticket) % SLOTS) as usize,
        }
    }

    /// Whether one of the `count` tickets from `first` on has a slot that ends a [`RUN`].
    #[inline(always)]
    pub(super) fn ends_run(self, first: u32, count: u32) -> bool {
        self.start.wrapping_add(first).wrapping_sub(1) % RUN + count >= RUN
    }
}

#[inline(always)]
fn type_hash<T>() -> u64 {
    /// A `TypeId` is a hash already.
    struct Bits(u64);

    impl Hasher for Bits {
        #[inline(always)]
        fn write(&mut self, bytes: &[u8]) {
            for &byte in bytes {
                self.0 = self.0.rotate_left(8) ^ u64::from(byte);
            }
        }

        #[inline(always)]
        fn finish(&self) -> u64 {
            self.0
        }
    }

    let mut bits = Bits(0);
    typeid::of::<T>().hash(&mut bits);
    bits.finish()
}

/// A place in a [`Ring`].
#[derive(Clone, Copy)]
pub(super) struct Slot {
    tag: u64,
    index: usize,
}

impl Slot {
    /// The slot that is `count` tickets further on.
    ///
    /// # Safety
    /// All the slots in between are posted or taken, but for a [`SCAN`] for each lane of a wave.
    #[inline(always)]
    pub(super) unsafe fn after(self, count: usize) -> Self {
        let index = self.index + count;
        Self { index, ..self }
    }

    /// Whether the slot holds a request of its ring.
    #[inline(always)]
    pub(super) fn is_posted(self) -> bool {
        self.state().load(Relaxed) == self.tag
    }

    #[inline(always)]
    fn state(self) -> &'static Atomic<u64> {
        // SAFETY: `Ring::slot` and `after` keep the index in range.
        unsafe { TAGS.get_unchecked(self.index) }
    }

    /// Calls `f` with the number and the place of each word of an `M`.
    #[inline(always)]
    fn each_word<M>(self, part: Part, mut f: impl FnMut(usize, *mut Word)) {
        let first = MESSAGES.0.get().cast::<Word>().wrapping_add(self.index);
        unroll!(i in 0 1 2 3 => if i * size_of::<Word>() < size_of::<M>() {
            let row = match part {
                Part::Request => i,
                Part::Reply => WORDS - 1 - i,
            };
            f(i, first.wrapping_add(row * SLOTS as usize));
        });
    }

    /// # Safety
    /// The slot is the caller's, and that part of it holds an `M`.
    #[inline(always)]
    unsafe fn read<M: Copy>(self, part: Part) -> M {
        let mut words = [Word::uninit(); WORDS];
        // SAFETY: the caller's promise.
        unsafe {
            self.each_word::<M>(
                part,
                #[inline(always)]
                |i, word| words[i] = word.read(),
            );
            Message { words }.value
        }
    }

    /// # Safety
    /// The slot is the caller's.
    #[inline(always)]
    unsafe fn write<M: Copy>(self, part: Part, value: M) {
        // SAFETY: the caller's promise. A word may hold anything.
        unsafe {
            let words = Message { value }.words;
            self.each_word::<M>(
                part,
                #[inline(always)]
                |i, word| word.write(words[i]),
            );
        }
    }
}

/// What the waiter does.
impl Slot {
    /// Posts `request`, unless the slot is taken.
    ///
    /// # Safety
    /// The caller has the slot's ticket, which is within the [`WINDOW`] and does not end a [`RUN`].
    /// `Q` is the request of the ring's function.
    #[inline(always)]
    pub(super) unsafe fn post<Q: Copy>(self, request: Q) -> bool {
        let before = self.state().fetch_or(TAKEN, Relaxed);
        if before & TAKEN != 0 {
            return false;
        }
        if before != FREE {
            mailbox::clear_after_early_end(&TAGS);
        }
        // Pairs with the release in the last waiter's `collect` or `post`.
        fence::<Agent>(Acquire);
        // SAFETY: the slot is the caller's.
        unsafe { self.write(Part::Request, request) };
        // Pairs with the acquire in `serve_others`. A fence, so that it also covers `withdraw`.
        fence::<Agent>(Release);
        self.state().store(self.tag, Relaxed);
        true
    }

    /// Takes back a request that no holder will serve.
    ///
    /// # Safety
    /// The caller posted it, and its own cohort now holds the lock.
    #[inline(always)]
    pub(super) unsafe fn withdraw(self) {
        self.state().store(FREE, Relaxed);
    }

    /// Takes the reply, and frees the slot.
    ///
    /// # Safety
    /// The caller posted a request, and has acquired from the holder that replied with an `A`.
    #[inline(always)]
    pub(super) unsafe fn collect<A: Copy>(self) -> A {
        // SAFETY: the caller's promise.
        let reply = unsafe { self.read(Part::Reply) };
        // Pairs with the acquire in the next waiter's `post`.
        self.state().store(FREE, Release);
        reply
    }
}

/// What the holder does.
impl Slot {
    /// How many slots have their first words in the least that a cache fetches.
    pub(super) const IN_SECTOR: u32 = 4;

    /// How many of the [`SCAN`] slots from this one on are posted, up to the first that is not.
    ///
    /// # Safety
    /// As for [`after`](Self::after), for each of them.
    #[inline(always)]
    pub(super) unsafe fn count_posted(self) -> u32 {
        // All the loads come first, so that they take one trip to memory.
        let mut tags = [0; UNROLL];
        unroll!(i => if i < SCAN as usize {
            // SAFETY: the caller's promise.
            tags[i] = unsafe { self.after(i) }.state().load(Relaxed);
        });
        let mut posted = UNROLL;
        unroll!(i in 7 6 5 4 3 2 1 0 => if tags[i] != self.tag { posted = i });
        posted as u32
    }

    /// Takes up to a [`SCAN`] of requests, so that they are not served again when the ring comes
    /// round before their waiters have woken.
    ///
    /// # Safety
    /// The `count` slots from this one on are posted, and the holder will serve them.
    #[inline(always)]
    pub(super) unsafe fn take(self, count: u32) {
        unroll!(i => if (i as u32) < count {
            // SAFETY: the caller's promise.
            unsafe { self.after(i) }.state().store(RESERVED, Relaxed);
        });
    }

    /// Loads the request, and returns some of its bits.
    ///
    /// # Safety
    /// As for [`request`](Self::request).
    #[inline(always)]
    pub(super) unsafe fn touch<Q>(self) -> u32 {
        let mut bits = 0;
        self.each_word::<Q>(
            Part::Request,
            // SAFETY: the caller's promise.
            #[inline(always)]
            |_, word| bits ^= arch::freeze(unsafe { word.cast::<arch::Chunk>().read() }),
        );
        bits
    }

    /// # Safety
    /// The caller's holder has taken the slot and acquired, and `Q` is its request.
    #[inline(always)]
    pub(super) unsafe fn request<Q: Copy>(self) -> MaybeUninit<Q> {
        // SAFETY: the caller's promise.
        unsafe { self.read(Part::Request) }
    }

    /// # Safety
    /// As for [`request`](Self::request), and `A` is the reply of the ring's function.
    #[inline(always)]
    pub(super) unsafe fn reply<A: Copy>(self, reply: A) {
        // SAFETY: the waiter does not look until the lock has been released.
        unsafe { self.write(Part::Reply, reply) };
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_cohort_ends_a_run_if_one_of_its_slots_does() {
        let ring = Ring {
            tag: POSTED,
            start: 77,
        };
        for first in (0..2 * RUN).chain(u32::MAX - RUN..=u32::MAX) {
            for count in [1, 2, 31, 64] {
                let mut slots = (0..count).map(|i| ring.slot(first.wrapping_add(i)));
                let expected = slots.any(|slot| slot.index.is_multiple_of(RUN as usize));
                assert_eq!(ring.ends_run(first, count), expected, "{first}, {count}");
            }
        }
    }

    #[test]
    fn the_windows_of_sixteen_mutexes_in_an_array_do_not_overlap() {
        fn least_gap<const WORDS: usize>() -> Option<u32> {
            let mutexes = [[0_u64; WORDS]; 16];
            let mut starts = mutexes
                .each_ref()
                .map(|mutex| Ring::of::<_, ()>(mutex).0.start);
            starts.sort_unstable();
            starts.windows(2).map(|pair| pair[1] - pair[0]).min()
        }
        for gap in [least_gap::<2>(), least_gap::<9>(), least_gap::<16>()] {
            assert!(gap >= Some(WINDOW), "{gap:?}");
        }
    }

    #[test]
    fn closures_with_one_signature_have_different_tags() {
        fn tag<F: Fn(&mut u32, u32)>(mutex: &u64, _: F) -> u64 {
            Ring::of::<_, F>(mutex).0.tag
        }
        let add = |x: &mut u32, y| *x += y;
        let mutex = &0;
        assert_eq!(tag(mutex, add), tag(mutex, add));
        assert_ne!(tag(mutex, add), tag(mutex, |x, y| *x -= y));
    }
}

#[cfg(all(test, loom))]
mod models {
    use loom::{cell::UnsafeCell, sync::Arc, thread};

    use super::*;

    /// Loom does not see the words of a message, so a cell stands for them.
    #[test]
    fn a_slot_passes_from_one_waiter_to_the_next() {
        crate::model(4, || {
            let words = Arc::new(UnsafeCell::new(()));
            let waiters = [0, 8].map(|address| {
                let (words, tag) = (words.clone(), address | POSTED);
                let slot = Ring { tag, start: 0 }.slot(1);
                // SAFETY: the messages are empty.
                thread::spawn(move || unsafe {
                    if slot.post(()) {
                        words.with_mut(|_| ());
                        slot.collect::<()>();
                    }
                })
            });
            for waiter in waiters {
                waiter.join().unwrap();
            }
        });
    }
}
