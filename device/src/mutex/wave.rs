//! The lanes of a wave holding a mutex as one.

use super::Mutex;
use crate::{hold::Hold, job::Job, raw::RawLock, wait::Cohort, wave::Lanes};

impl<T, R: RawLock> Mutex<T, R> {
    /// Takes the lock once for the active lanes that name this mutex, and runs `f` in all of them
    /// at once.
    ///
    /// `f` is told which lanes those are. The lock keeps other threads out. Sharing the value
    /// among these lanes is up to `f`, which is why it gets a pointer. Lanes that name another
    /// mutex run before or after, so a [`wave::reduce`](crate::wave::reduce) in `f` mixes none
    /// of them in.
    ///
    /// ```
    /// use wavelock::Mutex;
    ///
    /// static ROW: Mutex<[u32; 100]> = Mutex::new([0; 100]);
    ///
    /// ROW.with_wave(|row, lanes| {
    ///     for i in (lanes.rank() as usize..100).step_by(lanes.count() as usize) {
    ///         // SAFETY: each lane has elements of its own.
    ///         unsafe { (*row)[i] += 1 };
    ///     }
    /// });
    /// ```
    ///
    /// # Progress
    /// As for [`lock`](Self::lock). The wave holds one of the mutexes at a time, and `f` must not
    /// wait for another thread.
    #[inline(always)]
    pub fn with_wave<O>(&self, f: impl FnOnce(*mut T, Lanes) -> O) -> O {
        one_by_one(
            Cohort::naming(self),
            #[inline(always)]
            |lanes| {
                let mut job = Job::new(f);
                Hold::during(
                    &self.raw,
                    Cohort::whole(lanes),
                    #[inline(always)]
                    |_| {
                        lanes.sync();
                        // SAFETY: the wave is one cohort, so this is called once.
                        unsafe { job.run(|f| f(self.value.get(), lanes)) };
                        lanes.rejoin();
                    },
                );
                // SAFETY: it has been.
                unsafe { job.finish() }
            },
        )
    }
}

/// A collective: runs `f` in all the members of each cohort, a cohort at a time.
#[inline(always)]
fn one_by_one<O>(cohort: Cohort, f: impl FnOnce(Lanes) -> O) -> O {
    let (mut job, mut rest) = (Job::new(f), cohort.wave);
    while let Some(leader) = rest.first() {
        let is_mine = cohort.is_led_from(Lanes::only(leader));
        let members = cohort.wave.ballot(is_mine);
        if is_mine {
            // SAFETY: the members are about to leave `rest`, so this is their only turn.
            unsafe { job.run(|f| f(members)) };
        }
        cohort.wave.rejoin();
        rest = rest.without(members);
    }
    // SAFETY: every lane has left `rest`.
    unsafe { job.finish() }
}
