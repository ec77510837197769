//! How each type of parameter travels from the host to a kernel.

use core::slice;

use super::{Arg, Call, ParamLayout, Remote};
use crate::{DeviceData, grid::StrideMut, sealed::Sealed};

/// A type that a [`kernel`](macro@crate::kernel) can take.
///
/// | the kernel takes | the host passes |
/// |---|---|
/// | a number or a `bool` | the same |
/// | `&T` | `&object` |
/// | `&[T]` | `&buffer` |
/// | [`StrideMut<T>`] | `&mut buffer` |
///
/// `T` is [`DeviceData`], and `Sync` where threads share it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "it can take a number, `&T`, `&[T]` or `StrideMut<T>`, where `T: DeviceData + Sync`"
)]
pub trait Param: Sealed {
    /// What the host passes.
    type Host<'a>;

    /// `Self`, with no reference in it outliving the kernel.
    #[doc(hidden)]
    type Local<'a>;
    /// The entry point takes only scalars and pointers, since how rustc passes anything else is
    /// not settled. `Extra` is `()`, which takes no argument, unless a second one is needed.
    #[doc(hidden)]
    type Raw: Copy;
    #[doc(hidden)]
    type Extra: Copy;
    #[doc(hidden)]
    const PARAM_LAYOUT: ParamLayout;

    #[doc(hidden)]
    fn encode<'a>(host: Self::Host<'a>, call: &mut Call<'a>);

    /// # Safety
    /// The arguments are those that `encode` pushed, and each thread decodes them once.
    #[doc(hidden)]
    unsafe fn decode(raw: &Self::Raw, extra: Self::Extra) -> Self::Local<'_>;
}

macro_rules! scalars {
    ($($type:ty),* => $to_bits:expr) => {$(
        impl Param for $type {
            type Host<'a> = Self;
            type Local<'a> = Self;
            type Raw = Self;
            type Extra = ();
            const PARAM_LAYOUT: ParamLayout = ParamLayout::number::<Self>(stringify!($type));

            fn encode(host: Self, call: &mut Call<'_>) {
                #[allow(clippy::unnecessary_cast)] // It is, for one type in each list.
                let to_bits: fn(Self) -> u64 = $to_bits;
                let arg = Arg::Scalar { bits: to_bits(host), size: size_of::<Self>() };
                call.push(arg, Some(&Self::PARAM_LAYOUT));
            }

            #[inline(always)]
            unsafe fn decode(raw: &Self, (): ()) -> Self {
                *raw
            }
        }
    )*};
}

scalars!(bool, u8, u16, u32, u64, usize => |x| x as u64);
scalars!(i8, i16, i32, i64, isize => |x| x.cast_unsigned() as u64);
scalars!(f32 => |x| x.to_bits().into());
scalars!(f64 => f64::to_bits);

impl Sealed for bool {}
impl Sealed for u8 {}
impl Sealed for u16 {}
impl Sealed for i8 {}
impl Sealed for i16 {}
impl<T: ?Sized> Sealed for &T {}
impl<T> Sealed for StrideMut<'_, T> {}

impl<T: DeviceData + Sync> Param for &T {
    type Host<'a> = &'a Remote<T>;
    type Local<'a> = &'a T;
    type Raw = *const T;
    type Extra = ();
    const PARAM_LAYOUT: ParamLayout = ParamLayout::pointer::<T>(ParamLayout::REFERENCE);

    fn encode(host: &Remote<T>, call: &mut Call<'_>) {
        call.push_pointer(host, &Self::PARAM_LAYOUT, T::NEEDS_RESIDENT_GRID);
    }

    #[inline(always)]
    unsafe fn decode(raw: &*const T, (): ()) -> &T {
        // SAFETY: the call borrows the `Remote` until the kernel has ended.
        unsafe { &**raw }
    }
}

impl<T: DeviceData + Sync> Param for &[T] {
    type Host<'a> = &'a Remote<[T]>;
    type Local<'a> = &'a [T];
    type Raw = *const T;
    type Extra = usize;
    const PARAM_LAYOUT: ParamLayout = ParamLayout::pointer::<T>(ParamLayout::SLICE);

    fn encode(host: &Remote<[T]>, call: &mut Call<'_>) {
        call.push_pointer(host, &Self::PARAM_LAYOUT, T::NEEDS_RESIDENT_GRID);
        call.push_len(host.len());
    }

    #[inline(always)]
    unsafe fn decode(raw: &*const T, len: usize) -> &[T] {
        // SAFETY: the call borrows the `Remote` until the kernel has ended.
        unsafe { slice::from_raw_parts(*raw, len) }
    }
}

impl<T: DeviceData> Param for StrideMut<'_, T> {
    type Host<'a> = &'a mut Remote<[T]>;
    type Local<'a> = StrideMut<'a, T>;
    type Raw = *mut T;
    type Extra = usize;
    const PARAM_LAYOUT: ParamLayout = ParamLayout::pointer::<T>(ParamLayout::STRIDE_MUT);

    fn encode(host: &mut Remote<[T]>, call: &mut Call<'_>) {
        call.push_pointer(host, &Self::PARAM_LAYOUT, false);
        call.push_len(host.len());
    }

    #[inline(always)]
    unsafe fn decode(raw: &*mut T, len: usize) -> StrideMut<'_, T> {
        // SAFETY: the call borrows the `Remote` exclusively, and each thread decodes it once.
        unsafe { StrideMut::new(*raw, len) }
    }
}
