//! The arguments of an entry point.
//!
//! How rustc passes a struct to a kernel is not settled, so each parameter is taken apart into
//! integers and pointers. `#[kernel]` sees only how a type is spelled, and cannot count those. It
//! declares as many arguments as the type might need, and gives each the type that [`Kinds`] names.
//! The spare ones are `()`, which takes no room.

use core::{marker::PhantomData, mem::MaybeUninit};

use crate::workgroup;

/// What the arguments of one parameter are: each is an integer's size, or a pointer.
#[derive(Clone, Copy, Debug)]
pub struct Kinds {
    list: [u8; Kinds::MAX],
    len: usize,
}

const UNUSED: u8 = 0;
const POINTER: u8 = u8::MAX;

impl Kinds {
    /// `#[kernel]` declares this many for a type that it does not recognise.
    const MAX: usize = 128;

    pub const NONE: Self = Self {
        list: [UNUSED; Self::MAX],
        len: 0,
    };
    pub(super) const POINTER: Self = Self::NONE.push(POINTER);
    pub(super) const SLICE: Self = Self::POINTER.then(Self::number::<usize>());

    pub(super) const fn number<T>() -> Self {
        Self::NONE.push(size_of::<T>() as u8)
    }

    /// The bytes of a `T`, eight at a time.
    pub const fn value<T>() -> Self {
        let mut kinds = Self::NONE;
        while kinds.len * 8 < size_of::<T>() {
            kinds = kinds.push(8);
        }
        kinds
    }

    pub const fn then(mut self, next: Self) -> Self {
        let mut index = 0;
        while index < next.len {
            self = self.push(next.list[index]);
            index += 1;
        }
        self
    }

    /// The kind of argument `index`, of the `declared` that the entry point has for this parameter.
    pub const fn get(self, index: usize, declared: usize) -> u8 {
        assert!(
            self.len <= declared,
            "`#[kernel]` takes this type for another of its name; import it under a new one"
        );
        self.list[index]
    }

    const fn push(mut self, kind: u8) -> Self {
        assert!(
            self.len < Self::MAX,
            "a kernel's parameter has at most 1,024 bytes; pass a larger one as `&T`"
        );
        self.list[self.len] = kind;
        self.len += 1;
        self
    }
}

/// An argument of any kind. A pointer stays one, so that LLVM knows that it is to global memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Word {
    bits: MaybeUninit<u64>,
    pointer: *mut u8,
}

/// Names the type of an argument, as `<Slot<KIND> as Typed>::Type`.
pub struct Slot<const KIND: u8>;

pub trait Typed {
    type Type: Into<Word>;
}

macro_rules! slots {
    ($($kind:expr => |$argument:tt: $type:ty| $word:expr;)*) => {$(
        impl Typed for Slot<{ $kind }> {
            type Type = $type;
        }

        impl From<$type> for Word {
            #[inline(always)]
            fn from($argument: $type) -> Self {
                $word
            }
        }
    )*};
}

slots! {
    UNUSED => |_: ()| Word { bits: MaybeUninit::uninit() };
    1 => |bits: u8| u64::from(bits).into();
    2 => |bits: u16| u64::from(bits).into();
    4 => |bits: u32| u64::from(bits).into();
    8 => |bits: u64| Word { bits: MaybeUninit::new(bits) };
    POINTER => |pointer: *mut u8| Word { pointer };
}

/// The arguments that are still to be decoded. What is made of them cannot outlive the kernel.
pub struct Arguments<'a> {
    next: *const Word,
    words: PhantomData<&'a [Word]>,
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub fn new(words: &'a [Word]) -> Self {
        let (next, words) = (words.as_ptr(), PhantomData);
        Self { next, words }
    }

    /// # Safety
    /// The next arguments are the bytes of a `T`. Both GPUs are little-endian, so that holds for a
    /// number that was widened too.
    #[inline(always)]
    pub unsafe fn take<T>(&mut self) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            let value = self.next.cast::<T>().read_unaligned();
            self.next = self.next.add(size_of::<T>().div_ceil(size_of::<Word>()));
            value
        }
    }
}

/// Checks a kernel's `max_workgroup_size`.
pub const fn workgroup_limit(max: u64) -> u32 {
    assert!(
        1 <= max && max <= workgroup::MAX_SIZE as u64,
        "`max_workgroup_size` is from 1 to 1,024"
    );
    max as u32
}

/// Holds a kernel to its `max_workgroup_size` under a host or a build that knows nothing of it.
#[inline(always)]
#[track_caller]
pub fn check_workgroup_size(max: u32) {
    assert!(
        workgroup::size() <= max as usize,
        "the workgroup is larger than the kernel's `max_workgroup_size`"
    );
}
