// Hangs whose kind follows from who waits for whom, and long runs that only look like one.
// expect each_other: two_locks 2x64 buf:1024
// expect own_wave: two_locks_in_one_wave 1x2 buf:1024
// expect own_wave: locks_twice 1x1 buf:1024
// expect divergent_barrier: barrier_under_a_lock 1x128 buf:1024
// expect each_other: never_unlocked 3x1 buf:1024
// expect each_other: waits_under_a_ticket_lock 1x1 buf:1024
// expect each_other: waits_under_a_ticket_lock 8x128 buf:1024
// expect each_other, once: counts_its_looks 2x1 buf:1024
// expect not_resident: every_lane_arrives 600x64 buf:1024
// expect clean, once: looks_under_a_lock 2x1 buf:1024 u32:150000
// expect clean, once: takes_work 2x1 buf:1024 u32:400000
// expect clean, once: counts_jobs_under_a_lock 2x1 buf:1024 u32:200000
// expect clean, once: takes_and_tallies 2x64 buf:1024 u32:200000
// expect clean, once: tallies_for_long 1x1 buf:1024 u32:60000
// expect each_other, once: tallies_its_polls 2x1 buf:1024
// expect each_other, once: leaves_with_the_lock 600x1 buf:1024
// expect each_other, once: leaves_with_its_turn 600x1 buf:1024
// expect not_resident, once: one_wave_waits 600x128 buf:1024
#include "gpu.h"

INLINE void lock(u32 *word) { while (SWAP(word, 1, ACQUIRE)) PAUSE(); }
INLINE void unlock(u32 *word) { STORE(word, 0, RELEASE); }

INLINE void cross(u32 *words, u32 first) {
    lock(words + 32 * first);
    ADD(words + 128, 1, RELAXED);
    while (LOAD(words + 128, RELAXED) < 2) PAUSE();
    lock(words + 32 * (1 - first));
    unlock(words);
    unlock(words + 32);
}

// All lanes go on to take the lock, which is not why the leaders hang.
KERNEL two_locks(u32 *words) {
    if (TID == 0) cross(words, GROUP);
    __builtin_amdgcn_wave_barrier();
    ADD(words, 0, RELAXED);
    words[192 + TID] = 1;
}
KERNEL two_locks_in_one_wave(u32 *words) { cross(words, TID); }

KERNEL locks_twice(u32 *words) {
    lock(words);
    lock(words);
}

KERNEL barrier_under_a_lock(u32 *words) {
    if (TID % 64 == 0) lock(words);
    syncthreads();
    if (TID % 64 == 0) unlock(words);
}

KERNEL never_unlocked(u32 *words) { lock(words); }

INLINE u32 look(u32 *words) {
    u32 ticket = ADD(words, 1, RELAXED);
    while (LOAD(words + 32, ACQUIRE) != ticket) PAUSE();
    u32 value = words[64 + TID];
    STORE(words + 32, ticket + 1, RELEASE);
    return value;
}

KERNEL waits_under_a_ticket_lock(u32 *words) {
    if (TID == 0) while (!look(words)) PAUSE();
    syncthreads();
}

KERNEL counts_its_looks(u32 *words) {
    u32 looks = 0;
    while (!look(words)) looks++;
    words[128 + GROUP] = looks;
}

KERNEL every_lane_arrives(u32 *words) {
    u32 place = ADD(words + TID / 64, 1, RELAXED);
    if (TID == 0) while (LOAD(words, RELAXED) < GROUPS * BLOCK) PAUSE();
    syncthreads();
    STORE(words + 64, place, RELAXED);
}

KERNEL looks_under_a_lock(u32 *words, u32 rounds) {
    for (u32 round = 0; round < rounds && !look(words); round++) {}
}

KERNEL takes_work(u32 *words, u32 jobs) {
    while (ADD(words, 1, ACQ_REL) < jobs + words[64 + TID]) {}
}

// In these four, only atomics change memory.
KERNEL counts_jobs_under_a_lock(u32 *words, u32 jobs) {
    for (u32 left = 1; left;) {
        lock(words);
        u32 job = LOAD(words + 32, RELAXED);
        left = job < jobs + words[64];
        STORE(words + 32, job + 1, RELAXED);
        unlock(words);
    }
}

KERNEL takes_and_tallies(u32 *words, u32 jobs) {
    if (TID != 5) return;
    while (ADD(words, 1, ACQ_REL) < jobs + words[64 + TID]) ADD(words + 32, 1, RELAXED);
}

KERNEL tallies_for_long(u32 *words, u32 rounds) {
    for (u32 round = 0, random = 1; round < rounds && !LOAD(words, RELAXED); round++) {
        for (u32 step = 0; step < 200; step++) random = random * random + round;
        ADD(words + 32, random & 1, RELAXED);
        ADD(words + 64, 1, RELAXED);
    }
}

KERNEL tallies_its_polls(u32 *words) {
    while (!LOAD(words, ACQUIRE)) ADD(words + 32, 1, RELAXED);
}

// More workgroups wait to start in these two, which is not why they hang.
KERNEL leaves_with_the_lock(u32 *words) {
    do while (LOAD(words, RELAXED)) PAUSE();
    while (SWAP(words, 1, ACQUIRE));
    if (words[32]++ != 5) unlock(words);
}

KERNEL leaves_with_its_turn(u32 *words) {
    u32 ticket = ADD(words, 1, RELAXED);
    while (LOAD(words + 32, ACQUIRE) != ticket) PAUSE();
    if (ticket != 5) STORE(words + 32, ticket + 1, RELEASE);
}

// Waves end here too after they have changed the word, but it is a count.
KERNEL one_wave_waits(u32 *words) {
    if (TID % 64) return;
    STORE(words + 64, ADD(words, 1, RELAXED), RELAXED);
    if (TID == 0) while (LOAD(words, RELAXED) < 2 * GROUPS) PAUSE();
}
