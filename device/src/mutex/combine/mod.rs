//! Combining: the holder of a lock applies the requests of the threads that wait for it.
//!
//! A hand-over between waves takes three trips to the L2 cache, many times a small section. So, as
//! in flat combining (Hendler, Incze, Shavit and Tzafrir, 2010), a waiter posts its request, and
//! the holder applies it while it has the value in registers:
//!
//! 1. Each lane takes a ticket, with one update for its cohort.
//! 2. While it waits, it tries to post its request in the [slot](slots) of that ticket.
//! 3. A lane whose ticket comes up holds the lock. It and the rest of its cohort take turns. Then
//!    it [serves](holder) the following tickets for as long as they are posted, and passes the
//!    lock to the first that is not.
//! 4. A [waiter] that finds its ticket passed takes the reply from its slot.
//!
//! Tickets are served in order either way. Whoever does not post, such as a caller of `with`,
//! another module or the host, sees an ordinary ticket lock.

mod executor;
mod holder;
mod slots;
mod waiter;
mod workgroup;

use core::mem::MaybeUninit;

use self::{slots::Ring, waiter::Waiter};
use super::Mutex;
use crate::{
    arch,
    atomic::{
        Ordering::{Acquire, Release},
        fence,
    },
    raw::{RawLock, Tickets},
    wait::{Cohort, in_rounds},
};

/// The largest request or reply.
const MESSAGE_BYTES: usize = 32;

impl<T, R: RawLock> Mutex<T, R> {
    /// Applies `apply` to the value and `request`, under the lock, and returns its reply.
    ///
    /// It has the effect of `self.with(|value| apply(value, request))`, and keeps its place in the
    /// same queue. But the thread that holds the lock applies the requests of up to a thousand
    /// that wait behind it, in any workgroup, which spares them the hand-over. When a lock is in
    /// demand, that is many times faster.
    ///
    /// So `apply` may run in another thread. It cannot capture anything, and a call such as
    /// [`grid::thread_index`](crate::grid::thread_index) inside it may give that thread's answer.
    /// Put what it needs in the request, which like the reply is at most 32 bytes.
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
    /// A holder serves the threads of its own module that passed the same function or closure. That
    /// takes a [`TicketLock`](crate::raw::TicketLock) in global memory; on any other lock, and on
    /// a CPU, this is `with`. A module that calls it has a table of 10 MiB in device memory, which
    /// takes no room in its file.
    ///
    /// `apply` is inlined up to eleven times, so keep it small. A `combine` inside it multiplies that.
    ///
    /// # Progress
    /// As for [`with`](Self::with). If `apply` takes a second mutex, no lane of *any* wave may pass
    /// that one to this call, since `apply` may run in that wave.
    #[inline(always)]
    pub fn combine<Q, A, F>(&self, request: Q, apply: F) -> A
    where
        Q: Copy + Send + 'static,
        A: Copy + Send + 'static,
        F: Fn(&mut T, Q) -> A + Copy,
    {
        const { check::<Q, A, F>() };
        match self.raw.tickets() {
            Some(tickets) if slots::serves::<R::Scope>() => {
                self.combine_in_queue(tickets, request, apply)
            }
            _ => self.with(|value| apply(value, request)),
        }
    }

    #[inline(always)]
    fn combine_in_queue<Q: Copy, A: Copy, F: Fn(&mut T, Q) -> A + Copy>(
        &self,
        tickets: Tickets<'_, R::Scope>,
        request: Q,
        apply: F,
    ) -> A {
        arch::limit_registers();
        let cohort = Cohort::naming(self);
        let (wave, ring) = (cohort.wave, Ring::of::<_, fn(&mut Self, Q, F) -> A>(self));
        // SAFETY: that is the ring of this lock, and of this function.
        let mut waiter = unsafe { Waiter::join(tickets, cohort, ring) };
        let mut reply = MaybeUninit::zeroed();
        in_rounds(
            wave,
            true,
            #[inline(always)]
            |alarm| {
                let holds = alarm.is_due() && waiter.poll();
                let holders = wave.ballot(holds);
                if !holders.is_empty() {
                    if holds {
                        // Pairs with the release below, or with that of a `Hold`.
                        fence::<R::Scope>(Acquire);
                    }
                    // The members before a holder have been served. Those after it go with it.
                    let rest = cohort.starting_in(holders);
                    // SAFETY: the first of `rest` holds the lock, and its tickets are consecutive.
                    unsafe {
                        if rest.is_member() {
                            waiter.withdraw();
                            alarm.cancel();
                        }
                        self.lend_in_turn(
                            rest,
                            #[inline(always)]
                            |value| _ = reply.write(apply(value, request)),
                        );
                        let behind = waiter.ticket_behind(rest.len()).filter(|_| holds);
                        let others = self.serve_others(wave, ring.0, behind, apply);
                        if holds {
                            // Pairs with the acquire of the next holder, and of each served waiter.
                            fence::<R::Scope>(Release);
                            waiter.pass(rest.len() + others);
                        }
                    }
                }
                let mut was_served = false;
                if alarm.is_due() {
                    if let Some(answer) = waiter.take_reply() {
                        (reply, was_served) = (MaybeUninit::new(answer), true);
                        alarm.cancel();
                    } else {
                        alarm.set(waiter.wait(request));
                    }
                }
                !wave.ballot(holds || was_served).is_empty()
            },
        );
        // SAFETY: a lane's alarm is cancelled when it has its reply.
        unsafe { reply.assume_init() }
    }
}

const fn check<Q, A, F>() {
    assert!(
        size_of::<F>() == 0,
        "another thread runs this function, so it cannot capture: put what it needs in the request"
    );
    assert!(
        size_of::<Q>() <= MESSAGE_BYTES && size_of::<A>() <= MESSAGE_BYTES,
        "a request or a reply is at most 32 bytes"
    );
}
