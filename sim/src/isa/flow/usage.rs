//! What a program has done with the result of one load.

use std::cell::Cell;

/// How a value leaves the registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// It decides a branch, or which lanes are active.
    Control,
    /// It is stored, or is part of an address.
    Data,
    /// It goes to a compare-and-swap, or to memory that may be the stack, and so perhaps on to one.
    Guess,
}

/// The lanes and bytes of a load's result that have reached a store, an address or a branch.
/// Compilers hoist and widen loads, so the rest may be racy or out of bounds, and do no harm.
#[derive(Default)]
pub(crate) struct Usage {
    /// For a vector load, the lanes that have used each word. For a scalar load, the first holds
    /// one bit for each byte.
    words: [Cell<u64>; 4],
    /// The bytes that any lane has used.
    bytes: Cell<u16>,
    is_scalar: bool,
    steers: Cell<bool>,
    /// One bit for each word that has been used as a guess, and for each that has been otherwise.
    guesses: Cell<u16>,
    others: Cell<u16>,
    excused: Cell<bool>,
}

impl Usage {
    pub(crate) fn of_scalar_load() -> Self {
        Self {
            is_scalar: true,
            ..Self::default()
        }
    }

    /// Whether any of `lanes` has used any of `bytes`, which has one bit for each.
    pub(crate) fn is_used(&self, lanes: u64, bytes: u64) -> bool {
        let in_word = |word: usize| {
            let bytes = bytes & u64::from(self.bytes.get()) & 0xf << (4 * word);
            bytes != 0 && self.words[word].get() & lanes != 0
        };
        match self.is_scalar {
            _ if self.is_excused() => false,
            true => self.words[0].get() & bytes != 0,
            false => (0..self.words.len()).any(in_word),
        }
    }

    /// Whether the value has decided a branch.
    pub(crate) fn steers(&self) -> bool {
        self.steers.get()
    }

    pub(crate) fn is_excused(&self) -> bool {
        self.excused.get()
    }

    /// Notes that a compare-and-swap of the same word follows. If the value goes there, and has gone
    /// nowhere else so far, it was only a guess, which the swap checks.
    pub(crate) fn excuse_as_first_guess(&self) {
        if self.guesses.get() & !self.others.get() != 0 {
            self.excused.set(true);
        }
    }

    /// `lanes` use `bytes` of one word. The lanes of a scalar register are its bits.
    pub(super) fn note(&self, word: u8, lanes: u64, bytes: u8, how: Use) {
        self.steers.set(self.steers.get() || how == Use::Control);
        match how {
            Use::Guess => self.guesses.update(|words| words | 1 << word),
            _ => self.others.update(|words| words | 1 << word),
        }
        if self.is_scalar {
            let bytes = (0..4).filter(|byte| lanes >> (8 * byte) & 0xff != 0);
            let bytes = bytes.fold(0, |mask, byte| mask | 1 << (4 * word + byte));
            self.words[0].update(|used| used | bytes);
        } else {
            self.words[usize::from(word)].update(|used| used | lanes);
            self.bytes
                .update(|used| used | u16::from(bytes) << (4 * word));
        }
    }
}
