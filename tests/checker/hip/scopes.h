// A lock and a flag whose scopes can be chosen.
#pragma once
#include "gpu.h"

enum { NO_FENCE, WORKGROUP = __HIP_MEMORY_SCOPE_WORKGROUP, AGENT = __HIP_MEMORY_SCOPE_AGENT };
#define FIRST (GROUP == 0 && TID == 0)
#define SECOND (GROUP == GROUPS - 1 && TID == BLOCK - 1)

__attribute__((device)) u32 word;

template <int SCOPE> INLINE void fence() {
    if (SCOPE == AGENT) FENCE(__ATOMIC_SEQ_CST, "agent");
    if (SCOPE == WORKGROUP) FENCE(__ATOMIC_SEQ_CST, "workgroup");
    PIN();
}

template <int SCOPE, int RELEASE_FENCE, int ACQUIRE_FENCE = SCOPE, typename Work> INLINE void with_lock(Work work) {
    if (!FIRST && !SECOND) return;
    for (u32 free = 0; !__hip_atomic_compare_exchange_strong(&word, &free, 1, RELAXED, RELAXED, SCOPE);) free = 0;
    fence<ACQUIRE_FENCE>();
    work();
    fence<RELEASE_FENCE>();
    __hip_atomic_exchange(&word, 0, RELAXED, SCOPE);
}

// The reader has no fence, and relies on `volatile` to get past its caches.
template <int RELEASE_FENCE> INLINE void pass(volatile u32 *data) {
    if (FIRST) {
        *data = 7;
        fence<RELEASE_FENCE>();
        SWAP(&word, 1, RELAXED);
    } else if (SECOND) {
        while (!SWAP(&word, 0, RELAXED)) {}
        EXPECT(*data == 7);
    }
}
