// Atomics and plain accesses that compile to the same instructions.
// expect clean, marked: relaxed_stores 4x64 buf:1024
// expect clean, marked: relaxed_in_lds 1x256 buf:1024
// expect stale_read, marked: volatile_flag 2x1 buf:1024
// expect clean, unmarked: volatile_flag 2x1 buf:1024
// expect stale_read, marked: volatile_flag_in_lds 1x128 buf:1024
// expect clean: flag_in_lds 1x128 buf:1024
// expect clean: lock_in_lds 2x256 buf:1024
// expect clean: ticket_lock_in_lds 2x256 buf:1024
// expect clean: everyone_raises_a_flag 4x64 buf:1024
// expect clean: last_workgroup_sums 6x128 buf:1024
// expect clean: float_sums 4x128 buf:1024
// expect stale_read: narrow_flag 2x1 buf:1024
// expect lost_write: cleared_too_late 1x256 buf:1024
// expect stale_read: peeks_at_maximum 4x1 buf:1024
// expect lost_write: lanes_store_their_inputs 1x32 buf:1024
// expect lost_write, marked: same_value 2x1 buf:1024
// expect clean: whole_wave_stores 1x32 buf:1024
// expect stale_read: publishes_its_guess 2x1 buf:1024
// expect stale_read: peeks_before_a_swap 2x1 buf:1024
#include "gpu.h"

#define HERE __HIP_MEMORY_SCOPE_WORKGROUP

KERNEL relaxed_stores(u32 *words) { STORE(words + TID % 4, TID, RELAXED); }

KERNEL relaxed_in_lds(u32 *out) {
    LDS u32 bins[64];
    if (TID < 64) bins[TID] = 0;
    syncthreads();
    __hip_atomic_store(&bins[TID % 64], TID, RELAXED, HERE);
    out[TID] = __hip_atomic_load(&bins[TID * 7 % 64], RELAXED, HERE);
}

KERNEL volatile_flag(u32 *words) {
    volatile u32 *flag = words;
    if (GROUP == 0) *flag = 1;
    else while (!*flag) PAUSE();
}

KERNEL volatile_flag_in_lds(u32 *out) {
    volatile LDS u32 flag;
    if (TID == 0) flag = 0;
    syncthreads();
    if (TID == 0) flag = 1;
    if (TID == 64) while (!flag) PAUSE();
}

KERNEL flag_in_lds(u32 *out) {
    LDS u32 flag, data;
    if (TID == 0) flag = 0;
    syncthreads();
    if (TID == 0) {
        data = out[1] + 42;
        __hip_atomic_store(&flag, 1, RELEASE, HERE);
    }
    if (TID == 64) {
        while (!__hip_atomic_load(&flag, ACQUIRE, HERE)) PAUSE();
        EXPECT(data == 42);
    }
}

template <typename Lock, typename Unlock> INLINE void count_waves(u32 *out, Lock lock, Unlock unlock) {
    LDS u32 words[3];
    if (TID < 3) words[TID] = 0;
    syncthreads();
    if (TID % 64 == 0) {
        u32 ticket = lock(words);
        words[2]++;
        unlock(words, ticket);
    }
    syncthreads();
    EXPECT(words[2] == BLOCK / 64);
}

KERNEL lock_in_lds(u32 *out) {
    count_waves(out,
        [](u32 *word) { while (__hip_atomic_exchange(word, 1, ACQUIRE, HERE)) PAUSE(); return 0u; },
        [](u32 *word, u32) { __hip_atomic_store(word, 0, RELEASE, HERE); });
}

KERNEL ticket_lock_in_lds(u32 *out) {
    count_waves(out,
        [](u32 *words) {
            u32 ticket = __hip_atomic_fetch_add(words, 1, RELAXED, HERE);
            while (__hip_atomic_load(words + 1, ACQUIRE, HERE) != ticket) PAUSE();
            return ticket;
        },
        [](u32 *words, u32 ticket) { __hip_atomic_store(words + 1, ticket + 1, RELEASE, HERE); });
}

KERNEL everyone_raises_a_flag(u32 *words) {
    STORE(words, 1, RELAXED);
    EXPECT(LOAD(words, RELAXED));
}

KERNEL last_workgroup_sums(u32 *words) {
    LDS u32 is_last;
    if (TID == 127) words[64 + GROUP] = GROUP;
    syncthreads();
    if (TID == 0) is_last = ADD(words, 1, ACQ_REL) == GROUPS - 1;
    syncthreads();
    if (is_last && TID >= 64 && TID < 64 + GROUPS) EXPECT(words[TID] == TID - 64);
    if (is_last && TID == 0) words[0] = 0;
}

// Each is a plain load and a compare-and-swap loop, on most targets.
KERNEL float_sums(float *words) {
    ADD(words + TID % 3, 1.0f, RELAXED);
    __hip_atomic_fetch_max(words + 4, (float)TID, RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    ADD((double *)words + 4, 1.0, RELAXED);
}

KERNEL narrow_flag(u32 *words) {
    if (GROUP == 0) __hip_atomic_store(words, 1, RELAXED, __HIP_MEMORY_SCOPE_WAVEFRONT);
    else words[64] = __hip_atomic_load(words, RELAXED, __HIP_MEMORY_SCOPE_WAVEFRONT);
}

KERNEL cleared_too_late(u32 *out) {
    LDS u32 bins[256];
    bins[TID] = 0;
    PIN();
    __hip_atomic_fetch_add(&bins[(TID + 100) % 256], 1, RELAXED, HERE);
    syncthreads();
    out[TID] = bins[TID];
}

KERNEL peeks_at_maximum(u32 *words) {
    if (words[TID] <= GROUP + 9) __hip_atomic_fetch_max(words + TID, GROUP + 1, RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// The inputs are all zero, which must not matter.
KERNEL lanes_store_their_inputs(u32 *words) { words[64] = words[TID]; }
KERNEL same_value(u32 *words) { words[TID] = 1; }
KERNEL whole_wave_stores(u32 *words) { words[0] = 1; }

// A compare-and-swap follows each load, but does not make up for it.
KERNEL publishes_its_guess(u32 *words) {
    u32 guess = words[TID];
    words[64 + GROUP] = guess;
    PIN();
    __hip_atomic_compare_exchange_strong(words + TID, &guess, guess + 1, RELAXED, RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

KERNEL peeks_before_a_swap(u32 *words) {
    u32 seen = words[TID], free = 0;
    __hip_atomic_compare_exchange_strong(words + TID, &free, GROUP + 1, RELAXED, RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    words[64 + GROUP] = seen;
}
