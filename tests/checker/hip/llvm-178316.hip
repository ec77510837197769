// llvm/llvm-project#178316: no wait follows the L2 write-back, so the flag can overtake the data.
// targets: gfx942 gfx950
// expect stale_read: broken 2x1 buf:1024
// expect clean: fixed 2x1 buf:1024
#include "gpu.h"

template <bool FIXED> INLINE void pass(u32 *words) {
    u32 *flag = words, *data = words + 64 + TID, *out = words + 128;
    if (GROUP == 0) {
        *data = 7;
        drain();
        asm volatile("buffer_wbl2 sc1" ::: "memory");
        if (FIXED) drain();
        STORE(flag, 1, RELAXED);
    } else {
        while (!LOAD(flag, ACQUIRE)) PAUSE();
        *out = *data;
        if (FIXED) EXPECT(*out == 7);
    }
}
KERNEL broken(u32 *words) { pass<false>(words); }
KERNEL fixed(u32 *words) { pass<true>(words); }
