// The sums of `kernels/src/collectives.rs`, with CUB. It is told at compile time that warps are full
// and that a block has 256 threads. Every thread needs the result, as it gets ours.

#pragma once
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "work.h"

constexpr int BLOCK = 256;

DEVICE float to_float(u32 x) { return __uint_as_float(x & 0x007fc000u | 0x3f800000u); }

// The second argument of `sum` alternates between 0 and 1, and is a constant after unrolling.
template <class Sum> DEVICE void chain(u64 *replies, u32 rounds, Sum sum) {
    u32 x = hash(thread_index() % 1024 + 1);
    for (u32 pair = 0; pair < rounds / 2; pair++) {
        x = x * 0x9e3779b9u + sum(x, 0);
        x = x * 0x9e3779b9u + sum(x, 1);
    }
    if (rounds % 2) x = x * 0x9e3779b9u + sum(x, 0);
    replies[thread_index()] = u64(WAVE) << 32 | x;
}

#define CHAIN(name, ...)                                                                           \
    extern "C" __global__ void __launch_bounds__(BLOCK) name(ARGUMENTS(u64)) {                     \
        chain(replies, rounds, [](u32 x, [[maybe_unused]] int parity) { return __VA_ARGS__; });    \
    }

template <class Collective> DEVICE Collective of_warp() {
    __shared__ typename Collective::TempStorage storage[BLOCK / WAVE];
    return Collective(storage[threadIdx.x / WAVE]);
}

template <class T> DEVICE T block_sum(T x) {
    using Reduce = cub::BlockReduce<T, BLOCK, cub::BLOCK_REDUCE_WARP_REDUCTIONS>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ T total;
    T sum = Reduce(storage).Sum(x);
    if (threadIdx.x == 0) total = sum;
    __syncthreads();
    return total;
}

DEVICE u32 warp_scan(u32 x) {
    of_warp<cub::WarpScan<u32>>().InclusiveSum(x, x);
    return x;
}

// Two buffers in turn save the barrier that reusing one would need.
DEVICE u32 block_scan(u32 x, int parity) {
    using Scan = cub::BlockScan<u32, BLOCK, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage[2];
    Scan(storage[parity]).ExclusiveSum(x, x);
    return x;
}

// CUB promises a warp's sum only to its first lane. For integers it is one `redux.sync`, which
// gives it to all.
CHAIN(peer_cub_wave_reduce, of_warp<cub::WarpReduce<u32>>().Sum(x))
CHAIN(peer_cub_wave_reduce_f32, __shfl_sync(~0u, __float_as_uint(of_warp<cub::WarpReduce<float>>().Sum(to_float(x))), 0))
CHAIN(peer_cub_wave_scan, warp_scan(x))
CHAIN(peer_cub_workgroup_reduce, block_sum(x))
CHAIN(peer_cub_workgroup_reduce_f32, __float_as_uint(block_sum(to_float(x))))
CHAIN(peer_cub_workgroup_scan, block_scan(x, parity))
