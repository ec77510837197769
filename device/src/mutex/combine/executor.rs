//! One lane applying a row of requests, as fast as the function itself allows.

use core::mem::MaybeUninit;

use crate::unroll::{UNROLL, unroll};

/// The largest value that is copied to registers. A larger one is used in place.
const REGISTER_BYTES: usize = 128;

/// Applies requests `0..len` to `*home`, in order, and hands over each reply.
///
/// The requests are fetched a `batch` at a time, one batch ahead, so that only `apply` is serial.
/// `batch` is a power of two, and at most [`UNROLL`].
///
/// # Safety
/// The caller has `*home` to itself.
#[inline(always)]
pub(super) unsafe fn execute<T, Q: Copy, A: Copy>(
    home: *mut T,
    (len, batch): (u32, usize),
    fetch: impl Fn(usize) -> MaybeUninit<Q>,
    apply: impl Fn(&mut T, Q) -> A,
    reply: impl Fn(usize, A),
) {
    let is_copied = size_of::<T>() <= REGISTER_BYTES;
    let mut copy = MaybeUninit::uninit();
    // SAFETY: the value is moved out and back, and the stale one is not dropped. Of each array, the
    // first `batch` items are written before they are read.
    unsafe {
        let value = match is_copied {
            true => copy.write(home.read()),
            false => &mut *home,
        };
        let whole = len - len % batch as u32;
        if whole > 0 {
            let mut requests = [MaybeUninit::uninit(); UNROLL];
            unroll!(i => if i < batch { requests[i] = fetch(i) });
            let mut first = 0;
            while first != whole {
                // The last batch has none to fetch. Fetching itself again spares a branch.
                let following = first + batch as u32;
                let ahead = if following == whole { first } else { following };
                // A wave issues in order, so these accesses go between the steps of the chain,
                // where it would otherwise stall.
                unroll!(i => if i < batch {
                    let answer = apply(value, requests[i].assume_init());
                    requests[i] = fetch(ahead as usize + i);
                    reply(first as usize + i, answer);
                });
                first = following;
            }
        }
        for i in whole..len {
            reply(i as usize, apply(value, fetch(i as usize).assume_init()));
        }
        if is_copied {
            home.write(copy.assume_init());
        }
    }
}
