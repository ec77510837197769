// The usual GPU locks, each taken by each thread for itself. They get what we learned from tuning
// ours: one-way fences, none while polling, and sleeps that follow the length of the queue.

#include "work.h"

// The sleep for each thread ahead, as in our FIFO locks.
constexpr u32 TURN_NS = 256;
constexpr u32 MAX_SLEEP_NS = 1000000;

DEVICE void sleep_turns(u32 turns, u32 each_ns) {
    sleep_ns(turns < MAX_SLEEP_NS / each_ns ? turns * each_ns : MAX_SLEEP_NS);
}

// The next ticket in the high half, and the one being served in the low. No run wraps them.
struct Ticket {
    u64 state;

    DEVICE u32 lock() {
        u64 seen = add(state, 1ull << 32);
        for (u32 ticket = seen >> 32; u32(seen) != ticket; seen = load(state))
            sleep_turns(ticket - u32(seen) - 1, TURN_NS);
        acquire();
        return 0;
    }

    DEVICE void unlock(u32) {
        release();
        add(state, 1ull);
    }
};

struct Queue {
    struct alignas(256) Slot {
        u32 ticket;
    } next, slots[32];

    DEVICE u32 lock() {
        u32 ticket = add(next.ticket, 1u);
        while (u32 behind = ticket - load(slots[ticket % 32].ticket))
            sleep_turns(behind > 32 ? behind - 32 : 0, TURN_NS);
        acquire();
        return ticket;
    }

    DEVICE void unlock(u32 ticket) {
        release();
        store(slots[(ticket + 1) % 32].ticket, ticket + 1);
    }
};

template <class Lock, int WORDS> struct Cell {
    Lock lock;
    u64 value[WORDS];

    DEVICE u64 run(u32 id, u32) {
        u64 reply;
        per_thread([&] {
            u32 ticket = lock.lock();
            reply = section(value, id);
            lock.unlock(ticket);
        });
        return reply;
    }
};

// A compare-and-swap lock has no queue to measure, so it is told how many threads share it, and
// spaces its attempts to match. That beats any back-off that has to find this out.
constexpr u32 SPIN_NS = 16;

// Long sleeps that are equal end together, and then only one sleeper wins. So this sleeps for a
// random part of `nanos`, down to its low bits.
DEVICE void sleep_scattered(u32 nanos, u32 random) {
    for (nanos = nanos < MAX_SLEEP_NS ? nanos : MAX_SLEEP_NS; nanos >= 128; nanos /= 2, random /= 2)
        if (random & 1) sleep_ns(nanos);
}

struct Spin {};

template <int WORDS> struct Cell<Spin, WORDS> {
    alignas(8) u32 taken;
    u64 value[WORDS];

    // The section is inside the loop, or the winner would hold the lock through its siblings' sleep.
    DEVICE u64 run(u32 id, u32 crowd) {
        u64 reply, lanes = active();
        for (bool done = false, first = true;; first = false) {
            bool won = !done && (first || !load(taken)) && swap_if_zero(taken);
            if (won) {
                acquire();
                reply = section(value, id);
                release();
                store(taken, 0u);
                done = true;
            }
            if (!any(lanes, !done)) return reply;
            if (!any(lanes, won)) sleep_scattered(crowd * SPIN_NS, hash(id / 32 + u32(clock_ns())));
        }
    }
};

#define SECTIONS(name, Lock, WORDS)                                                                \
    KERNEL name(ARGUMENTS(Cell<Lock, WORDS>)) {                                                    \
        EACH([=](u32 id) { return cells[pick(id, cell_count)].run(id, crowd); });                  \
    }

SECTIONS(peer_spin_1, Spin, 1)
SECTIONS(peer_spin_8, Spin, 8)
SECTIONS(peer_ticket_1, Ticket, 1)
SECTIONS(peer_ticket_8, Ticket, 8)
SECTIONS(peer_queue_1, Queue, 1)
SECTIONS(peer_queue_8, Queue, 8)

// Both vendors' compilers turn this into one add for each wave.
KERNEL peer_atomic_add(ARGUMENTS(u64)) {
    EACH([=](u32) { return add(*cells, 1ull); });
}

#ifndef __HIP__
#include "libcudacxx.h"
#endif
