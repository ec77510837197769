//! Reductions and scans: what each workload sums, and the same sums on the CPU.

use anyhow::{Result, ensure};
use bench_kernels::collectives::{PERIOD, first, float, next};

use crate::workload::Workload;

/// The threads that sum together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Among {
    Wave,
    Workgroup,
}

/// What each of them gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sum {
    Total,
    FloatTotal,
    Inclusive,
    Exclusive,
}

impl Sum {
    fn round(self, values: &mut [u32]) {
        let mut sum = match self {
            Self::Total => values.iter().fold(0, |sum, &x| x.wrapping_add(sum)),
            Self::FloatTotal => values.iter().map(|&x| float(x)).sum::<f32>().to_bits(),
            Self::Inclusive | Self::Exclusive => 0,
        };
        for value in values {
            let through = sum.wrapping_add(*value);
            *value = next(
                *value,
                if self == Self::Inclusive {
                    through
                } else {
                    sum
                },
            );
            if matches!(self, Self::Inclusive | Self::Exclusive) {
                sum = through;
            }
        }
    }
}

pub(crate) fn check(workload: &Workload, among: Among, sum: Sum, replies: &[u64]) -> Result<()> {
    let wave = (replies[0] >> 32) as u32;
    ensure!(wave == 32 || wave == 64, "the first thread did not reply");
    let width = match among {
        Among::Wave => wave,
        Among::Workgroup => workload.block,
    };
    let mut values = Vec::from_iter((0..PERIOD).map(first));
    for group in values.chunks_mut(width as usize) {
        (0..workload.rounds).for_each(|_| sum.round(group));
    }
    let mut pairs = replies.iter().zip(values.iter().cycle());
    let wrong = pairs.position(|(&reply, &value)| reply as u32 != value);
    ensure!(wrong.is_none(), "thread {} got a wrong sum", wrong.unwrap());
    Ok(())
}
