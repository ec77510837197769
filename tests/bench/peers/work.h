// The work that every contender does, and the loop around it: the same as `work.rs`, `run.rs` and
// `keyed.rs` in `kernels/src`.

#pragma once
#include "platform.h"

constexpr u32 PERMITS = 64;

DEVICE u32 hash(u32 id) {
    u32 x = (id ^ (id >> 16)) * 0x7feb352du;
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    return x ^ (x >> 16);
}

DEVICE u32 pick(u32 id, u64 cells) { return hash(id) & u32(cells - 1); }

DEVICE u32 pick_other(u32 id, u64 cells) {
    u32 step = pick(~id, cells);
    return pick(id, cells) ^ (step ? step : 1);
}

DEVICE u64 rotate(u64 x, int bits) { return x << bits | x >> (64 - bits); }

template <int WORDS> DEVICE u64 section(u64 (&value)[WORDS], u32 id) {
    u64 before = value[0], after = rotate(before, 7) ^ (id + 1), gained = after - before;
    value[0] = after;
#pragma unroll
    for (int i = 1; i < WORDS - 1; i++) {
        value[i] += rotate(after, 9 * i);
        gained += rotate(after, 9 * i);
    }
    if (WORDS > 1) value[WORDS - 1] -= gained;
    return before;
}

struct Section {
    template <int WORDS> DEVICE u64 operator()(u64 (&value)[WORDS], u32 id) const { return section(value, id); }
};

template <int WORDS> DEVICE void trace(u64 (&value)[WORDS]) {
    if constexpr (WORDS > 1) {
        u32 wave = group_index() * 32 + index_in_group() / WAVE + 1;
        value[1] = ((value[1] >> 32) + (u32(value[1]) != wave)) << 32 | wave;
    }
}

struct Mix {
    template <int WORDS> DEVICE u64 operator()(u64 (&value)[WORDS], u32 id) const {
        trace(value);
        u64 before = value[0];
        value[0] = ((before >> 7) ^ (id + 1)) * 0x9e3779b97f4a7c15ull;
        return before;
    }
};

// Declares a kernel in which each thread whose key names a cell calls `run` on that cell.
#define KEYED(name, ...)                                                                           \
    KERNEL name(__VA_ARGS__ *cells, u64 cell_count, u64 *replies, u64, u32 *keys, u64, u32 crowd) { \
        u32 id = thread_index(), key = keys[id];                                                   \
        if (key < cell_count) replies[id] = cells[key].run(key, id, crowd);                        \
    }

#define ARGUMENTS(...)                                                                             \
    __VA_ARGS__ *cells, u64 cell_count, u64 *replies, u64, u64 *waits, u64 wait_count, u32 every,  \
        u32 rounds, u32 crowd

// Calls a lambda from an operation's id to its reply, in a kernel that takes `ARGUMENTS`.
#define EACH(...) each(replies, waits, wait_count, every, rounds, __VA_ARGS__)

template <class Operation>
DEVICE void each(u64 *replies, u64 *waits, u64 wait_count, u32 every, u32 rounds, Operation operation) {
    u32 thread = thread_index();
    if (thread & (every - 1)) return;
    for (u32 round = 0; round < rounds; round++) {
        u32 id = round * thread_count() + thread;
        u64 start = id < wait_count ? clock_ns() : 0;
        u64 reply = operation(id);
        if (id < wait_count) waits[id] = clock_ns() - start;
        replies[id] = reply;
    }
}
