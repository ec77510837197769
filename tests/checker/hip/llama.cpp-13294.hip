// ggml-org/llama.cpp#13294: a table of row numbers in LDS is filled and used with no barrier between. What is read
// decides where a wave writes (`broken`), or whether it does (`broken_as_condition`).
// expect stale_read: broken 1x128 buf:512
// expect stale_read: broken_as_condition 1x128 buf:512
// expect clean: fixed 1x128 buf:512
#include "gpu.h"

template <bool FIXED, bool CONDITION> INLINE void scatter(u32 *out) {
    LDS u32 rows[128];
    rows[TID] = 0;
    syncthreads();
    rows[TID] = TID + 1;
    if (FIXED) syncthreads();
    PIN();
    u32 row = rows[127 - TID];
    if (FIXED) EXPECT(row == 128 - TID);
    if (!CONDITION) out[row % 128] = 1;
    else if (row) out[TID] = 1;
}
KERNEL broken(u32 *out) { scatter<false, false>(out); }
KERNEL broken_as_condition(u32 *out) { scatter<false, true>(out); }
KERNEL fixed(u32 *out) { scatter<true, false>(out); }
