// What the peers need from CUDA or HIP. The HIP half uses only clang's builtins, so that any clang
// with an AMDGPU back end can build it.

#pragma once

using u32 = unsigned;
using u64 = unsigned long long;

#ifdef __HIP__

#define DEVICE __attribute__((device, always_inline)) inline
#define KERNEL extern "C" __attribute__((global)) void
#define AGENT __HIP_MEMORY_SCOPE_AGENT

template <class T> DEVICE T load(T &at) { return __hip_atomic_load(&at, __ATOMIC_RELAXED, AGENT); }
template <class T> DEVICE T add(T &at, T x) { return __hip_atomic_fetch_add(&at, x, __ATOMIC_RELAXED, AGENT); }
DEVICE u32 compare_swap(u32 &at, u32 old, u32 x) {
    __hip_atomic_compare_exchange_strong(&at, &old, x, __ATOMIC_RELAXED, __ATOMIC_RELAXED, AGENT);
    return old;
}
template <class T> DEVICE void store(T &at, T x) { __hip_atomic_store(&at, x, __ATOMIC_RELAXED, AGENT); }
DEVICE void acquire() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent"); }
DEVICE void release() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
#ifdef __GFX9__
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory"); // LLVM 22 may drop the wait for the write-back.
#endif
}

DEVICE void sleep_ns(u32 nanos) {
    for (; nanos >= 4064; nanos -= 4064) __builtin_amdgcn_s_sleep(127);
    for (; nanos >= 256; nanos -= 256) __builtin_amdgcn_s_sleep(8);
    __builtin_amdgcn_s_sleep(1);
}

// Right for the usual 100 MHz. Only ratios of it are reported.
DEVICE u64 clock_ns() { return __builtin_readsteadycounter() * 10; }

DEVICE u32 thread_count() { return __builtin_amdgcn_grid_size_x(); }
DEVICE u32 group_index() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE u32 index_in_group() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 thread_index() { return group_index() * __builtin_amdgcn_workgroup_size_x() + index_in_group(); }

#ifdef __GFX9__
using Lanes = u64;
DEVICE Lanes active() { return __builtin_amdgcn_ballot_w64(true); }
#else
using Lanes = u32;
DEVICE Lanes active() { return __builtin_amdgcn_ballot_w32(true); }
#endif

DEVICE u32 lane() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
DEVICE u32 lowest(Lanes lanes) { return __builtin_ctzll(lanes); }
DEVICE u32 count(Lanes lanes) { return __builtin_popcountll(lanes); }

// Each of these is called by all the lanes of its first argument together.
DEVICE Lanes ballot(Lanes, bool vote) {
    __builtin_amdgcn_wave_barrier();
    return __builtin_amdgcn_ballot_w64(vote);
}
DEVICE void sync(Lanes) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
DEVICE u32 broadcast(Lanes, u32 x, u32 from) { return __builtin_amdgcn_readlane(x, from); }
DEVICE u32 shuffle(Lanes, u32 x, u32 from) { return __builtin_amdgcn_ds_bpermute(from * 4, x); }
DEVICE u32 maximum(Lanes lanes, u32 x) {
    u32 most = 0;
    while (Lanes above = ballot(lanes, x > most)) most = broadcast(lanes, x, lowest(above));
    return most;
}
DEVICE Lanes match(Lanes lanes, u32 key) {
    Lanes mine = 0;
    for (Lanes rest = lanes; rest;) {
        bool same = key == broadcast(lanes, key, lowest(rest));
        Lanes group = ballot(lanes, same);
        if (same) mine = group;
        rest &= ~group;
    }
    return mine;
}

// Two lanes of an AMD wave that call a per-thread lock together hang, so they go one at a time.
template <class Body> DEVICE void per_thread(Body body) {
    for (Lanes rest = active(); rest; rest &= rest - 1) {
        if (lane() == lowest(rest)) body();
        __builtin_amdgcn_wave_barrier();
    }
}

#else

#include <cuda/atomic>

#define DEVICE __device__ __forceinline__
#define KERNEL extern "C" __global__ void

template <class T> using Ref = cuda::atomic_ref<T, cuda::thread_scope_device>;

template <class T> DEVICE T load(T &at) { return Ref<T>(at).load(cuda::memory_order_relaxed); }
template <class T> DEVICE T add(T &at, T x) { return atomicAdd(&at, x); }
DEVICE u32 compare_swap(u32 &at, u32 old, u32 x) { return atomicCAS(&at, old, x); }
template <class T> DEVICE void store(T &at, T x) { Ref<T>(at).store(x, cuda::memory_order_relaxed); }

// The same one-way fences as ours. `cuda::atomic_thread_fence` would order both ways.
#if __CUDA_ARCH__ >= 900
DEVICE void acquire() { asm volatile("fence.acquire.gpu;" ::: "memory"); }
DEVICE void release() { asm volatile("fence.release.gpu;" ::: "memory"); }
#else
DEVICE void acquire() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
DEVICE void release() { acquire(); }
#endif

DEVICE void sleep_ns(u32 nanos) {
    if (nanos) __nanosleep(nanos);
}

DEVICE u64 clock_ns() {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

DEVICE u32 thread_count() { return gridDim.x * blockDim.x; }
DEVICE u32 group_index() { return blockIdx.x; }
DEVICE u32 index_in_group() { return threadIdx.x; }
DEVICE u32 thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

using Lanes = u32;
DEVICE Lanes active() { return __activemask(); }

DEVICE u32 lane() { return threadIdx.x % 32; }
DEVICE u32 lowest(Lanes lanes) { return __ffs(lanes) - 1; }
DEVICE u32 count(Lanes lanes) { return __popc(lanes); }

DEVICE Lanes ballot(Lanes lanes, bool vote) { return __ballot_sync(lanes, vote); }
DEVICE void sync(Lanes lanes) { __syncwarp(lanes); }
DEVICE u32 broadcast(Lanes lanes, u32 x, u32 from) { return __shfl_sync(lanes, x, from); }
DEVICE u32 shuffle(Lanes lanes, u32 x, u32 from) { return __shfl_sync(lanes, x, from); }
DEVICE u32 maximum(Lanes lanes, u32 x) { return __reduce_max_sync(lanes, x); }
DEVICE Lanes match(Lanes lanes, u32 key) { return __match_any_sync(lanes, key); }

template <class Body> DEVICE void per_thread(Body body) { body(); }

#endif

DEVICE bool swap_if_zero(u32 &at) { return compare_swap(at, 0, 1) == 0; }

constexpr u32 WAVE = 8 * sizeof(Lanes);
