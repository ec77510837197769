// JuliaGPU/AMDGPU.jl#783: the workgroup barrier is the bare instruction, with no wait for LDS stores.
// expect stale_read: broken 1x128 buf:512
// expect clean: fixed 1x128 buf:512
#include "gpu.h"

template <bool FIXED> INLINE void exchange(u32 *out) {
    LDS u32 tile[128];
    tile[TID] = TID;
    if (FIXED) drain();
    bare_barrier();
    out[TID] = tile[127 - TID];
    if (FIXED) EXPECT(out[TID] == 127 - TID);
}
KERNEL broken(u32 *out) { exchange<false>(out); }
KERNEL fixed(u32 *out) { exchange<true>(out); }
