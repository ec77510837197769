//! How a collection travels from the host to a kernel: as its block's address, and its capacity.

use core::ptr::NonNull;

use super::{Arguments, Call, Kinds, Param, ParamLayout, Remote};
use crate::{
    DeviceData,
    atomic::Atomic,
    collections::{
        Collection, CountingMap, FrozenMap, HashMap, InsertOnlyMap, Pool, Queue, WorkQueue,
    },
    scope::CrossWave,
};

/// Implements [`Param`] for a view of what the host has as an `$owned`.
macro_rules! collection {
    (
        [$($bounds:tt)*] $name:ident<$($parameter:ident),+> as $form:ident of $element:ident
        $(and $part:ty)?, from $owned:ty $(, $mut:tt)?
    ) => {
        // SAFETY: the call borrows the `Remote` until the kernel has ended, and exclusively if the
        // view must have the block to itself.
        unsafe impl<$($bounds)*> Param for $name<'_, $($parameter),+> {
            type Host<'a> = &'a $($mut)? Remote<$owned>;
            type Local<'a> = $name<'a, $($parameter),+>;
            const KINDS: Kinds = Kinds::SLICE;
            const PARAM_LAYOUT: ParamLayout = ParamLayout::data::<$element>(ParamLayout::$form)
                $(.field("", ParamLayout::data::<$part>(ParamLayout::VALUE)))?;

            fn push<'a>(host: Self::Host<'a>, call: &mut Call<'a>) {
                let exclusive = !stringify!($($mut)?).is_empty();
                call.push_pointer(host, exclusive, $element::NEEDS_RESIDENT_GRID);
                usize::push(host.extent(), call);
            }

            #[inline(always)]
            unsafe fn decode<'a>(arguments: &mut Arguments<'a>) -> Self::Local<'a> {
                // SAFETY: the caller's promise.
                unsafe { $name::from_raw(NonNull::new_unchecked(arguments.take()), arguments.take()) }
            }
        }
    };
}

collection!([T: DeviceData, S: CrossWave + Sync] Queue<T, S> as QUEUE of T and Atomic<u32, S>,
    from Queue<'static, T, S>);
collection!([T: DeviceData] WorkQueue<T> as WORK_QUEUE of T, from WorkQueue<'static, T>);
collection!([T: DeviceData] Pool<T> as POOL of T, from Pool<'static, T>);
collection!([K: DeviceData + Copy, V: DeviceData] HashMap<K, V> as HASH_MAP of V and K,
    from HashMap<'static, K, V>);
collection!([K: DeviceData + Copy, V: DeviceData] InsertOnlyMap<K, V> as INSERT_ONLY_MAP of V and K,
    from HashMap<'static, K, V>, mut);
collection!([K: DeviceData + Copy, V: DeviceData] FrozenMap<K, V> as FROZEN_MAP of V and K,
    from HashMap<'static, K, V>, mut);
collection!([K: DeviceData + Copy, V: DeviceData] CountingMap<K, V> as COUNTING_MAP of V and K,
    from HashMap<'static, K, V>, mut);
