// The ticket lock, which the per-thread peers and the experts share.

#pragma once
#include "platform.h"

// The sleep for each thread ahead, as in our FIFO locks.
constexpr u32 TURN_NS = 256;
constexpr u32 MAX_SLEEP_NS = 1000000;

DEVICE u32 turns_ns(u32 turns, u32 each_ns) {
    u64 nanos = u64(turns) * each_ns;
    return nanos < MAX_SLEEP_NS ? nanos : MAX_SLEEP_NS;
}

// The next ticket in the high half, and the one being served in the low. No run wraps them.
struct Ticket {
    u64 state;

    DEVICE u64 join() { return add(state, 1ull << 32); }

    DEVICE u32 lock(u32 turn_ns = TURN_NS) {
        u64 seen = join();
        for (u32 ticket = seen >> 32; u32(seen) != ticket; seen = load(state))
            sleep_ns(turns_ns(ticket - u32(seen) - 1, turn_ns));
        acquire();
        return 0;
    }

    DEVICE void unlock(u32) {
        release();
        add(state, 1ull);
    }
};
