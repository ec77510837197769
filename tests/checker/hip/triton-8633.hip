// triton-lang/triton#8633: every wave makes a needless store to the first word of LDS, where one lane also keeps a real value.
// expect lost_write: broken 1x128 buf:512
// expect clean: fixed 1x128 buf:512
#include "gpu.h"

template <bool FIXED> INLINE void stage(u32 *out) {
    LDS u32 tile[128];
    if (!FIXED) tile[0] = 1000 + TID;
    PIN();
    tile[TID] = TID;
    syncthreads();
    out[TID] = tile[127 - TID];
    if (FIXED) EXPECT(out[TID] == 127 - TID);
}
KERNEL broken(u32 *out) { stage<false>(out); }
KERNEL fixed(u32 *out) { stage<true>(out); }
