// pytorch/FBGEMM#5857: threads past the end return before a barrier. AMD's barrier lets ended waves go, so there is no
// hang, but the reduction reads LDS words that those threads never wrote.
// expect uninitialised: broken 1x128 buf:512 u32:40
// expect clean: fixed 1x128 buf:512 u32:40
#include "gpu.h"

template <bool FIXED> INLINE void count(u32 *out, u32 n) {
    LDS u32 tile[128];
    if (!FIXED && TID >= n) return;
    tile[TID] = TID < n;
    syncthreads();
    u32 sum = 0;
    for (u32 k = 0; k < BLOCK; k++) sum += tile[k];
    out[TID] = sum;
    if (FIXED) EXPECT(sum == n);
}
KERNEL broken(u32 *out, u32 n) { count<false>(out, n); }
KERNEL fixed(u32 *out, u32 n) { count<true>(out, n); }
