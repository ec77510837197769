//! Writing a kernel once for all four locks.

use wavelock::DeviceData;
use wavelock::raw::{ArrayQueueLock, PseudoLock, RawLock, SpinLock, TicketLock};
use wavelock::scope::Workgroup;

/// One of the library's locks, at agent scope.
pub trait Lock: RawLock + DeviceData + Sync {
    /// Its name on the command line, and at the end of its kernels' names.
    const NAME: &str;
    /// The same algorithm at workgroup scope.
    type InWorkgroup: RawLock + DeviceData;
}

/// The form of `L` that lives in LDS.
pub type InWorkgroup<L> = <L as Lock>::InWorkgroup;

macro_rules! locks {
    ($($name:literal: $lock:ident),*) => {$(
        impl Lock for $lock {
            const NAME: &str = $name;
            type InWorkgroup = $lock<Workgroup>;
        }
    )*};
}

locks!("ticket": TicketLock, "abql": ArrayQueueLock, "pseudo": PseudoLock, "spin": SpinLock);

/// Like `#[kernel]`, for functions that name a lock `L`. A GPU gets four kernels, `NAME_ticket`
/// and so on, and the host one function, `NAME::<L>`. An `#[lds]` parameter follows a semicolon.
///
/// A list before the functions, such as `only ["spin": SpinLock]`, leaves out the other locks.
macro_rules! for_each_lock {
    (only $locks:tt $(
        $(#[$doc:meta])*
        pub fn $name:ident($($param:ident: $type:ty),* $(,)? $(; #[lds] $lds:ident: $shared:ty)?)
        $body:block
    )*) => {$(
        for_each_lock!(@kernels $name ($($param: $type,)* $(#[lds] $lds: $shared)?) $body $locks);

        $(#[$doc])*
        pub fn $name<'call, L: $crate::Lock>(
            $($param: <$type as wavelock::launch::Param>::Host<'call>),*
        ) -> wavelock::launch::Call<'call> {
            let mut call = wavelock::launch::Call::new(for_each_lock!(@name $name $locks));
            $(<$type as wavelock::launch::Param>::encode($param, &mut call);)*
            call
        }
    )*};
    (@kernels $name:ident $params:tt $body:block [$($suffix:literal: $lock:ident),*]) => {$(
        const _: () = {
            type L = wavelock::raw::$lock;
            #[allow(dead_code, unreachable_pub)] // The host calls the generic function instead.
            #[wavelock::kernel(name = concat!(stringify!($name), "_", $suffix))]
            pub fn kernel $params $body
        };
    )*};
    (@name $name:ident [$($suffix:literal: $lock:ident),*]) => {
        match L::NAME {
            $($suffix => concat!(stringify!($name), "_", $suffix),)*
            other => panic!("this kernel is not built for the {other} lock"),
        }
    };
    ($($functions:tt)*) => {
        for_each_lock! {
            only ["ticket": TicketLock, "abql": ArrayQueueLock, "pseudo": PseudoLock, "spin": SpinLock]
            $($functions)*
        }
    };
}
