// The usual GPU locks, each taken by each thread for itself. They get what we learned from tuning
// ours: one-way fences, none while polling, and sleeps that follow the length of the queue.

#include "collections.h"
#include "experts.h"
#include "ticket.h"
#include "work.h"

struct Queue {
    struct alignas(256) Slot {
        u32 ticket;
    } next, slots[32];

    DEVICE u32 lock() {
        u32 ticket = add(next.ticket, 1u);
        while (u32 behind = ticket - load(slots[ticket % 32].ticket))
            sleep_ns(turns_ns(behind > 32 ? behind - 32 : 0, TURN_NS));
        acquire();
        return ticket;
    }

    DEVICE void unlock(u32 ticket) {
        release();
        store(slots[(ticket + 1) % 32].ticket, ticket + 1);
    }
};

template <class Lock, class Work, int WORDS> struct Cell {
    Lock lock;
    u64 value[WORDS];

    DEVICE u64 run(u32, u32 id, u32) {
        u64 reply;
        per_thread([&] {
            u32 ticket = lock.lock();
            reply = Work()(value, id);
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

template <class Work, int WORDS> struct Cell<Spin, Work, WORDS> {
    alignas(8) u32 taken;
    u64 value[WORDS];

    // The section is inside the loop, or the winner would hold the lock through its siblings' sleep.
    DEVICE u64 run(u32, u32 id, u32 crowd) {
        u64 reply;
        Lanes lanes = active();
        for (bool done = false, first = true;; first = false) {
            bool won = !done && (first || !load(taken)) && swap_if_zero(taken);
            if (won) {
                acquire();
                reply = Work()(value, id);
                release();
                store(taken, 0u);
                done = true;
            }
            if (!ballot(lanes, !done)) return reply;
            if (!ballot(lanes, won)) sleep_scattered(crowd * SPIN_NS, hash(id / 32 + u32(clock_ns())));
        }
    }
};

#define SECTIONS(name, Lock, WORDS)                                                                \
    KERNEL name(ARGUMENTS(Cell<Lock, Section, WORDS>)) {                                           \
        EACH([=](u32 id) { return cells[pick(id, cell_count)].run(0, id, crowd); });               \
    }

SECTIONS(peer_spin_1, Spin, 1)
SECTIONS(peer_spin_8, Spin, 8)
SECTIONS(peer_ticket_1, Ticket, 1)
SECTIONS(peer_ticket_8, Ticket, 8)
SECTIONS(peer_queue_1, Queue, 1)
SECTIONS(peer_queue_8, Queue, 8)

// The kernels that count hand-overs are for the simulator.
#ifdef __HIP__
#define ON_KEYS(name, Cell, ...) KEYED(name##_keyed, Cell<__VA_ARGS__, 1>) KEYED(name##_keyed_traced, Cell<__VA_ARGS__, 2>)
#else
#define ON_KEYS(name, Cell, ...) KEYED(name##_keyed, Cell<__VA_ARGS__, 1>)
ON_KEYS(peer_divergent_turns, DivergentExpert, InTurn)
ON_KEYS(peer_divergent_register, DivergentExpert, InRegister)
#endif

ON_KEYS(peer_turns, Expert, InTurn)
ON_KEYS(peer_register, Expert, InRegister)
ON_KEYS(peer_spin, Cell, Spin, Mix)
ON_KEYS(peer_ticket, Cell, Ticket, Mix)
ON_KEYS(peer_queue, Cell, Queue, Mix)

template <int WORDS> DEVICE u64 transfer(Cell<Ticket, Section, WORDS> *cells, u64 cell_count, u32 id) {
    u32 from = pick(id, cell_count), to = pick_other(id, cell_count);
    Ticket &first = cells[from < to ? from : to].lock, &second = cells[from < to ? to : from].lock;
    per_thread([&] {
        first.lock();
        second.lock();
        cells[from].value[0] -= id;
        cells[to].value[0] += id;
        trace(cells[from].value);
        trace(cells[to].value);
        release(); // One fence serves both locks.
        add(second.state, 1ull);
        add(first.state, 1ull);
    });
    return 1;
}

KERNEL peer_two_tickets(ARGUMENTS(Cell<Ticket, Section, 1>)) {
    EACH([=](u32 id) { return transfer(cells, cell_count, id); });
}

#ifdef __HIP__
KERNEL peer_two_tickets_traced(ARGUMENTS(Cell<Ticket, Section, 2>)) {
    EACH([=](u32 id) { return transfer(cells, cell_count, id); });
}
#endif

// Both vendors' compilers turn this into one add for each wave.
KERNEL peer_atomic_add(ARGUMENTS(u64)) {
    EACH([=](u32) { return add(*cells, 1ull); });
}

#ifndef __HIP__
#include "cub.h"
#include "libcudacxx.h"
#if __has_include(<cuco/static_map_ref.cuh>)
#include "cuco.h"
#endif
#endif
