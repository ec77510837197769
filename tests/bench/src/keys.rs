//! Which lock each thread wants. The host draws the keys and every contender loads them, so all
//! pay the same for a key, whatever its distribution.

use bench_kernels::work::{hash, pick};

/// The key of a thread that takes no lock.
const NONE: u32 = u32::MAX;
/// The skew of YCSB's workloads.
const ZIPF_EXPONENT: f64 = 0.99;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keys {
    Uniform,
    /// Uniform, but each thread takes part only with a chance of one in this many.
    Sparse(u32),
    Zipf,
}

impl Keys {
    pub(crate) fn takes_part(self, id: u32) -> bool {
        match self {
            Self::Sparse(one_in) => hash(!id).is_multiple_of(one_in),
            Self::Uniform | Self::Zipf => true,
        }
    }

    /// The same keys on every run. `locks` is a power of two.
    pub(crate) fn draw(self, threads: u32, locks: u32) -> Vec<u32> {
        let uniform = |id| match self.takes_part(id) {
            true => pick(id, locks as usize) as u32,
            false => NONE,
        };
        match self {
            Self::Uniform | Self::Sparse(_) => (0..threads).map(uniform).collect(),
            Self::Zipf => {
                // An odd factor permutes the locks, so that the hot ones do not share cache lines.
                let scatter = |rank: u32| rank.wrapping_mul(0x9e37_79b1) & (locks - 1);
                zipf_ranks(threads, locks)
                    .into_iter()
                    .map(scatter)
                    .collect()
            }
        }
    }
}

/// Draws one of `len` ranks for each of `threads`. Rank 0 is the most common.
pub(crate) fn zipf_ranks(threads: u32, len: u32) -> Vec<u32> {
    let mut total = 0.0;
    let cumulative: Vec<f64> = (1..=len)
        .map(|rank| {
            total += f64::from(rank).powf(-ZIPF_EXPONENT);
            total
        })
        .collect();
    // In order of their draws, the threads take one pass over the sums. A search for each is far slower.
    let mut draws = Vec::from_iter((0..threads).map(|id| (hash(id), id)));
    draws.sort_unstable_by_key(|&(draw, _)| draw);
    let (mut ranks, mut rank) = (vec![0; threads as usize], 0);
    for (draw, id) in draws {
        while cumulative[rank] <= total * f64::from(draw) / 2_f64.powi(32) {
            rank += 1;
        }
        ranks[id as usize] = rank as u32;
    }
    ranks
}

/// How many of `keys` name the most wanted of the `locks`.
pub(crate) fn hottest(keys: &[u32], locks: u32) -> u32 {
    let mut uses = vec![0; locks as usize];
    for &key in keys.iter().filter(|&&key| key != NONE) {
        uses[key as usize] += 1;
    }
    uses.into_iter().max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLION: u32 = 1 << 20;

    #[test]
    fn the_hottest_of_a_million_zipf_keys_has_its_share() {
        // The weights sum to 15.45, so the first has 6.47%.
        let uses = hottest(&Keys::Zipf.draw(MILLION, MILLION), MILLION);
        assert!((67_000..68_800).contains(&uses), "{uses}");
    }

    #[test]
    fn sparse_threads_fall_on_the_waves_at_random() {
        let keys = Keys::Sparse(32).draw(MILLION, 1);
        assert!((32_200..33_300).contains(&hottest(&keys, 1)));
        // (31/32)^32 of the 32,768 waves have none.
        let idle = keys.chunks(32).filter(|wave| !wave.contains(&0)).count();
        assert!((11_500..12_200).contains(&idle), "{idle}");
    }
}
