//! Requests whose replies show the exact order in which they were applied.

use wavelock::grid::{self, StrideMut};
use wavelock::{DeviceData, Mutex, kernel, raw::RawLock, wave};

use crate::report;

/// A hash of `N` words over the requests so far. No two requests commute.
#[derive(Clone, Copy, Debug, DeviceData, PartialEq, Eq)]
#[repr(C)]
pub struct Chain<const N: usize = 3> {
    len: u32,
    words: [u32; N],
}

/// A chain that is too large for the executor's registers.
pub type LargeChain = Chain<33>;

/// What a request found.
#[derive(Clone, Copy, Debug, Default, DeviceData, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct Reply {
    /// How many requests came before.
    pub place: u32,
    /// The request itself, which shows that the reply went to the thread that asked.
    pub request: u32,
    hash: u32,
}

impl<const N: usize> Chain<N> {
    /// The chain of no requests.
    pub const EMPTY: Self = Self {
        len: 0,
        words: [0; N],
    };

    /// Adds `request` to the chain.
    #[inline(always)]
    pub fn append(&mut self, request: u32) -> Reply {
        let (place, mut hash) = (self.len, request);
        for word in &mut self.words {
            hash = (word.rotate_left(5) ^ hash).wrapping_mul(0x9e37_79b9);
            *word = hash;
        }
        self.len += 1;
        Reply {
            place,
            request,
            hash,
        }
    }
}

/// Each thread's request is its index.
#[inline(always)]
fn request() -> u32 {
    grid::thread_index() as u32
}

#[inline(always)]
fn combine<const N: usize, R: RawLock>(
    chains: &[Mutex<Chain<N>, R>],
    choices: &[u32],
    replies: StrideMut<'_, Reply>,
) {
    if let Some(chain) = chains.get(choices[grid::thread_index()] as usize) {
        report(replies, chain.combine(request(), Chain::append));
    }
}

for_each_lock! {
    /// Each thread appends to the chain that it chooses, if there is such a chain.
    pub fn combine_on_chosen(chains: &[Mutex<Chain, L>], choices: &[u32], replies: StrideMut<'_, Reply>) {
        combine(chains, choices, replies);
    }

    /// Each workgroup appends as one.
    pub fn combine_as_workgroup(chain: &Mutex<Chain, L>, replies: StrideMut<'_, Reply>) {
        // SAFETY: no branch leads here.
        report(replies, unsafe { chain.combine_workgroup(request(), Chain::append) });
    }
}

/// Like `combine_on_chosen`, on a value that stays in memory.
#[kernel]
pub fn combine_on_large(
    chains: &[Mutex<LargeChain>],
    choices: &[u32],
    replies: StrideMut<'_, Reply>,
) {
    combine(chains, choices, replies);
}

/// Each thread appends through `with`.
#[kernel]
pub fn append_in_turn(chain: &Mutex<Chain>, replies: StrideMut<'_, Reply>) {
    report(replies, chain.with(|chain| chain.append(request())));
}

/// Each thread appends three times: in the way that it chooses, then twice with its workgroup.
/// The last request is wider, so that the two collectives lay LDS out differently.
#[kernel]
pub fn append_every_way(chain: &Mutex<Chain>, ways: &[u32], replies: StrideMut<'_, [Reply; 3]>) {
    let request = request();
    let first = match ways[grid::thread_index()] {
        0 => wave::solo(|solo| chain.lock(solo).append(request)),
        way if way.is_multiple_of(2) => chain.with(|chain| chain.append(request)),
        _ => chain.combine(request, Chain::append),
    };
    // SAFETY: every arm above has ended.
    let (second, third) = unsafe {
        (
            chain.combine_workgroup(request, Chain::append),
            chain.combine_workgroup([request; 4], |chain, [.., last]| chain.append(last)),
        )
    };
    report(replies, [first, second, third]);
}
