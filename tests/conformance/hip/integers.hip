// Integer arithmetic at every width, and the idioms that have instructions of their own.
#include "case.h"

template <class T> INLINE void arithmetic(Thread &t) {
  T a = t.get<T>(0), b = t.get<T>(1), c = t.get<T>(2), product;
  T divisor = b == 0 || b == T(-1) ? 3 : b;
  u32 count = c & (8 * sizeof(T) - 1);
  t.put(T(a + b + c), T(a - b), T(a * b + c), T(a / divisor), T(a % divisor), T(a / 10), T(a % 1000));
  t.put(T(a << count), T(a >> count), T(a & ~b | c), T(~(a ^ b)), T(a & b | ~a & c), T(a * 5 + 77));
  t.put(min(a, min(b, c)), max(min(a, b), c), max(min(a, b), min(max(a, b), c)));
  t.put(__builtin_elementwise_add_sat(Vector<T, 1>(a), Vector<T, 1>(b)));
  t.put(__builtin_elementwise_sub_sat(Vector<T, 1>(a), Vector<T, 1>(c)));
  t.put((a < b) | (a <= c) << 1 | (b == c) << 2 | (a > 100) << 3);
  // At -O0, clang 23 takes the upper half of a 16-bit product from the wrong register.
  if (sizeof(T) != 2) t.put(__builtin_mul_overflow(a, b, &product));
}

CASE(bytes) { arithmetic<u8>(t), arithmetic<i8>(t); }
CASE(shorts) { arithmetic<u16>(t), arithmetic<i16>(t); }
CASE(words) { arithmetic<u32>(t), arithmetic<i32>(t); }
CASE(longs) { arithmetic<u64>(t), arithmetic<i64>(t); }

CASE(bit_fields) {
  u32 a = t.get<u32>(0), b = t.get<u32>(1), c = t.get<u32>(2);
  u64 wide = t.get<u64>(3);
  t.put(a >> 5 & 0x7ff, i32(a << 3) >> 20, a >> (b & 31) & (1u << (c & 31)) - 1, i64(wide << 9) >> 33);
  t.put(__builtin_rotateleft32(a, b), __builtin_rotateright64(wide, c), __builtin_bswap32(a));
  t.put(__builtin_bitreverse32(b), __builtin_bitreverse64(wide), __builtin_popcountll(wide) + a);
  t.put(a ? __builtin_clz(a) : -1, wide ? __builtin_ctzll(wide) : 64, __builtin_clrsb(b));
  t.put(a & 0xff00 | b >> 24 | c << 16, a | 1u << (b & 31), a & ~(1u << (c & 31)), (a + b) << 3);
  t.put((a ^ b) + c, a ^ b ^ c, wide * 8 + t.get<u64>(4), wide & 0xffffff00, wide | -0x12345ll);
}

CASE(widening_products) {
  u32 a = t.get<u32>(0), b = t.get<u32>(1);
  u64 c = t.get<u64>(2);
  i32 x = i32(a) >> 8, y = i32(b) >> 8;
  t.put(u64(a) * b + c, i64(i32(a)) * i32(b) + c, u32(u64(a) * b >> 32), x * y + a, i64(x) * y);
  t.put(u64(a >> 8) * (b >> 8), u64((unsigned __int128)c * t.get<u64>(3) >> 64));
  t.put(max(a, b) - min(a, b) + u32(c), x < 0 ? -x : x, x / (y | 1));
  u32 unsigned_dot = c;
  i32 signed_dot = c;
#pragma unroll
  for (int at = 0; at < 32; at += 8) {
    unsigned_dot += u8(a >> at) * u8(b >> at);
    signed_dot += i8(a >> at) * i8(b >> at);
  }
  t.put(unsigned_dot, signed_dot);
}

template <class T, int N> INLINE void packed(Thread &t) {
  using V = Vector<T, N>;
  V a = t.get<V>(0), b = t.get<V>(1), c = t.get<V>(2), count = c & T(8 * sizeof(T) - 1);
  t.put(a + b, a.yxwz - b, a * b.xxzz + c, a << count, a >> count, a * T(3) - T(64), a < b ? b : c);
  t.put(__builtin_elementwise_max(a, b.wzyx), __builtin_elementwise_add_sat(a, c));
}

CASE(packed_bytes) { packed<u8, 4>(t), packed<i8, 4>(t); }
CASE(packed_shorts) { packed<u16, 4>(t), packed<i16, 4>(t); }
