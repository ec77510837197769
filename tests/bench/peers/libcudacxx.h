// NVIDIA's own primitives. A kernel named `NAME_init` constructs the cells of `NAME`, untimed.

#pragma once
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/semaphore>

#include "work.h"

using Binary = cuda::binary_semaphore<cuda::thread_scope_device>;
using Counting = cuda::counting_semaphore<cuda::thread_scope_device, PERMITS>;

template <class Semaphore, int WORDS> struct Guarded {
    Semaphore semaphore;
    u64 value[WORDS];
};

#define INIT(name, permits, ...)                                                                   \
    KERNEL name##_init(__VA_ARGS__ *cells, u64 cell_count) {                                       \
        using Semaphore = decltype(cells->semaphore);                                              \
        for (u64 i = thread_index(); i < cell_count; i += thread_count())                          \
            new (&cells[i].semaphore) Semaphore(permits);                                          \
    }

#define BINARY(name, WORDS)                                                                        \
    INIT(name, 1, Guarded<Binary, WORDS>)                                                          \
    KERNEL name(ARGUMENTS(Guarded<Binary, WORDS>)) {                                               \
        EACH([=](u32 id) {                                                                         \
            auto &cell = cells[pick(id, cell_count)];                                              \
            cell.semaphore.acquire();                                                              \
            u64 reply = section(cell.value, id);                                                   \
            cell.semaphore.release();                                                              \
            return reply;                                                                          \
        });                                                                                        \
    }

BINARY(peer_binary_1, 1)
BINARY(peer_binary_8, 8)

struct KeyedBinary {
    Binary semaphore;
    u64 value[1];

    DEVICE u64 run(u32, u32 id, u32) {
        semaphore.acquire();
        u64 reply = Mix()(value, id);
        semaphore.release();
        return reply;
    }
};

INIT(peer_binary_keyed, 1, KeyedBinary)
KEYED(peer_binary_keyed, KeyedBinary)

INIT(peer_transfer, 1, Guarded<Binary, 1>)
KERNEL peer_transfer(ARGUMENTS(Guarded<Binary, 1>)) {
    EACH([=](u32 id) {
        u32 from = pick(id, cell_count), to = pick_other(id, cell_count);
        auto &first = cells[min(from, to)].semaphore, &second = cells[max(from, to)].semaphore;
        first.acquire();
        second.acquire();
        cells[from].value[0] -= id;
        cells[to].value[0] += id;
        second.release();
        first.release();
        return 1ull;
    });
}

INIT(peer_counting, PERMITS, Guarded<Counting, 1>)
KERNEL peer_counting(ARGUMENTS(Guarded<Counting, 1>)) {
    EACH([=](u32) {
        cells->semaphore.acquire();
        u64 inside = add(cells->value[0], 1ull) + 1;
        add(cells->value[0], ~0ull);
        cells->semaphore.release();
        return inside;
    });
}

// See `phases` in `kernels/src/toolbox.rs`.
template <class Barrier> DEVICE void phases(u64 *replies, u32 rounds, u32 span, u32 stride, Barrier barrier) {
    u32 thread = thread_index(), other = thread / span * span + (thread + stride) % span;
    u64 passed = 1;
    for (u32 round = 0; round < rounds; round++) {
        u64 *row = replies + round * thread_count();
        row[thread] = passed;
        barrier();
        passed &= row[other];
    }
}

KERNEL peer_workgroup_barrier(ARGUMENTS(u64)) {
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    __syncthreads();
    phases(replies, rounds, blockDim.x, 64, [&] { barrier.arrive_and_wait(); });
}

using DeviceBarrier = cuda::barrier<cuda::thread_scope_device>;

KERNEL peer_barrier_init(DeviceBarrier *cells, u64) {
    if (thread_index() == 0) init(cells, thread_count());
}

KERNEL peer_barrier(ARGUMENTS(DeviceBarrier)) {
    phases(replies, rounds, thread_count(), blockDim.x + 64, [=] { cells->arrive_and_wait(); });
}

KERNEL peer_grid_sync(ARGUMENTS(u64)) {
    phases(replies, rounds, thread_count(), blockDim.x + 64, [] { cooperative_groups::this_grid().sync(); });
}
