// Divergent control flow, calls, and memory private to a thread.
#include "case.h"

CASE(nested_loops) {
  u64 n = t.get<u32>(0) % 1000 + 1, peak = 0;
  u32 steps = 0;
  for (; n != 1 && steps < 40; steps++) {
    n = n % 2 ? 3 * n + 1 : n / 2;
    if (n % 7 == 0) continue;
    for (u32 factor = 2; factor < 6 && n % factor; factor++) peak += factor;
    if (peak > t.get<u8>(1)) break;
  }
  t.put(n, peak, steps);
}

CASE(dense_switch) {
  u32 a = t.get<u32>(0), b = t.get<u32>(1);
  for (u32 i = 0; i < 6; i++) {
    switch (t.in[i] % 9) {
    case 0: a += b; break;
    case 1: a ^= b >> 3; [[fallthrough]];
    case 2: b *= 7; break;
    case 3: a /= b | 1; break;
    case 4: return t.put(a);
    case 5: b = ~a; break;
    case 7: t.put(b); break;
    default: a--;
    }
  }
  t.put(a, b);
}

struct Record { u8 tag; i16 small; double weight; u32 items[9]; };

OUT_OF_LINE static Record update(Record record, const u32 *from, u32 index) {
  record.items[index % 9] += *from;
  record.small -= record.tag++;
  record.weight *= 1.5;
  return record;
}

OUT_OF_LINE static u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) * 3 + fibonacci(n - 2); }
OUT_OF_LINE static u32 squared(u32 n) { return n * n; }
DEVICE static u32 (*const FUNCTIONS[])(u32) = {fibonacci, squared, [](u32 n) { return ~n; }};

CASE(calls) {
  u32 local = t.get<u32>(0);
  Record record{t.get<u8>(1), t.get<i16>(2), double(local), {1, 2, 3}};
  // One pointer argument reaches both scratch and global memory.
  for (u32 i = 0; i < 3; i++) record = update(record, t.in[i] % 2 ? &local : t.in + 7, t.in[i + 3]);
  t.put(record.tag, record.small, record.weight, record.items[local % 9]);
  t.put(FUNCTIONS[local % 3](t.get<u32>(3) % 7));
}

template <class T, int N> INLINE void indexed_array(Thread &t) {
  T items[N];
  for (u32 i = 0; i < N; i++) items[i] = T(t.in[i % ROW] * (i + 1));
  for (u32 i = 0; i < 4; i++) items[t.in[i] % N] += items[t.in[i + 4] % N];
  t.put(items[t.in[8] % N], items[t.in[0] % N], items[N - 1]);
}

CASE(arrays_in_registers) { indexed_array<u32, 16>(t), indexed_array<u64, 8>(t), indexed_array<u16, 8>(t); }
CASE(arrays_in_scratch) { indexed_array<i8, 99>(t), indexed_array<i16, 75>(t), indexed_array<u64, 41>(t); }

// More live values than a CDNA lane has VGPRs, so that some move to AGPRs.
GROUP_CASE(register_pressure) {
  group.each([](Thread t) {
    auto a = t.get<Vector<u32, 32>>(0), b = a * t.in[1], c = a >> 3, d = ~a;
#pragma nounroll
    for (u32 round = t.in[0] % 3; round < 4; round++) a += b, b ^= c, c -= d, d += a;
    t.put(a ^ b ^ c ^ d);
  });
}
