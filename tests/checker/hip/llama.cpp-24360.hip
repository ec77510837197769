// ggml-org/llama.cpp#24360: a loop refills an LDS tile while slower waves still read the last one, and sums in a register.
// `broken` reads the tile a word at a time; `broken_wide` reads it with 128-bit loads.
// expect stale_read: broken 1x128 buf:512 u32:32
// expect stale_read: broken_wide 1x128 buf:512 u32:32
// expect clean: fixed 1x128 buf:512 u32:32
#include "gpu.h"

template <bool FIXED, bool WIDE> INLINE void scan(u32 *out, u32 steps) {
    LDS u32 tile[128];
    u32 sum = 0;
    for (u32 step = 1; step <= steps; step++) {
        tile[TID] = step;
        syncthreads();
        if (WIDE) sum += tile[0] + tile[1] + tile[2] + tile[3];
        else sum += tile[127 - TID];
        if (FIXED) syncthreads();
    }
    out[TID] = sum;
    if (FIXED) EXPECT(sum == steps * (steps + 1) / 2);
}
KERNEL broken(u32 *out, u32 steps) { scan<false, false>(out, steps); }
KERNEL broken_wide(u32 *out, u32 steps) { scan<false, true>(out, steps); }
KERNEL fixed(u32 *out, u32 steps) { scan<true, false>(out, steps); }
