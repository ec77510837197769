//! A quick hash for addresses, and the seeded random numbers that are built on it.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// 2^64 divided by the golden ratio: multiplying by it spreads nearby numbers far apart.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Folds `value` into a running hash.
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash ^ value) * u128::from(GOLDEN);
    (product >> 64) as u64 ^ product as u64
}

/// A map from addresses. It is on the path of every access, where SipHash is too slow.
pub(crate) type AddressMap<V> = HashMap<u64, V, BuildHasherDefault<Mixer>>;

#[derive(Default)]
pub(crate) struct Mixer(u64);

impl Hasher for Mixer {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, value: u64) {
        self.0 = mix(self.0, value);
    }
}

/// Random numbers that a seed fixes for good: no update of a dependency can change a replay.
pub(crate) struct Random(u64);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(mix(GOLDEN, seed))
    }

    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN);
        mix(mix(0, self.0), self.0)
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }

    pub(crate) fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// A number below `2^bits`, with every order of magnitude about as likely.
    pub(crate) fn any_magnitude(&mut self, bits: u64) -> u64 {
        let bound = 2 << self.below(bits);
        self.below(bound)
    }
}
