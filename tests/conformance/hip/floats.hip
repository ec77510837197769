// Floating point whose results IEEE 754 fixes to the bit.
#include "case.h"

// The sign of a zero minimum, and what a signalling NaN gives, are left open.
template <class T> INLINE T ordinary(T x) { return x == 0 || x != x ? T(0.25) : x; }

template <class T> INLINE void arithmetic(Thread &t) {
  T a = t.get<T>(0), b = t.get<T>(1), c = t.get<T>(2), x = ordinary(a), y = ordinary(b);
  T magnitude = __builtin_elementwise_abs(a);
  t.put(T(a + b), T(a * -c), T(magnitude - T(2)), T(a * T(100.5)), T(b * T(0.15915494309189532)));
  t.put(T(a / b), __builtin_elementwise_sqrt(magnitude), __builtin_elementwise_copysign(a, ordinary(c)));
  t.put(__builtin_elementwise_floor(a), __builtin_elementwise_ceil(a), __builtin_elementwise_trunc(b));
  t.put(__builtin_elementwise_rint(b), __builtin_elementwise_round(c), a < b ? -c : magnitude);
  t.put(__builtin_elementwise_max(__builtin_elementwise_min(x, y), ordinary(c)));
  t.put(__builtin_elementwise_min(__builtin_elementwise_max(T(x * y), T(0)), T(1)) + T(0));
  t.put(__builtin_elementwise_minimum(__builtin_elementwise_maximum(a, b), c));
  t.put((a < b) | !(a >= c) << 1 | (b == c) << 2 | __builtin_islessgreater(a, c) << 3);
  t.put(__builtin_isinf(a) | __builtin_isnormal(b) << 1 | __builtin_isfpclass(c, 0x94) << 2);
}

CASE(halves) { arithmetic<f16>(t); }
CASE(singles) { arithmetic<float>(t); }
CASE(doubles) { arithmetic<double>(t); }

CASE(fused_and_scaled) {
  float a = t.get<float>(0), b = t.get<float>(1), c = t.get<float>(2);
  double x = t.get<double>(3), y = t.get<double>(4), z = t.get<double>(5);
  i32 by = t.get<i32>(6) % 2100, single_exponent, double_exponent;
  t.put(__builtin_fmaf(a, b, c), __builtin_fmaf(a, 3.3f, -c), __builtin_fmaf(a, b, 7.7f), __builtin_fma(x, -y, z));
  t.put(__builtin_fmaf(t.get<f16>(0), t.get<Vector<f16, 2>>(1).y, c));
  t.put(__builtin_ldexpf(a, by / 8), __builtin_ldexp(x, by));
  t.put(__builtin_frexpf(a, &single_exponent), __builtin_frexp(x, &double_exponent));
  t.put(__builtin_isfinite(a) ? single_exponent : 0, __builtin_isfinite(x) ? double_exponent : 0);
}

// C leaves the conversion undefined if the integer does not fit.
template <class Int, class T> INLINE Int truncated(T x, T above, T below) {
  return x > above && x < below ? Int(x) : 1;
}

template <class T> INLINE void conversions(Thread &t) {
  T x = t.get<T>(0);
  u64 bits = t.get<u64>(1);
  t.put(T(bits), T(i64(bits)), T(u32(bits)), T(i32(bits)), T(u8(bits >> 16)), T(i16(bits)));
  t.put(truncated<i32, T>(x, -2e9, 2e9), truncated<u32, T>(x, -1, 4e9), truncated<u8, T>(x, -1, 256));
  t.put(truncated<i64, T>(x, -9e18, 9e18), truncated<u64, T>(x, -1, 1.8e19));
}

CASE(to_and_from_integers) { conversions<float>(t), conversions<double>(t); }

CASE(between_formats) {
  t.put(f16(t.get<float>(0)), float(t.get<f16>(1)), float(t.get<double>(2)), double(t.get<float>(3)));
  t.put(f16(t.get<i16>(4)), f16(t.get<u16>(5)), truncated<i16, f16>(t.get<f16>(6), -32000, 32000));
  t.put(__builtin_convertvector(t.get<Vector<float, 2>>(7), Vector<f16, 2>));
}

template <class T> INLINE void packed(Thread &t) {
  using V = Vector<T, 2>;
  V a = t.get<V>(0), b = t.get<V>(1), c = t.get<V>(2);
  t.put(a + b, a.yx * -b, a.xx - c.yx, a * T(2), b + V{1.5, -4}, c * T(0));
}

CASE(mixed_precision) {
  Vector<f16, 2> a = t.get<Vector<f16, 2>>(0), b = t.get<Vector<f16, 2>>(1);
  float c = t.get<float>(2);
  t.put(Vector<f16, 2>{f16(__builtin_fmaf(a.x, -b.y, c)), f16(__builtin_fmaf(a.y, b.x, 2))});
}

CASE(packed_floats) { packed<f16>(t), packed<float>(t); }
