// Locks and flags in the style of CUDA, from relaxed atomics, fences and `volatile` data, as in the ScoR suite. Two threads take
// part: those of two workgroups, or the first and the last of one.
// expect clean: locked 2x1 buf:64
// expect clean: locked 1x65 buf:64
// expect clean: locked_in_workgroup 1x65 buf:64
// expect clean: flagged 2x1 buf:64
// expect clean: flagged 1x65 buf:64
// expect clean: swaps 2x1 buf:64
// expect lost_write: one_forgets_the_lock 2x1 buf:64
// expect lost_write: one_forgets_the_lock 1x65 buf:64
// expect lost_write: one_forgets_the_lock_plainly 2x1 buf:64
// expect lost_write: swap_and_store 2x1 buf:64
// expect lost_write: swap_and_store 1x65 buf:64
// expect lost_write: unlocks_too_soon 2x1 buf:64
// expect stale_read, marked: reads_after_its_flag 2x1 buf:64
// expect lost_write: locks_with_no_fence 2x1 buf:64
// expect lost_write: locks_with_a_narrow_fence 2x1 buf:64
// expect clean: unlocks_with_a_store 4x1
#include "scopes.h"

KERNEL locked(volatile u32 *data) { with_lock<AGENT, AGENT>([=] { *data += 1; }); }
KERNEL locked_in_workgroup(volatile u32 *data) { with_lock<WORKGROUP, WORKGROUP>([=] { *data += 1; }); }
KERNEL flagged(volatile u32 *data) { pass<AGENT>(data); }
KERNEL swaps(u32 *data) { if (FIRST || SECOND) SWAP(data, GROUP, RELAXED); }

template <typename Word> INLINE void forget(Word *data) {
    if (FIRST) with_lock<AGENT, AGENT>([=] { *data = 1; });
    else if (SECOND) *data = 2;
}
KERNEL one_forgets_the_lock(volatile u32 *data) { forget(data); }
KERNEL one_forgets_the_lock_plainly(u32 *data) { forget(data); }

KERNEL swap_and_store(volatile u32 *data) {
    if (FIRST) SWAP((u32 *)data, 1, RELAXED);
    else if (SECOND) *data = 2;
}

KERNEL unlocks_too_soon(u32 *data) { with_lock<AGENT, NO_FENCE>([=] { *data = FIRST ? 1 : 2; }); }

KERNEL reads_after_its_flag(volatile u32 *data) {
    if (FIRST) {
        fence<AGENT>();
        SWAP(&word, 1, RELAXED);
        data[1] = data[0];
    } else {
        while (!SWAP(&word, 0, RELAXED)) {}
        data[0] = 1;
    }
}

KERNEL locks_with_no_fence(volatile u32 *data) { with_lock<AGENT, AGENT, NO_FENCE>([=] { *data = GROUP; }); }
KERNEL locks_with_a_narrow_fence(volatile u32 *data) { with_lock<AGENT, AGENT, WORKGROUP>([=] { *data = GROUP; }); }

// It guards nothing, so it needs no fence.
KERNEL unlocks_with_a_store() {
    for (u32 free = 0; !__hip_atomic_compare_exchange_strong(&word, &free, 1, RELAXED, RELAXED, AGENT);) free = 0;
    STORE(&word, 0, RELAXED);
}
