// Correct kernels, from which `mutants.rs` deletes the barriers and waits.
// expect clean: tiled_sum 2x128 buf:4096 u32:3
// expect clean: reduce 2x256 buf:4096 u32:256
// expect clean: histogram 2x256 buf:4096 u32:0
// expect clean: locked_sum 4x128 buf:4096 u32:0
#include "gpu.h"

KERNEL tiled_sum(u32 *words, u32 tiles) {
    LDS u32 tile[128];
    u32 sum = 0;
#pragma nounroll
    for (u32 step = 0; step < tiles; step++) {
        tile[TID] = words[128 * step + TID] + step;
        syncthreads();
        sum += tile[127 - TID] * tile[(TID + 64) % 128];
        syncthreads();
    }
    words[512 + 128 * GROUP + TID] = sum;
}

KERNEL reduce(u32 *words, u32 len) {
    LDS u32 tile[256];
    tile[TID] = words[TID] + TID;
#pragma nounroll
    for (u32 half = len / 2; half; half /= 2) {
        syncthreads();
        if (TID < half) tile[TID] += tile[TID + half];
    }
    if (TID == 0) ADD(words + 512, tile[0], RELAXED);
}

KERNEL histogram(u32 *words, u32 shift) {
    LDS u32 bins[256];
    bins[TID] = 0;
    syncthreads();
    __hip_atomic_fetch_add(&bins[(words[TID] + TID * 7 + shift) % 256], 1, RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    syncthreads();
    ADD(words + 512 + TID, bins[TID], RELAXED);
}

// The leader locks for its workgroup.
KERNEL locked_sum(u32 *words, u32 more) {
    if (TID == 0) while (SWAP(words, 1, ACQUIRE)) PAUSE();
    syncthreads();
    words[512 + TID] += TID + more;
    syncthreads();
    if (TID == 0) STORE(words, 0, RELEASE);
}
