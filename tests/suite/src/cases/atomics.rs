//! Each atomic operation, type and scope, against plain arithmetic on the CPU.

use std::fmt::Debug;
use std::ops::Range;

use anyhow::{Result, ensure};
use contention::Plain;
use contention::atomics::{self as kernels, HostWords, Op, Reach, Reply, Request, Team};
use fastrand::Rng;
use wavelock::DeviceData;
use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock_host::{Call, Remote};

use crate::case::Case;
use crate::trial::{Tally, Trial};

macro_rules! typed {
    ($type:ty) => {
        Case::new(
            concat!("atomic_", stringify!($type)),
            concat!("each operation on `", stringify!($type), "`, contended at each scope"),
            every_operation::<$type>,
        )
        .shapes(shapes![2 x 67])
        .hardware_shapes(shapes![8 x 256])
    };
}

pub(super) const CASES: &[Case] = &[
    typed!(u32),
    typed!(i32),
    typed!(u64),
    typed!(i64),
    typed!(usize),
    typed!(f32),
    typed!(f64),
    case!(
        atomic_orderings_publish,
        "a release and an acquire pass data on, at each scope"
    )
    .hardware_shapes(shapes![132 x 256]),
    case!(
        atomic_ops_on_host_memory,
        "those that PCIe does not carry work all the same"
    ),
    case!(
        atomic_float_add_on_host_memory,
        "N additions of 1 give N, and end on a NaN too"
    ),
];

/// The most threads that share a word. A compare-and-swap loop takes time by their square.
const MAX_SHARERS: usize = 512;

/// A type that has atomics, with what each operation should do to it.
trait Number: DeviceData + Copy + Debug {
    const OPS: &[Op];

    fn kernel<'a>(
        op: Op,
        reach: Reach,
        words: &'a Remote<[Plain<Self>]>,
        requests: &'a Remote<[Request<Self>]>,
        replies: &'a mut Remote<[Reply<Self>]>,
    ) -> Call<'a>;
    fn random(rng: &mut Rng) -> Self;
    fn bits(self) -> u64;
    /// The result of an arithmetic or bitwise `op`.
    fn apply(self, op: Op, x: Self) -> Self;
}

macro_rules! number {
    ($type:ty, $kernel:ident, $($rest:tt)*) => {
        impl Number for $type {
            fn kernel<'a>(
                op: Op,
                reach: Reach,
                words: &'a Remote<[Plain<Self>]>,
                requests: &'a Remote<[Request<Self>]>,
                replies: &'a mut Remote<[Reply<Self>]>,
            ) -> Call<'a> {
                kernels::$kernel(op as usize, reach as usize, words, requests, replies)
            }

            $($rest)*
        }
    };
}

macro_rules! integers {
    ($($type:ty: $kernel:ident),*) => {$(number! {
        $type, $kernel,
        const OPS: &[Op] = Op::ALL;

        fn random(rng: &mut Rng) -> Self {
            let (any, bit) = (rng.u64(..) as Self, 1 << rng.u32(..Self::BITS));
            [any, any, bit, !bit, Self::MIN, Self::MAX][rng.usize(..6)]
        }

        fn bits(self) -> u64 {
            self as u64
        }

        fn apply(self, op: Op, x: Self) -> Self {
            match op {
                Op::Add => self.wrapping_add(x),
                Op::Sub => self.wrapping_sub(x),
                Op::Max => self.max(x),
                Op::Min => self.min(x),
                Op::And => self & x,
                Op::Or => self | x,
                _ => self ^ x,
            }
        }
    })*};
}

macro_rules! floats {
    ($($type:ty: $kernel:ident),*) => {$(number! {
        $type, $kernel,
        const OPS: &[Op] = Op::ALL.split_at(Op::And as usize).0;

        /// Sums of these are exact, so it does not matter how a wave groups its additions.
        fn random(rng: &mut Rng) -> Self {
            Self::from(rng.i16(-999..999)) + 0.25
        }

        fn bits(self) -> u64 {
            self.to_bits().into()
        }

        fn apply(self, op: Op, x: Self) -> Self {
            match op {
                Op::Add => self + x,
                Op::Sub => self - x,
                Op::Max => self.max(x),
                _ => self.min(x),
            }
        }
    })*};
}

integers!(u32: operate_on_u32, i32: operate_on_i32, u64: operate_on_u64, i64: operate_on_i64);
integers!(usize: operate_on_usize);
floats!(f32: operate_on_f32, f64: operate_on_f64);

/// The threads that work with `thread` at this scope.
fn team(trial: &Trial, reach: Reach, thread: usize) -> Range<usize> {
    match reach {
        Reach::Thread => thread..thread + 1,
        Reach::Wave => trial.wave_of(thread),
        Reach::Workgroup => trial.workgroup_of(thread),
        Reach::Agent | Reach::System => {
            let size = MAX_SHARERS.max(2 * trial.block());
            let first = thread - thread % size;
            first..trial.threads().min(first + size)
        }
    }
}

fn every_operation<T: Number>(trial: &Trial) -> Result<Tally> {
    let pairs = T::OPS
        .iter()
        .flat_map(|&op| Reach::ALL.iter().map(move |&reach| (op, reach)));
    pairs
        .map(|(op, reach)| {
            Ok(operate::<T>(trial, op, reach)?.of(format_args!("{op:?} at {reach:?}")))
        })
        .sum()
}

