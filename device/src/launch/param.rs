//! How each type of parameter travels from the host to a kernel.

use core::slice;

use super::{Arg, Arguments, Call, Kinds, ParamLayout, Remote};
use crate::{DeviceData, LockTable, LockedSlice, SharedSlice, grid::StrideMut, raw::RawLock};

/// A type that a [`kernel`](macro@crate::kernel) can take.
///
/// | the kernel takes | the host passes |
/// |---|---|
/// | a number or a `bool` | the same |
/// | an array, or a type that derives [`DeviceData`], if it is `Copy` and of at most 1,024 bytes | the same |
/// | `&T` | `&object` |
/// | `&[T]` | `&buffer` |
/// | [`StrideMut<T>`], [`SharedSlice<T>`] | `&mut buffer` |
/// | [`LockedSlice<T, N>`] | `(&table, &mut buffer)` |
/// | a [queue, a pool or a hash map](crate::collections) | `&collection` |
/// | [`CountingMap`](crate::collections::CountingMap), [`InsertOnlyMap`](crate::collections::InsertOnlyMap), [`FrozenMap`](crate::collections::FrozenMap) | `&mut map` |
/// | a struct `Name` of these, which [derives `Param`](macro@crate::Param) | a `NameArgs` |
///
/// `T` is [`DeviceData`], and `Sync` where threads share it.
///
/// # Safety
/// Only this crate and its macros implement it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "it can take a number, `&T`, `&[T]`, `StrideMut<T>` or `SharedSlice<T>`, where `T: DeviceData + Sync`",
    note = "a struct derives `DeviceData` and `Copy` to be passed by value, or `Param` if it has references",
    note = "a `Tile` is marked `#[lds]`"
)]
pub unsafe trait Param {
    /// What the host passes.
    type Host<'a>;

    /// `Self`, with no reference in it outliving the kernel.
    #[doc(hidden)]
    type Local<'a>;
    /// The arguments that `push` adds.
    #[doc(hidden)]
    const KINDS: Kinds;
    #[doc(hidden)]
    const PARAM_LAYOUT: ParamLayout;

    /// Adds a whole parameter.
    #[doc(hidden)]
    #[inline]
    fn encode<'a>(host: Self::Host<'a>, call: &mut Call<'a>) {
        let _refuses_too_many = Self::KINDS;
        call.begin_param(&Self::PARAM_LAYOUT);
        Self::push(host, call);
    }

    /// Adds the arguments of a parameter, or of a field of one.
    #[doc(hidden)]
    fn push<'a>(host: Self::Host<'a>, call: &mut Call<'a>);

    /// # Safety
    /// The next arguments are those that `push` added, and each thread decodes them once.
    #[doc(hidden)]
    unsafe fn decode<'a>(arguments: &mut Arguments<'a>) -> Self::Local<'a>;
}

macro_rules! scalars {
    ($($type:ty),* => $to_bits:expr) => {$(
        // SAFETY: the argument has the number's bytes.
        unsafe impl Param for $type {
            type Host<'a> = Self;
            type Local<'a> = Self;
            const KINDS: Kinds = Kinds::number::<Self>();
            const PARAM_LAYOUT: ParamLayout = ParamLayout::number::<Self>(stringify!($type));

            #[inline]
            fn push(host: Self, call: &mut Call<'_>) {
                #[allow(clippy::unnecessary_cast)] // It is, for one type in each list.
                let to_bits: fn(Self) -> u64 = $to_bits;
                call.push(Arg::Scalar { bits: to_bits(host), size: size_of::<Self>() });
            }

            #[inline(always)]
            unsafe fn decode(arguments: &mut Arguments<'_>) -> Self {
                // SAFETY: the caller's promise.
                unsafe { arguments.take() }
            }
        }
    )*};
}

scalars!(bool, u8, u16, u32, u64, usize => |x| x as u64);
scalars!(i8, i16, i32, i64, isize => |x| x.cast_unsigned() as u64);
scalars!(f32 => |x| x.to_bits().into());
scalars!(f64 => f64::to_bits);

/// The items of a [`Param`] that is `DeviceData + Copy`, and is passed as its bytes.
#[doc(hidden)]
#[macro_export]
macro_rules! __by_value {
    () => {
        type Host<'__call> = Self;
        type Local<'__call> = Self;
        const KINDS: $crate::launch::Kinds = $crate::launch::Kinds::value::<Self>();
        const PARAM_LAYOUT: $crate::launch::ParamLayout =
            $crate::launch::ParamLayout::data::<Self>($crate::launch::ParamLayout::VALUE);

        #[inline]
        fn push<'__call>(host: Self, call: &mut $crate::launch::Call<'__call>) {
            call.push_value(host);
        }

        #[inline(always)]
        unsafe fn decode<'__call>(
            arguments: &mut $crate::launch::Arguments<'__call>,
        ) -> Self::Local<'__call> {
            // SAFETY: the caller's promise.
            unsafe { arguments.take() }
        }
    };
}

// SAFETY: it is `DeviceData + Copy`.
unsafe impl<T: DeviceData + Copy, const N: usize> Param for [T; N] {
    __by_value!();
}

