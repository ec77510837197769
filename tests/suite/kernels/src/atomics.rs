//! Each atomic operation, on each type, at each scope.

use wavelock::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use wavelock::atomic::{Atomic, Integer, Orderings, Value, fence};
use wavelock::grid::{self, StrideMut};
use wavelock::scope::{Agent, Scope, System, Thread, Wave, Workgroup};
use wavelock::{DeviceData, kernel};

use crate::{Plain, report};

/// An enum whose values a kernel takes as their places in `ALL`.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident: $($value:ident),*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum $name {
            $($value,)*
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$value,)*];
        }
    };
}

numbered! {
    /// An operation. Floats lack the last three.
    Op: LoadThenStore, Swap, Exchange, ExchangeWeak, Add, Sub, Max, Min, And, Or, Xor
}

numbered! {
    /// A scope.
    Reach: Thread, Wave, Workgroup, Agent, System
}

/// Evaluates `$body` with `$scope` as the type that `$reach` stands for.
macro_rules! at_scope {
    ($reach:expr, |$scope:ident| $body:expr) => {
        at_scope!($reach, $scope, $body, Thread, Wave, Workgroup, Agent, System)
    };
    ($reach:expr, $scope:ident, $body:expr, $($name:ident),*) => {
        match Reach::ALL[$reach] {
            $(Reach::$name => {
                type $scope = $name;
                $body
            })*
        }
    };
}

/// What one thread does.
#[derive(Clone, Copy, Debug, DeviceData)]
#[repr(C)]
pub struct Request<T> {
    /// The index of the word that it works on.
    pub word: usize,
    /// The value to write, add and so on.
    pub operand: T,
    /// The value that a compare-exchange looks for.
    pub current: T,
}

/// What one thread got.
#[derive(Clone, Copy, Debug, DeviceData)]
#[repr(C)]
pub struct Reply<T> {
    /// The old value.
    pub old: T,
    /// 1 if a compare-exchange returned `Err`.
    pub refused: u32,
}

/// Between them, the operations use every ordering.
#[inline(always)]
fn arithmetic<T: Value, S: Scope>(word: &Atomic<T, S>, op: Op, asked: Request<T>) -> Result<T, T> {
    let (x, current) = (asked.operand, asked.current);
    Ok(match op {
        Op::LoadThenStore => {
            let old = word.load(Orderings::DEFAULT);
            word.store(x, Orderings::DEFAULT);
            old
        }
        Op::Swap => word.swap(x, AcqRel),
        Op::Exchange => word.compare_exchange(current, x, Release, Acquire)?,
        Op::ExchangeWeak => word.compare_exchange_weak(current, x, Relaxed, Relaxed)?,
        Op::Add => word.fetch_add(x, Relaxed),
        Op::Sub => word.fetch_sub(x, SeqCst),
        Op::Max => word.fetch_max(x, Acquire),
        _ => word.fetch_min(x, Release),
    })
}

#[inline(always)]
fn or_bitwise<T: Integer, S: Scope>(
    word: &Atomic<T, S>,
    op: Op,
    asked: Request<T>,
) -> Result<T, T> {
    match op {
        Op::And => Ok(word.fetch_and(asked.operand, Relaxed)),
        Op::Or => Ok(word.fetch_or(asked.operand, Relaxed)),
        Op::Xor => Ok(word.fetch_xor(asked.operand, Orderings::DEFAULT)),
        _ => arithmetic(word, op, asked),
    }
}

macro_rules! operate {
    ($($name:ident: $type:ty => $apply:ident;)*) => {$(
        /// Each thread applies [`Op`] number `op` at [`Reach`] number `reach`.
        #[kernel]
        pub fn $name(
            op: usize,
            reach: usize,
            words: &[Plain<$type>],
            requests: &[Request<$type>],
            replies: StrideMut<'_, Reply<$type>>,
        ) {
            let (op, asked) = (Op::ALL[op], requests[grid::thread_index()]);
            let word = words[asked.word].get();
            let result = at_scope!(reach, |S| {
                // SAFETY: the host gives a word only to threads that the scope covers.
                $apply(unsafe { Atomic::<$type, S>::from_ptr(word) }, op, asked)
            });
            let (Ok(old) | Err(old)) = result;
            report(replies, Reply { old, refused: result.is_err().into() });
        }
    )*};
}

operate! {
    operate_on_u32: u32 => or_bitwise;
    operate_on_i32: i32 => or_bitwise;
    operate_on_u64: u64 => or_bitwise;
    operate_on_i64: i64 => or_bitwise;
    operate_on_usize: usize => or_bitwise;
    operate_on_f32: f32 => arithmetic;
    operate_on_f64: f64 => arithmetic;
}

/// A run of consecutive threads.
#[derive(Clone, Copy, Debug, DeviceData, PartialEq, Eq)]
#[repr(C)]
pub struct Team {
    /// Its first thread.
    pub first: usize,
    /// The thread after its last.
    pub end: usize,
}

/// Each thread fills its slot with its index plus 1, and signs off. The last of each team reports
/// the team's sum, which only the scope's fences, or else its orderings, let it see.
#[kernel]
pub fn sum_when_last(
    reach: usize,
    by_fences: bool,
    teams: &[Team],
    slots: &[Plain<u64>],
    signed_off: &[Plain<usize>],
    sums: StrideMut<'_, u64>,
) {
    let thread = grid::thread_index();
    let Team { first, end } = teams[thread];
    let count = signed_off[first].get();
    // SAFETY: the scope covers the team. Each slot has one writer, and is read after its release.
    unsafe {
        *slots[thread].get() = thread as u64 + 1;
        let before = at_scope!(reach, |S| {
            let count = Atomic::<usize, S>::from_ptr(count);
            if by_fences {
                fence::<S>(Release);
                let before = count.fetch_add(1, Relaxed);
                fence::<S>(Acquire);
                before
            } else {
                count.fetch_add(1, Orderings::DEFAULT)
            }
        });
        if first + before + 1 == end {
            report(sums, slots[first..end].iter().map(|slot| *slot.get()).sum());
        }
    }
}

/// Words in host memory, one for each operation that PCIe does not carry.
#[derive(Debug, Default, DeviceData)]
#[repr(C)]
#[allow(missing_docs)]
pub struct HostWords {
    pub sub: Atomic<i32, System>,
    pub and: Atomic<u32, System>,
    pub or: Atomic<u32, System>,
    pub xor: Atomic<u32, System>,
    pub max: Atomic<i64, System>,
    pub min: Atomic<i64, System>,
}

impl HostWords {
    /// Folds `x` into each word.
    #[inline(always)]
    pub fn fold(&self, x: u32) {
        self.sub.fetch_sub(x as i32, Relaxed);
        self.and.fetch_and(!x, Relaxed);
        self.or.fetch_or(x, Relaxed);
        self.xor.fetch_xor(x, Relaxed);
        self.max.fetch_max(x.into(), Relaxed);
        self.min.fetch_min(-i64::from(x), Relaxed);
    }
}

/// Folds in each of `inputs`.
#[kernel]
pub fn fold_into_host_memory(words: &HostWords, inputs: &[u32]) {
    grid::stride(inputs.len()).for_each(|i| words.fold(inputs[i]));
}

/// Adds 1 to each of the floats, `additions` times.
#[kernel]
pub fn add_ones(narrow: &Atomic<f32, System>, wide: &Atomic<f64, System>, additions: usize) {
    for _ in grid::stride(additions) {
        narrow.fetch_add(1.0, Relaxed);
        wide.fetch_add(1.0, Relaxed);
    }
}
