// Cross-lane operations. A CPU has none, so each stands beside the definition that it must meet.
#include "case.h"

#define WAVE_CASE(name)                                                                       \
  INLINE void name##_lane(Thread t, u32 mine, u32 lane);                                      \
  GROUP_CASE(name) { group.each([](Thread t) { name##_lane(t, t.in[0], t.lane()); }); }       \
  INLINE void name##_lane(Thread t, u32 mine, u32 lane)

INLINE u64 odd_lanes(Thread t) {
  u64 mask = 0;
  for (u32 lane = 0; lane < t.lanes; lane++) mask |= u64(t.of_lane(lane) % 2) << lane;
  return mask;
}

WAVE_CASE(votes) {
  u64 odd = CROSS_LANE(__builtin_amdgcn_ballot_w64(mine % 2), odd_lanes(t));
  t.put(odd, CROSS_LANE(__builtin_amdgcn_readlane(mine, odd % 32), t.of_lane(odd % 32)));
  t.put(CROSS_LANE(__builtin_amdgcn_mbcnt_hi(odd >> 32, __builtin_amdgcn_mbcnt_lo(odd, 0)),
                   __builtin_popcountll(odd & (1ull << lane) - 1)));
  if (mine % 2) t.put(CROSS_LANE(__builtin_amdgcn_readfirstlane(mine), t.of_lane(__builtin_ctzll(odd))));
}

#define SWIZZLE(pattern, from) CROSS_LANE(__builtin_amdgcn_ds_swizzle(mine, pattern), t.of_lane(from))

WAVE_CASE(shuffles) {
  // Within 32 lanes, which is as far as every target reaches.
  u32 half = lane & 32, any = half | t.in[1] % 32;
  t.put(CROSS_LANE(__builtin_amdgcn_ds_bpermute(4 * any, mine), t.of_lane(any)));
  t.put(CROSS_LANE(__builtin_amdgcn_ds_permute(4 * (half | (lane + 5) % 32), mine), t.of_lane(half | (lane + 27) % 32)));
  t.put(SWIZZLE(0x401f, lane ^ 16), SWIZZLE(0x00b8, lane & 56 | 5), SWIZZLE(0x801b, lane ^ 3));
}

#define DPP(control, rows, banks, zero, reference)                                            \
  CROSS_LANE(u32(__builtin_amdgcn_update_dpp(7u, mine, control, rows, banks, zero)), u32(reference))

WAVE_CASE(data_parallel_primitives) {
  u32 row = lane & ~15, column = lane % 16;
  t.put(DPP(0xb1, 15, 15, false, t.of_lane(lane ^ 1)), DPP(0x140, 15, 15, false, t.of_lane(lane ^ 15)));
  t.put(DPP(0x103, 15, 15, false, column < 13 ? t.of_lane(lane + 3) : 7));
  t.put(DPP(0x112, 15, 15, true, column >= 2 ? t.of_lane(lane - 2) : 0) + t.in[1]);
  t.put(DPP(0x125, 5, 6, false, row & 16 || column < 4 || column > 11 ? 7 : t.of_lane(row | (column + 11) % 16)));
  if (mine % 2) t.put(DPP(0x141, 15, 15, false, t.of_lane(lane ^ 7) % 2 ? t.of_lane(lane ^ 7) : 7));
}

// Each generation has its own way to reach the next row of 16 lanes.
WAVE_CASE(between_rows) {
#if defined(__gfx950__)
  auto swapped = __builtin_amdgcn_permlane16_swap(mine, mine, false, false);
  u32 across = lane & 16 ? swapped[0] : swapped[1];
#elif defined(__GFX9__)
  u32 across = __builtin_amdgcn_ds_bpermute(4 * (lane ^ 16), mine);
#elif defined(__HIP__)
  u32 across = __builtin_amdgcn_permlanex16(0u, mine, 0x76543210, 0xfedcba98, false, false);
#endif
  t.put(CROSS_LANE(across, t.of_lane(lane ^ 16)));
}