#[cfg(feature = "bytemuck")]
// SAFETY: it is `DeviceData + Copy`.
unsafe impl<T: bytemuck::Pod + Send + Sync> Param for crate::Pod<T> {
    __by_value!();
}

// SAFETY: the call borrows the `Remote` until the kernel has ended.
unsafe impl<T: DeviceData + Sync> Param for &T {
    type Host<'a> = &'a Remote<T>;
    type Local<'a> = &'a T;
    const KINDS: Kinds = Kinds::POINTER;
    const PARAM_LAYOUT: ParamLayout = ParamLayout::data::<T>(ParamLayout::REFERENCE);

    #[inline]
    fn push(host: &Remote<T>, call: &mut Call<'_>) {
        call.push_pointer(host, false, T::NEEDS_RESIDENT_GRID);
    }

    #[inline(always)]
    unsafe fn decode<'a>(arguments: &mut Arguments<'a>) -> &'a T {
        // SAFETY: the caller's promise.
        unsafe { &*arguments.take::<*const T>() }
    }
}

// SAFETY: the call borrows the `Remote` until the kernel has ended.
unsafe impl<T: DeviceData + Sync> Param for &[T] {
    type Host<'a> = &'a Remote<[T]>;
    type Local<'a> = &'a [T];
    const KINDS: Kinds = Kinds::SLICE;
    const PARAM_LAYOUT: ParamLayout = ParamLayout::data::<T>(ParamLayout::SLICE);

    #[inline]
    fn push(host: &Remote<[T]>, call: &mut Call<'_>) {
        call.push_pointer(host, false, T::NEEDS_RESIDENT_GRID);
        usize::push(host.len(), call);
    }

    #[inline(always)]
    unsafe fn decode<'a>(arguments: &mut Arguments<'a>) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(arguments.take(), arguments.take()) }
    }
}

// SAFETY: the call borrows the `Remote` exclusively, and each thread decodes it once.
unsafe impl<T: DeviceData> Param for StrideMut<'_, T> {
    type Host<'a> = &'a mut Remote<[T]>;
    type Local<'a> = StrideMut<'a, T>;
    const KINDS: Kinds = Kinds::SLICE;
    const PARAM_LAYOUT: ParamLayout = ParamLayout::data::<T>(ParamLayout::STRIDE_MUT);

    #[inline]
    fn push(host: &mut Remote<[T]>, call: &mut Call<'_>) {
        call.push_pointer(host, true, false);
        usize::push(host.len(), call);
    }

    #[inline(always)]
    unsafe fn decode<'a>(arguments: &mut Arguments<'a>) -> StrideMut<'a, T> {
        // SAFETY: the caller's promise.
        unsafe { StrideMut::new(arguments.take(), arguments.take()) }
    }
}

// SAFETY: the call borrows the `Remote` exclusively.
unsafe impl<T: DeviceData> Param for SharedSlice<'_, T> {
    type Host<'a> = &'a mut Remote<[T]>;
    type Local<'a> = SharedSlice<'a, T>;
    const KINDS: Kinds = Kinds::SLICE;
    const PARAM_LAYOUT: ParamLayout = ParamLayout::data::<T>(ParamLayout::SHARED_SLICE);

    #[inline]
    fn push(host: &mut Remote<[T]>, call: &mut Call<'_>) {
        call.push_pointer(host, true, T::NEEDS_RESIDENT_GRID);
        usize::push(host.len(), call);
    }

    #[inline(always)]
    unsafe fn decode<'a>(arguments: &mut Arguments<'a>) -> SharedSlice<'a, T> {
        // SAFETY: the caller's promise.
        unsafe { SharedSlice::from_raw_parts(arguments.take(), arguments.take()) }
    }
}

// SAFETY: the call borrows the elements exclusively, and every thread gets the same table, whose
// locks cover the whole GPU since they are `Sync`.
unsafe impl<T, const N: usize, R> Param for LockedSlice<'_, T, N, R>
where
    T: DeviceData,
    R: RawLock + DeviceData + Sync,
{
    type Host<'a> = (&'a Remote<LockTable<N, R>>, &'a mut Remote<[T]>);
    type Local<'a> = LockedSlice<'a, T, N, R>;
    const KINDS: Kinds = Kinds::POINTER.then(Kinds::SLICE);
    const PARAM_LAYOUT: ParamLayout = ParamLayout::data::<T>(ParamLayout::LOCKED_SLICE)
        .field("table", <&LockTable<N, R>>::PARAM_LAYOUT);

    #[inline]
    fn push<'a>((table, elements): Self::Host<'a>, call: &mut Call<'a>) {
        <&LockTable<N, R>>::push(table, call);
        SharedSlice::<T>::push(elements, call);
    }

    #[inline(always)]
    unsafe fn decode<'a>(arguments: &mut Arguments<'a>) -> Self::Local<'a> {
        // SAFETY: the caller's promise.
        unsafe {
            let table = <&LockTable<N, R>>::decode(arguments);
            LockedSlice::from_parts(table, SharedSlice::<T>::decode(arguments))
        }
    }
}
