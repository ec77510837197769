// Operations that have not completed when the code relies on them.
// expect missing_wait: load_in_assembly 1x1 buf:1024
// expect stale_read: read_still_outstanding 1x128 buf:1024
// expect stale_read: invalidated_too_soon 2x1 buf:1024
#include "gpu.h"

#if defined(__GFX9__) || defined(__GFX10__)
#define LOAD_WORD "global_load_dword %0, %1, off"
#else
#define LOAD_WORD "global_load_b32 %0, %1, off"
#endif

KERNEL load_in_assembly(u32 *words) {
    u32 value;
    asm volatile(LOAD_WORD : "=v"(value) : "v"(words));
    words[1] = value;
}

// The closing barrier of a tiled loop, with no wait for the loads before it.
KERNEL read_still_outstanding(u32 *out) {
    LDS u32 tile[128];
    tile[TID] = TID;
    syncthreads();
    u32 value = tile[127 - TID];
    bare_barrier();
    tile[TID] = 0;
    syncthreads();
    out[TID] = value + tile[TID];
}

// The acquire comes before the wait for the flag, and not after it.
KERNEL invalidated_too_soon(u32 *words) {
    if (GROUP == 0) {
        words[64 + TID] = 7;
        STORE(words, 1, RELEASE);
    } else {
        FENCE(ACQUIRE, "agent");
        while (!LOAD(words, RELAXED)) PAUSE();
        PIN();
        words[128] = words[64 + TID];
    }
}
