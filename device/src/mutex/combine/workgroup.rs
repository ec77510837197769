//! Combining within a workgroup: its first thread applies everyone's requests, from LDS.

use core::mem::MaybeUninit;

use super::{check, executor::execute};
use crate::{
    Mutex,
    arch::{self, LIBRARY_LDS},
    hold::Hold,
    mutex::workgroup::while_others_wait,
    raw::RawLock,
    unroll::UNROLL,
    workgroup,
};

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
                execute(
                    self.as_ptr(),
                    (workgroup::size() as u32, UNROLL),
                    #[inline(always)]
                    |i| slots.add(i).cast::<MaybeUninit<Q>>().read(),
                    apply,
                    #[inline(always)]
                    |i, reply| arch::write_lds(slots.add(i).cast(), reply),
                );
            });
            mine.read().reply
        }
    }
}
