// The usual concurrent ring and locked hash table. They take the arguments of kernels/src/collections.rs.

#pragma once
#include "work.h"

#define EACH_THREAD(name, Block) \
    KERNEL name(Block *block, u64 size, const u32 *inputs, u64, u32 *replies, u64)

// Each thread takes a ticket and waits for its slot's turn. It cannot tell that it is full or empty,
// and then waits too. The compilers of both vendors merge a wave's updates of a ticket into one.
struct Ring {
    alignas(256) u32 tail;
    alignas(256) u32 head;
    struct Slot {
        u32 turn, item;
    };

    template <class Use> DEVICE void in_turn(u32 &end, u32 size, u32 filled, Use use) {
        u32 ticket = add(end, 1u), turn = (ticket >> lowest(size)) * 2 + filled;
        Slot &slot = reinterpret_cast<Slot *>(this + 1)[ticket & (size - 1)];
        for (bool done = false; !done;) {
            if (load(slot.turn) == turn) {
                acquire();
                use(slot.item);
                release();
                store(slot.turn, turn + 1);
                done = true;
            } else {
                sleep_ns(64);
            }
        }
    }

    DEVICE void push(u32 size, u32 item) {
        in_turn(tail, size, 0, [&](u32 &place) { place = item; });
    }

    DEVICE u32 pop(u32 size) {
        u32 item;
        in_turn(head, size, 1, [&](u32 &place) { item = place; });
        return item;
    }
};

EACH_THREAD(peer_ring_put, Ring) { block->push(size, inputs[thread_index()]); }
EACH_THREAD(peer_ring_get, Ring) { replies[thread_index()] = block->pop(size); }
EACH_THREAD(peer_ring_both, Ring) {
    block->push(size, inputs[thread_index()]);
    replies[thread_index()] = block->pop(size);
}

// Linear probing. A key claims its slot without the lock, and key 0 is reserved.
struct LockedSlot {
    u32 key, taken;
    u64 count, words[3];
};

DEVICE LockedSlot &slot_of(LockedSlot *slots, u32 size, u32 key) {
    for (u32 at = hash(key);; at++) {
        LockedSlot &slot = slots[at & (size - 1)];
        u32 found = load(slot.key);
        if (found == 0) found = compare_swap(slot.key, 0, key);
        if (found == 0 || found == key) return slot;
    }
}

// The most that a waiter sleeps, which is the best of the powers of four on Zipf keys.
constexpr u32 LONGEST_NAP_NS = 4096;

EACH_THREAD(peer_records_put, LockedSlot) {
    u32 id = thread_index();
    LockedSlot &slot = slot_of(block, size, inputs[id]);
    per_thread([&] {
        for (u32 nap = 64; !swap_if_zero(slot.taken);) {
            do {
                sleep_ns(nap / 2 + (hash(id + nap) & (nap / 2 - 1)));
                if (nap < LONGEST_NAP_NS) nap *= 2;
            } while (load(slot.taken));
        }
        acquire();
        slot.count++;
        section(slot.words, id);
        release();
        store(slot.taken, 0u);
    });
}

EACH_THREAD(peer_records_get, LockedSlot) {
    LockedSlot &slot = slot_of(block, size, inputs[thread_index()]);
    replies[thread_index()] = slot.words[0] + slot.words[1] + slot.words[2] == 0 ? slot.count : 0;
}
