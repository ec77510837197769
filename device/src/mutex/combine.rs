//! Combining: one lane applies everyone's requests, so the value never leaves its registers.

use core::mem::MaybeUninit;

use super::{Mutex, workgroup::while_others_wait};
use crate::{
    arch::{self, LIBRARY_LDS},
    hold::Hold,
    raw::RawLock,
    unroll::{UNROLL, unroll},
    wait::Cohort,
    wave::{self, Lanes},
    workgroup,
};

/// Requests are fetched this many at a time, so that only the function itself is serial.
const BATCH: usize = UNROLL;
/// The same between lanes. In lock step reading a lane takes a few clocks, so there is no wait to
/// hide. Elsewhere more would take registers enough to rule out workgroups of 1,024.
const WAVE_BATCH: usize = if arch::LOCK_STEP { 1 } else { 4 };
/// The largest request or reply. A workgroup's worth then fills half of LDS.
const MESSAGE_BYTES: usize = 32;
/// The largest value that the executor copies to registers. A larger one is used in place.
const REGISTER_BYTES: usize = 128;

/// A thread's request, and then its reply.
///
/// Whole words, so that each size of slot has an LDS variable of its own, and a thread can start
/// its next call while others are still reading their replies.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
union Slot<Q: Copy, A: Copy> {
    request: Q,
    reply: A,
}

impl<T, R: RawLock> Mutex<T, R> {
    /// Applies `apply` to the value and `request`, under the lock, and returns its reply.
    ///
    /// It has the effect on the value of `self.with(|value| apply(value, request))`, but `apply`
    /// may run in another lane: when the active lanes name one mutex, the lowest applies all their
    /// requests to a copy of the value in its registers. So `apply` cannot capture anything, and a
    /// call such as [`grid::thread_index`](crate::grid::thread_index) inside it may give another
    /// thread's answer. Put what it needs in the request, which like the reply is at most 32 bytes.
    ///
    /// ```
    /// use wavelock::Mutex;
    ///
    /// static HEAP_TOP: Mutex<u64> = Mutex::new(3);
    ///
    /// let block = HEAP_TOP.combine((100, 16), |top, (size, align)| {
    ///     let start = top.next_multiple_of(align);
    ///     *top = start + size;
    ///     start
    /// });
    /// assert_eq!(block, 16);
    /// ```
    ///
    /// ```compile_fail,E0080
    /// # static TOTAL: wavelock::Mutex<u64> = wavelock::Mutex::new(0);
    /// let mine = 3; // differs from lane to lane, so it belongs in the request
    /// TOTAL.combine((), |total, ()| *total += mine);
    /// ```
    ///
    /// # Progress
    /// As for [`with`](Self::with).
    #[inline(always)]
    pub fn combine<Q, A, F>(&self, request: Q, apply: F) -> A
    where
        Q: Copy + Send + 'static,
        A: Copy + Send + 'static,
        F: Fn(&mut T, Q) -> A + Copy,
    {
        const { check::<Q, A, F>() };
        let cohort = Cohort::naming(self);
        // SAFETY: the cohort holds the lock.
        Hold::during(
            &self.raw,
            cohort,
            #[inline(always)]
            |cohort| unsafe {
                if wave::size() > 1 && cohort.is_whole_wave() {
                    self.execute_for_wave(cohort.wave, request, apply)
                } else {
                    self.in_place(cohort, |value| apply(value, request))
                }
            },
        )
    }

    /// Like [`combine`](Self::combine), but the first thread applies the requests of the whole
    /// workgroup, in order, under one acquisition.
    ///
    /// It uses 1,024 times the larger of `Q` and `A` in LDS. A thread with nothing to ask can
    /// pass `None` as its request.
    ///
    /// ```
    /// static LOG: wavelock::Mutex<u64> = wavelock::Mutex::new(1);
    ///
    /// // SAFETY: no branch leads here, so every thread makes the call.
    /// let before = unsafe { LOG.combine_workgroup(7, |log, x| std::mem::replace(log, *log * 10 + x)) };
    /// assert_eq!(before, 1);
    /// ```
    ///
    /// # Safety
    /// Every thread of the workgroup makes this call together, on the same mutex.
    ///
    /// # Progress
    /// As for [`with`](Self::with).
    #[inline(always)]
    pub unsafe fn combine_workgroup<Q, A, F>(&self, request: Q, apply: F) -> A
    where
        Q: Copy + Send + 'static,
        A: Copy + Send + 'static,
        F: Fn(&mut T, Q) -> A + Copy,
    {
        const { check::<Q, A, F>() };
        let slots = workgroup::uninit_lds::<[Slot<Q, A>; workgroup::MAX_SIZE], LIBRARY_LDS>();
        let slots = slots.cast::<Slot<Q, A>>();
        // SAFETY: a thread uses only its own slot, except the first, which uses them all while
        // the others wait between two barriers.
        unsafe {
            let mine = slots.add(workgroup::thread_index());
            mine.write(Slot { request });
            while_others_wait(|solo| {
                let _hold = Hold::take(&self.raw, solo);
                let mut value = Staged::new(self.value.get(), true);
                execute_slots(slots, workgroup::size(), |request| {
                    apply(value.get(), request)
                });
            });
            mine.read().reply
        }
    }

