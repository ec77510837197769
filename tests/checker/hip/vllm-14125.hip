// vllm-project/vllm#14125 (the hazard that its review discusses): peers meet by writing a round number to each other
// and waiting for exactly that number. With one set of flags, a fast peer overwrites it before a slow one has looked.
// The hang is between waves, so its kind should be `each_other`.
// expect each_other: broken 2x2 buf:512 u32:2
// expect each_other: broken 4x4 buf:512 u32:8
// expect clean: fixed 4x4 buf:512 u32:8
#include "gpu.h"

template <u32 SETS> INLINE void meet(u32 (*flags)[8][8], u32 rounds) {
    for (u32 round = 1; round <= rounds; round++) {
        STORE(&flags[round % SETS][TID][GROUP], round, RELEASE);
        while (LOAD(&flags[round % SETS][GROUP][TID], ACQUIRE) != round) {}
        syncthreads();
    }
}
KERNEL broken(u32 (*flags)[8][8], u32 rounds) { meet<1>(flags, rounds); }
KERNEL fixed(u32 (*flags)[8][8], u32 rounds) { meet<2>(flags, rounds); }
