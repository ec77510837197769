// Loads, stores and atomics of every width, in global memory, in LDS and through flat pointers.
#include "case.h"

template <class T> struct __attribute__((packed, may_alias)) Unaligned { T value; };
template <class T> INLINE T load(const u8 *from) { return ((const Unaligned<T> *)from)->value; }
template <class T> INLINE void store(u8 *to, T value) { ((Unaligned<T> *)to)->value = value; }
struct Triple { u32 words[3]; };

// Copies pieces of every size between two rows, at offsets that differ from lane to lane.
INLINE void copy_pieces(const u8 *from, u8 *to, u32 shift) {
  from += shift % 16;
  store<i32>(to, load<i8>(from) + load<u8>(from + 9));
  store<i32>(to + 4, load<i16>(from + 2) * load<u16>(from + 6));
  store(to + 8, Vector<i16, 2>{load<i8>(from + 20), load<i16>(from + 30)});
  store(to + 12, Vector<u16, 2>{load<u16>(from + 40), load<u8>(from + 50)});
  store(to + 16, load<Vector<u32, 4>>(from + 16));
  store(to + 32, load<Triple>(from + 60));
  store(to + 48 + shift % 5, load<u64>(from + 80));
  store<u8>(to + 64 + shift % 7, shift >> 16);
  store<u16>(to + 72 + shift % 3, shift >> 16);
}

OUT_OF_LINE static void copy_pieces_flat(const u8 *from, u8 *to, u32 shift) { copy_pieces(from, to, shift); }

CASE(global_widths) { copy_pieces((const u8 *)t.in, (u8 *)t.out, t.in[0]); }

GROUP_CASE(lds_and_flat_widths) {
  SHARED u32 rows[2][BLOCK][ROW];
  group.each([&](Thread t) {
    for (u32 i = 0; i < ROW; i++) rows[0][t.id][i] = t.in[i], rows[1][t.id][i] = i;
  });
  group.each([&](Thread t) { copy_pieces((u8 *)rows[0][t.in[1] % BLOCK], (u8 *)rows[1][t.id], t.in[0]); });
  group.each([&](Thread t) {
    u32 local[ROW];
    for (u32 i = 0; i < ROW; i++) local[i] = ~rows[1][t.id][i];
    const u32 *sources[] = {rows[1][BLOCK - 1 - t.id], local, t.in};
    copy_pieces_flat((const u8 *)sources[t.in[2] % 3], (u8 *)t.out, t.in[3]);
  });
}

template <class T> INLINE void scan(Group group, u32 column) {
  SHARED T sums[2][BLOCK];
  group.each([&](Thread t) { sums[0][t.id] = t.get<T>(0), sums[1][t.id] = 0; });
  for (u32 step = 0; step < 7; step++) {
    group.each([&](Thread t) {
      T *from = sums[step % 2];
      sums[1 - step % 2][t.id] = from[t.id] + (t.id >> step ? from[t.id - (1 << step)] : 0);
    });
  }
  group.each([&](Thread t) {
    t.written = column;
    t.put(sums[1][t.id], sums[0][t.id] - sums[0][t.id / 2] * sums[0][t.id / 2 + 3]);
  });
}

GROUP_CASE(prefix_sums) { scan<u32>(group, 0), scan<u64>(group, 2), scan<i16>(group, 6); }

#define ATOMIC(op, ...) __scoped_atomic_##op(__VA_ARGS__, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)

// Every thread updates the same cells, in ways whose order does not matter.
template <class T, class Signed> INLINE void combine(T *cells, T value) {
  ATOMIC(fetch_add, cells, value), ATOMIC(fetch_sub, cells + 1, value), ATOMIC(fetch_xor, cells + 2, value);
  ATOMIC(fetch_or, cells + 3, value & value >> 9 & 0x1111), ATOMIC(fetch_max, cells + 4, value / 3);
  ATOMIC(fetch_min, (Signed *)cells + 5, Signed(value) / 3);
}

// One thread has the cell to itself, so the old values are certain too.
template <class T, class Signed, class Float> INLINE void alone(Thread &t, T *cell) {
  T a = t.get<T>(0), b = t.get<T>(1), expected = b % 2 ? a : b;
  t.put(ATOMIC(exchange_n, cell, a));
  t.put(__scoped_atomic_compare_exchange_n(cell, &expected, ~b, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE));
  t.put(expected, ATOMIC(fetch_and, cell, t.get<T>(2)), ATOMIC(fetch_min, cell, b));
  t.put(ATOMIC(fetch_max, (Signed *)cell, Signed(a)), ATOMIC(exchange_n, cell, __builtin_bit_cast(T, Float(i16(a)))));
  t.put(ATOMIC(fetch_add, (Float *)cell, Float(0.3)), ATOMIC(fetch_max, (Float *)cell, Float(i8(b)) + Float(0.5)));
}

INLINE void atomics(Group group, u32 *rows) {
  group.each([&](Thread t) {
    combine<u32, i32>(rows, t.get<u32>(0));
    combine<u64, i64>((u64 *)(rows + ROW), t.get<u64>(1));
  });
  group.each([&](Thread t) {
    if (t.id < 2) return;
    alone<u32, i32, float>(t, rows + t.id * ROW + 29);
    alone<u64, i64, double>(t, (u64 *)(rows + t.id * ROW + 30));
  });
}

GROUP_CASE(global_atomics) { atomics(group, group.out); }

GROUP_CASE(lds_atomics) {
  SHARED __attribute__((aligned(8))) u32 rows[BLOCK * ROW];
  group.each([&](Thread t) {
    for (u32 i = 0; i < ROW; i++) rows[t.id * ROW + i] = 0;
  });
  atomics(group, rows);
  group.each([&](Thread t) {
    for (u32 i = 0; i < ROW; i++) t.out[i] += rows[t.id * ROW + i];
  });
}

// The compiler turns a wave's additions to one word into a scan and a single atomic. Whatever the
// order, the growth of the square adds up to the square of the total, if each old value is right.
GROUP_CASE(scanned_atomics) {
  group.each([&](Thread t) {
    u32 value = t.get<u32>(0);
    if (t.in[2] % 5 == 0) return;
    u32 old = ATOMIC(fetch_add, group.out, value);
    ATOMIC(fetch_add, group.out + 1, value * (2 * old + value));
  });
}

DEVICE static const i16 TABLE[] = {3, -1, 4, -1, 5, -9, 2, -6, 5, -3, 5, -8, 9};

CASE(constant_tables) { t.put(i32(TABLE[t.in[0] % 13]), u32("wavelock"[t.in[1] % 8])); }