/// Whatever the order, each value that a word has held is read by exactly one operation, except
/// the last. So the first value and those written must be those read and the last.
fn operate<T: Number>(trial: &Trial, op: Op, reach: Reach) -> Result<Tally> {
    let sharing = if op == Op::LoadThenStore {
        Reach::Thread
    } else {
        reach
    };
    let mut rng = Rng::with_seed(trial.seed ^ (op as u64) << 32);
    // Few values, so that a compare-exchange often finds the one that it looks for.
    let few = [(); 3].map(|()| T::random(&mut rng));
    let is_exchange = matches!(op, Op::Exchange | Op::ExchangeWeak);
    let (requests, on_device) = trial.input(|thread, rng| Request {
        word: team(trial, sharing, thread).start,
        operand: if is_exchange {
            few[rng.usize(..3)]
        } else {
            T::random(rng)
        },
        current: few[rng.usize(..3)],
    })?;
    let words = trial.buffer_from(requests.iter().map(|_| Plain::new(few[0])))?;
    let mut replies = trial.per_thread()?;
    trial.launch(T::kernel(op, reach, &words, &on_device, &mut replies))?;

    let (mut written, mut read) = (Vec::new(), Vec::new());
    for (word, last) in words.read()?.into_iter().enumerate() {
        written.push((word, few[0].bits()));
        read.push((word, last.into_inner().bits()));
    }
    for (request, Reply { old, refused }) in requests.iter().zip(replies.read()?) {
        // No supported GPU fails spuriously, so the weak form is held to the strong one's rule.
        let should_refuse = is_exchange && old.bits() != request.current.bits();
        ensure!(
            refused == u32::from(should_refuse),
            "{op:?} found {old:?}, and misjudged {request:?}"
        );
        let new = match op {
            _ if should_refuse => old,
            Op::LoadThenStore | Op::Swap | Op::Exchange | Op::ExchangeWeak => request.operand,
            _ => old.apply(op, request.operand),
        };
        written.push((request.word, new.bits()));
        read.push((request.word, old.bits()));
    }
    written.sort_unstable();
    read.sort_unstable();
    Ok(Tally::matching(written, read))
}

fn atomic_orderings_publish(trial: &Trial) -> Result<Tally> {
    let sum_at = |reach, by_fences| {
        let (_, teams) = trial.input(|thread, _| {
            let Range { start: first, end } = team(trial, reach, thread);
            Team { first, end }
        })?;
        let (slots, signed_off) = (trial.per_thread()?, trial.per_thread()?);
        let mut sums = trial.per_thread()?;
        let scope = reach as usize;
        trial.launch(kernels::sum_when_last(
            scope,
            by_fences,
            &teams,
            &slots,
            &signed_off,
            &mut sums,
        ))?;
        let (threads, sum) = (trial.threads(), sums.read()?.iter().sum());
        Ok(Tally::new(threads * (threads + 1) / 2, sum).of(format_args!("{reach:?}")))
    };
    let both_ways = |&reach| [sum_at(reach, false), sum_at(reach, true)];
    Reach::ALL.iter().flat_map(both_ways).sum()
}

fn atomic_ops_on_host_memory(trial: &Trial) -> Result<Tally> {
    let mut rng = Rng::with_seed(trial.seed);
    // With bits that no input has, so that `and` and `or` do not end as all zeros or all ones.
    let inputs: Vec<_> = (0..MAX_SHARERS / 4)
        .map(|_| rng.u32(..) & 0x7ff0_fff0)
        .collect();
    let words = trial.shared(HostWords::default())?;
    words.and.store(u32::MAX, Relaxed);
    let on_device = trial.buffer(&inputs)?;
    trial.launch(kernels::fold_into_host_memory(words.remote(), &on_device))?;

    let fold = |f: fn(u32, u32) -> u32| inputs.iter().copied().fold(0, f);
    let (any, max) = (fold(|a, x| a | x), i64::from(fold(u32::max)));
    let bits = [fold(u32::wrapping_sub), !any, any, fold(|a, x| a ^ x)];
    let sub = words.sub.load(Relaxed).cast_unsigned();
    let [and, or, xor] = [&words.and, &words.or, &words.xor].map(|word| word.load(Relaxed));
    let extremes = [&words.max, &words.min].map(|word| word.load(Relaxed));
    Ok(Tally::matching(bits, [sub, and, or, xor]).and(Tally::matching([max, -max], extremes)))
}

fn atomic_float_add_on_host_memory(trial: &Trial) -> Result<Tally> {
    let additions = MAX_SHARERS / 4;
    let add_to = |start: f32| -> Result<[f64; 2]> {
        let narrow = trial.shared(Atomic::new(start))?;
        let wide = trial.shared(Atomic::new(start.into()))?;
        trial.launch(kernels::add_ones(narrow.remote(), wide.remote(), additions))?;
        Ok([narrow.load(Relaxed).into(), wide.load(Relaxed)])
    };
    let from_nan = add_to(f32::NAN)?;
    ensure!(
        from_nan.iter().all(|sum| sum.is_nan()),
        "adding to NaN gave {from_nan:?}"
    );
    Ok(add_to(0.0)?
        .map(|sum| Tally::new(additions, sum as u64))
        .into_iter()
        .sum())
}
