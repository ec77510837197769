//! Loom's atomics and threads.
//!
//! Loom's atomics are not `const` and do not fit in a word, so the locks keep their real layout
//! and each address is mapped to a loom atomic on first use.

use core::cell::{Cell, RefCell};

use loom::sync::atomic::{AtomicU32, AtomicU64};
use loom::thread::{self, ThreadId};
pub(super) use loom::{sync::atomic::fence, thread_local};

use super::std::{self, collections::HashMap, rc::Rc, vec::Vec};

/// The most words of one width that a model may use.
const WORDS: usize = 24;

struct Shadow<A> {
    /// Zeroed atomics, made before any thread starts: loom counts creation as a write.
    spare: Vec<A>,
    used: HashMap<usize, Rc<A>>,
}

impl<A: Default> Shadow<A> {
    fn new() -> Option<Self> {
        let spare = (0..WORDS).map(|_| A::default()).collect();
        let used = HashMap::new();
        Some(Self { spare, used })
    }
}

macro_rules! shadow {
    ($name:ident, $table:ident, $word:ty, $atomic:ty) => {
        // Loom runs all of a model's threads on one real thread.
        std::thread_local!(static $table: RefCell<Option<Shadow<$atomic>>> = const { RefCell::new(None) });

        pub(super) unsafe fn $name(at: *mut $word) -> Rc<$atomic> {
            $table.with_borrow_mut(|shadow| {
                let Shadow { spare, used } = shadow.as_mut().expect("use `wavelock::model`");
                // SAFETY: `Word`'s callers pass a valid word, which under loom is never written.
                let first_use = || match unsafe { *at } {
                    0 => Rc::new(spare.pop().expect("the model uses too many words")),
                    initial => Rc::new(<$atomic>::new(initial)),
                };
                used.entry(at.addr()).or_insert_with(first_use).clone()
            })
        }
    };
}

shadow!(atomic32, NARROW, u32, AtomicU32);
shadow!(atomic64, WIDE, u64, AtomicU64);

/// Two waiters could yield to each other for ever, while the thread that they wait for stands still.
/// So once the waiter has changed this often, the run ends on a fair schedule.
const MAX_CHANGES: u32 = 4;

// The last thread to yield, and how often that has changed.
std::thread_local!(static WAITER: Cell<Option<(ThreadId, u32)>> = const { Cell::new(None) });

pub(super) fn yield_now() {
    let me = thread::current().id();
    let changes = (WAITER.get()).map_or(0, |(last, changes)| changes + u32::from(last != me));
    WAITER.set(Some((me, changes)));
    if changes == MAX_CHANGES {
        loom::skip_branch();
    }
    thread::yield_now();
}

/// `loom::model` for code that uses this crate, with at most `preemptions` forced switches.
///
/// A word that does not start at zero must be accessed once before any thread is spawned.
pub fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        NARROW.set(Shadow::new());
        WIDE.set(Shadow::new());
        WAITER.set(None);
        body();
    });
}
