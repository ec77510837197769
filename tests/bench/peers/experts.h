// What an expert writes by hand: the lanes of a wave that want the same lock form a group, and its
// leader takes one ticket for all of them.

#pragma once
#include "ticket.h"
#include "work.h"

// The lanes that want the same lock as the calling one.
struct Group {
    Lanes lanes;

    DEVICE u32 leader() const { return lowest(lanes); }
    DEVICE bool leads() const { return lane() == leader(); }
    DEVICE u32 rank() const { return count(lanes & ((Lanes(1) << lane()) - 1)); }

    // The sleep for each ticket ahead, taking other groups to be of this size. It stays under half
    // of a turn, since `__nanosleep` may sleep twice as long as it is told.
    DEVICE u32 turn_ns() const { return TURN_NS + 8 * (count(lanes) - 1); }
};

// The two ways to run a group's sections. All lanes of `together` call `serve`, and those whose
// group `holds` its lock get their `reply`. Several groups run side by side.

// Each lane runs its own section on the value in memory, so the section can be any code.
struct InTurn {
    template <int WORDS>
    static DEVICE void serve(Lanes together, Group group, bool holds, u64 (&value)[WORDS], u32 id, u64 &reply) {
        u32 rank = holds ? group.rank() : ~0u;
        u32 turns = group.lanes == together ? count(together) : maximum(together, holds ? count(group.lanes) : 0);
        for (u32 turn = 0; turn < turns; turn++) {
            if (turn == rank) reply = Mix()(value, id);
            sync(together);
        }
    }
};

// The value stays in a register, and the requests come by shuffles. The other lanes compute along
// with the leader, which costs nothing and saves shuffling each reply back.
struct InRegister {
    template <int WORDS>
    static DEVICE void serve(Lanes together, Group group, bool holds, u64 (&value)[WORDS], u32 id, u64 &reply) {
        u64 copy[WORDS] = {};
        if (holds)
            for (int i = 0; i < WORDS; i++) copy[i] = value[i];
        auto apply = [&](u32 from, u32 request) {
            u64 answer = Mix()(copy, request);
            if (from == lane()) reply = answer;
        };
        if (group.lanes == Lanes(-1)) {
            // Unrolled, the shuffles run ahead of the chain of sections.
#pragma unroll
            for (u32 from = 0; from < WAVE; from++) apply(from, broadcast(together, id, from));
        } else {
            for (Lanes rest = holds ? group.lanes : 0; ballot(together, rest); rest &= rest - 1) {
                u32 from = rest ? lowest(rest) : lane(), request = shuffle(together, id, from);
                if (rest) apply(from, request);
            }
        }
        sync(together);
        if (holds && group.leads())
            for (int i = 0; i < WORDS; i++) value[i] = copy[i];
    }
};

// The wave stays together, and serves whichever of its groups have their turn. No lane waits while
// another holds a lock, so this also works in lock step.
template <class Serve, int WORDS> struct Expert {
    Ticket lock;
    u64 value[WORDS];

    DEVICE u64 run(u32 key, u32 id, u32) {
        Lanes wave = active();
        Group group{match(wave, key)};
        bool waits = group.leads();
        u64 reply = 0, seen = waits ? lock.join() : 0;
        for (u32 ticket = seen >> 32;;) {
            u32 ahead = ticket - u32(seen);
            if (Lanes ready = ballot(wave, waits && ahead == 0)) {
                bool holds = ready >> group.leader() & 1;
                acquire();
                sync(wave);
                Serve::serve(wave, group, holds, value, id, reply);
                if (holds && waits) lock.unlock(ticket);
                waits &= !holds;
                if (!ballot(wave, waits)) return reply;
            } else {
                u32 nanos = waits ? turns_ns(ahead - 1, group.turn_ns()) : MAX_SLEEP_NS;
                sleep_ns(MAX_SLEEP_NS - maximum(wave, MAX_SLEEP_NS - nanos));
            }
            if (waits) seen = load(lock.state);
        }
    }
};

#ifndef __HIP__
// Each group goes its own way, which takes independent thread scheduling.
template <class Serve, int WORDS> struct DivergentExpert {
    Ticket lock;
    u64 value[WORDS];

    DEVICE u64 run(u32 key, u32 id, u32) {
        Group group{match(active(), key)};
        u64 reply = 0;
        if (group.leads()) lock.lock(group.turn_ns());
        sync(group.lanes);
        Serve::serve(group.lanes, group, true, value, id, reply);
        if (group.leads()) lock.unlock(0);
        return reply;
    }
};
#endif
