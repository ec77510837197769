// llvm/llvm-project#62386: one lane in each arm of a branch locks and unlocks, and the two unlocks are merged below the join.
// The kind of the hang should be `own_wave`.
// expect own_wave: broken 1x2 buf:1024
// expect clean: fixed 1x2 buf:1024
#include "gpu.h"

template <bool FIXED> INLINE void arms(u32 *words) {
    u32 *lock = words, *data = words + 64;
    if (TID & 1) {
        while (SWAP(lock, 1, ACQUIRE)) __builtin_amdgcn_s_sleep(1);
        data[TID] += 1;
        STORE(lock, 0, RELEASE);
        if (FIXED) __builtin_amdgcn_wave_barrier();
    } else {
        while (SWAP(lock, 2, ACQUIRE)) __builtin_amdgcn_s_sleep(2);
        data[TID] ^= 6;
        STORE(lock, 0, RELEASE);
        if (FIXED) __builtin_amdgcn_wave_barrier();
    }
}
KERNEL broken(u32 *words) { arms<false>(words); }
KERNEL fixed(u32 *words) { arms<true>(words); }
