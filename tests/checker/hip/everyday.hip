// Everyday mistakes.
// expect stale_read: read_after_atomic 1x256 buf:1024
// expect stale_read: equal_values 1x256 buf:1024
// expect lost_write: lanes_increment 1x64 buf:1024
// expect lost_write: two_stores 2x1 buf:1024
// expect each_other: waits_under_a_lock 2x1 buf:1024
#include "gpu.h"

// A histogram with no barrier before it is read.
KERNEL read_after_atomic(u32 *out) {
    LDS u32 bins[256];
    bins[TID] = 0;
    syncthreads();
    __hip_atomic_fetch_add(&bins[(TID * 7 + 100) % 256], 1, RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    out[TID] = bins[TID];
}

// A missing barrier, on an input of zeros.
KERNEL equal_values(u32 *out) {
    LDS u32 tile[256];
    tile[TID] = 0;
    syncthreads();
    tile[TID] = out[TID];
    out[TID] = tile[255 - TID];
}

KERNEL lanes_increment(u32 *out) {
    LDS u32 bins[64];
    bins[TID] = 0;
    syncthreads();
    if (TID < 32) bins[TID % 4]++;
    syncthreads();
    out[TID] = bins[TID];
}

KERNEL two_stores(u32 *out) { out[0] = GROUP + 1; }

// Nobody will set the flag, and each look at it takes a lock, so memory keeps changing.
KERNEL waits_under_a_lock(u32 *words) {
    for (u32 go = 0; !go;) {
        while (SWAP(words, 1, ACQUIRE)) PAUSE();
        go = words[1];
        drain();
        FENCE(RELEASE, "agent");
        drain();
        STORE(words, 0, RELAXED);
    }
}