    /// # Safety
    /// The `lanes` call this together, and the lowest holds this mutex.
    #[inline(always)]
    unsafe fn execute_for_wave<Q: Copy, A: Copy>(
        &self,
        lanes: Lanes,
        request: Q,
        apply: impl Fn(&mut T, Q) -> A,
    ) -> A {
        let (executor, request) = (lanes.lowest(), MaybeUninit::new(request));
        let is_executor = wave::lane() == executor;
        let mut reply = MaybeUninit::uninit();
        // SAFETY: only the executor touches the value. What is read from a lane outside `lanes`
        // stays in a `MaybeUninit`, and each lane within gets the reply to its own request.
        unsafe {
            lanes.sync();
            let mut value = Staged::new(self.value.get(), is_executor);
            let mut rest = lanes;
            while let Some(first) = rest.first() {
                let batch = rest.take_run(first, WAVE_BATCH as u32);
                let present = |i: usize| i < WAVE_BATCH && (batch.bits() >> first >> i) & 1 != 0;
                let mut requests = [MaybeUninit::uninit(); BATCH];
                let mut replies = [MaybeUninit::zeroed(); BATCH];
                unroll!(i => if i < WAVE_BATCH {
                    requests[i] = lanes.read(&request, first + i as u32);
                });
                if is_executor {
                    unroll!(i => if present(i) {
                        replies[i].write(apply(value.get(), requests[i].assume_init()));
                    });
                }
                unroll!(i => if i < WAVE_BATCH {
                    let answer = lanes.read(&replies[i], executor);
                    if first + i as u32 == wave::lane() {
                        reply = answer;
                    }
                });
            }
            drop(value);
            lanes.check_alive();
            reply.assume_init()
        }
    }
}

const fn check<Q, A, F>() {
    assert!(
        size_of::<F>() == 0,
        "another lane runs this function, so it cannot capture: put what it needs in the request"
    );
    assert!(
        size_of::<Q>() <= MESSAGE_BYTES && size_of::<A>() <= MESSAGE_BYTES,
        "a request or a reply is at most 32 bytes"
    );
}

/// Replaces each of the first `len` requests with its reply.
///
/// # Safety
/// The caller has all `workgroup::MAX_SIZE` slots to itself.
#[inline(always)]
unsafe fn execute_slots<Q: Copy, A: Copy>(
    slots: *mut Slot<Q, A>,
    len: usize,
    mut apply: impl FnMut(Q) -> A,
) {
    // SAFETY: every index is within the slots, and only those below `len` are taken for requests.
    unsafe {
        let fetch = |slot: *mut Slot<Q, A>| slot.cast::<MaybeUninit<Q>>().read();
        let (mut batch, end) = (slots, slots.add(len - len % BATCH));
        let mut next = [MaybeUninit::uninit(); BATCH];
        unroll!(i => next[i] = fetch(slots.add(i)));
        while batch != end {
            // Fetching a batch ahead hides the latency of LDS. The last has none to fetch.
            let (requests, following) = (next, batch.add(BATCH));
            let ahead = if following == end { slots } else { following };
            unroll!(i => next[i] = fetch(ahead.add(i)));
            let mut replies = [MaybeUninit::uninit(); BATCH];
            unroll!(i => replies[i].write(apply(requests[i].assume_init())));
            unroll!(i => arch::write_lds(batch.add(i).cast(), replies[i].assume_init()));
            batch = following;
        }
        for slot in (len - len % BATCH..len).map(|i| slots.add(i)) {
            (*slot).reply = apply((*slot).request);
        }
    }
}

/// A value that has been moved to registers, if it fits, and goes home when this is dropped.
struct Staged<T> {
    home: *mut T,
    copy: MaybeUninit<T>,
    owned: bool,
}

impl<T> Staged<T> {
    const FITS: bool = size_of::<T>() <= REGISTER_BYTES;

    /// # Safety
    /// If `owned`, the caller has `*home` to itself until this is dropped.
    #[inline(always)]
    unsafe fn new(home: *mut T, owned: bool) -> Self {
        let mut copy = MaybeUninit::uninit();
        if Self::FITS && owned {
            // SAFETY: the caller owns the value, and `drop` writes it back.
            copy.write(unsafe { home.read() });
        }
        Self { home, copy, owned }
    }

    /// # Safety
    /// It is `owned`.
    #[inline(always)]
    unsafe fn get(&mut self) -> &mut T {
        // SAFETY: the caller owns the value, which was copied if it fits.
        unsafe {
            &mut *if Self::FITS {
                self.copy.as_mut_ptr()
            } else {
                self.home
            }
        }
    }
}

impl<T> Drop for Staged<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if Self::FITS && self.owned {
            // SAFETY: `new` made the copy, and the stale value at home is not dropped.
            unsafe { self.home.write(self.copy.assume_init_read()) };
        }
    }
}
