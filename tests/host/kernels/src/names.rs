//! Kernels whose names mean something else to a compiler, a linker or the macro.

#![allow(missing_docs, non_snake_case)]

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::kernel;
use wavelock::launch::{Call, Remote};

/// A kernel as the host calls it.
pub type Kernel = for<'a> fn(&'a Remote<Atomic<u64>>) -> Call<'a>;

/// What the kernel of this name writes.
pub const fn mark(name: &str) -> u64 {
    wavelock::launch::Fingerprint::new(name).0
}

macro_rules! named {
    ($($function:ident)*; $($other:ident: $name:expr,)*) => {
        $(
            #[kernel]
            pub fn $function(out: &Atomic<u64>) {
                out.store(const { mark(unraw(stringify!($function))) }, Relaxed);
            }
        )*
        $(
            #[kernel(name = $name)]
            pub fn $other(out: &Atomic<u64>) {
                out.store(const { mark($name) }, Relaxed);
            }
        )*

        /// Each kernel, and the name that users know it by.
        #[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
        pub const ALL: &[(&str, Kernel)] =
            &[$((unraw(stringify!($function)), |out| $function(out)),)* $(($name, |out| $other(out)),)*];
    };
}

const fn unraw(name: &str) -> &str {
    match name.as_bytes() {
        [b'r', b'#', ..] => name.split_at(2).1,
        _ => name,
    }
}

macro_rules! from_a_users_macro {
    () => {
        "computed"
    };
}

named! {
    memcmp bcmp memcpy memset strlen floor exp sqrtf fmod __udivti3
    wavelock_fence wavelock_load32 WAVELOCK_LINK _DYNAMIC _GLOBAL_OFFSET_TABLE_ r#extern
    A7 WARP_SZ function_name __nvvm_reflect
    r#move r#true r#plain größe 合計
    main free abs exit global wavelock_demo;
    literal: "round",
    joined: concat!("log", 2),
    quoted: stringify!(tanh),
    spaced: "two words; \"quoted\" $1",
    dotted: "blur.3x3",
    opaque: from_a_users_macro!(),
    from_cargo: concat!("of_", env!("CARGO_CRATE_NAME")),
}

/// Calls the real `memcmp`.
#[kernel]
pub fn equal(left: &[u8], right: &[u8], out: &Atomic<u64>) {
    out.store((left == right).into(), Relaxed);
}

/// Items and parameters with the names that a macro might pick for itself.
#[allow(non_upper_case_globals)]
pub mod hygiene {
    use wavelock::atomic::{Atomic, Ordering::Relaxed};
    use wavelock::{kernel, scope::Workgroup};

    const call: u64 = 1;
    static lds: u64 = 10;
    const lifetime: u64 = 100;
    const __extra0: u64 = 1000;

    fn __kernel() -> u64 {
        call + lds + lifetime + __extra0
    }

    /// Writes 1,111 more than the sum of two of its arguments.
    #[kernel]
    pub fn clash(
        __raw1: u64,
        _: u64,
        r#type: u64,
        clash: &Atomic<u64>,
        #[lds] zero: &Atomic<u64, Workgroup>,
    ) {
        clash.store(__kernel() + __raw1 + r#type + zero.load(Relaxed), Relaxed);
    }
}
