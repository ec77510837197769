// Mistakes. Given the argument `mended`, a case does the right thing instead.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_ext.h>
#include <unistd.h>

#include <cassert>
#include <csignal>

#include "cases.h"

#define MENDED (argument == "mended")

template <class T> __global__ void reverse(T *out, bool has_barrier) {
    __shared__ T tile[256];
    tile[threadIdx.x] = out[threadIdx.x] + 1; // fills the tile
    if (has_barrier) __syncthreads();
    out[threadIdx.x] = tile[255 - threadIdx.x]; // reads the tile
}

__global__ void increment(int *values) { values[threadIdx.x]++; } // increments

__global__ void take_turns(int *lock) {
    while (atomicCAS(lock, 0, 1)) {} // spins
    __threadfence();
    lock[1]++;
    __threadfence();
    atomicExch(lock, 0);
}

__global__ void speak(int limit) {
    printf("thread %d of %s\n", int(threadIdx.x), "one");
    assert(int(threadIdx.x) < limit); // asserts
}

__global__ void rotate(int *values) {
    values[blockIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync(); // syncs
    values[gridDim.x + blockIdx.x] = values[(blockIdx.x + 1) % gridDim.x];
}

__global__ void raise_flag(int *flag, bool is_atomic) {
    if (is_atomic) __hip_atomic_store(flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    else flag[1] = 1; // raises the flag
}

__global__ void keep_largest(int *largest) { atomicMax(largest, int(threadIdx.x)); } // keeps the largest

__global__ void meet(int *arrived) {
    if (threadIdx.x == 0) atomicAdd(arrived, 1);
    while (threadIdx.x == 0 && atomicAdd(arrived, 0) < gridDim.x) {} // meets the others
    __syncthreads();
}

__device__ void exchange(int *word, int value);
__global__ void publish(int *latest) { exchange(latest, threadIdx.x); }

__global__ void allocate(void **out) { *out = malloc(16); }

__global__ void multiply(Lanes<float, 4> *sums) {
#ifdef __gfx942__
    sums[threadIdx.x] = __builtin_amdgcn_mfma_f32_16x16x4f32(1, 2, sums[threadIdx.x], 0, 0, 0);
#endif
}

__global__ void draw_tickets(int *tickets) { tickets[1 + blockIdx.x] = atomicAdd(tickets, 1); }

__global__ void count(unsigned long *total) {
    while (atomicAdd(total, 1) != ~0ul) {}
}

CASE(missing_barrier) {
    for (int round = 0; round < 3; round++) {
        reverse<<<1, 256>>>(zeroed<int>(256), MENDED);
        reverse<<<1, 256>>>(zeroed<float>(256), MENDED);
    }
    OK(hipDeviceSynchronize());
    puts("the end");
}

CASE(overrun_that_nobody_waits_for) { increment<<<1, MENDED ? 10 : 11>>>(zeroed(10)); }

CASE(lock_within_a_wave) {
    take_turns<<<4, MENDED ? 1 : 64>>>(zeroed(2));
    OK(hipDeviceSynchronize());
}

CASE(polls_a_hung_kernel) {
    take_turns<<<1, 2>>>(zeroed(2));
    while (hipStreamQuery(0) == hipErrorNotReady) usleep(1000);
}

CASE(counts_for_ever) { count<<<1, 1>>>(zeroed<unsigned long>(1)); }

CASE(missing_event) {
    int *values = zeroed(1);
    hipStream_t first = new_stream(), second = new_stream();
    hipEvent_t event;
    OK(hipEventCreate(&event));
    increment<<<1, 1, 0, first>>>(values);
    OK(hipEventRecord(event, first));
    if (MENDED) OK(hipStreamWaitEvent(second, event, 0));
    increment<<<1, 1, 0, second>>>(values);
    OK(hipDeviceSynchronize());
}

CASE(stream_that_ignores_the_null_stream) {
    int *values = zeroed(1);
    hipStream_t stream = new_stream(MENDED ? hipStreamDefault : hipStreamNonBlocking);
    increment<<<1, 1>>>(values);
    increment<<<1, 1, 0, stream>>>(values);
    increment<<<1, 1>>>(values);
    EXPECT(fetch(values)[0] == 3);
}

/// It is mended unless the program is built with `-fgpu-default-stream=per-thread`.
CASE(default_stream) {
    int *values = zeroed(1);
    increment<<<1, 1>>>(values);
    increment<<<1, 1, 0, new_stream()>>>(values);
    OK(hipDeviceSynchronize());
}

CASE(freed_too_soon) {
    hipStream_t stream = new_stream();
    int *values;
    OK(hipMallocAsync((void **)&values, sizeof(int), stream));
    if (!MENDED) OK(hipFreeAsync(values, stream));
    increment<<<1, 1, 0, stream>>>(values);
    if (MENDED) OK(hipFreeAsync(values, stream));
    OK(hipStreamSynchronize(stream));
}

CASE(freed_by_another_stream) {
    int *values = zeroed(1), *tickets = zeroed(1001);
    hipStream_t stream = new_stream(), other = new_stream();
    increment<<<1, 1, 0, stream>>>(values);
    // Waiting for other work lets that launch end, but orders nothing behind it.
    draw_tickets<<<1000, 1, 0, other>>>(tickets);
    OK(hipStreamSynchronize(other));
    OK(hipFreeAsync(values, MENDED ? stream : other));
}

CASE(bad_copy) {
    int *values = zeroed(1), own[2];
    if (argument == "freed") OK(hipFree(values));
    if (argument == "by hand") printf("%d", *values);
    (void)hipMemcpy(own, values, sizeof own, hipMemcpyDefault);
}

CASE(pointer_of_the_host) {
    static int own[1];
    increment<<<1, 1>>>(MENDED ? zeroed(1) : own);
}

CASE(plain_flag) { raise_flag<<<2, 1>>>(zeroed(2), MENDED); }

CASE(atomic_store) { publish<<<2, 64>>>(zeroed(1)); }

CASE(atomic_on_host_memory) {
    int *largest;
    if (argument == "non-coherent") OK(hipHostMalloc(&largest, sizeof(int), hipHostMallocNonCoherent));
    else if (argument == "registered") OK(hipHostRegister(largest = new int, sizeof(int), hipExtHostRegisterCoarseGrained));
    else OK(hipMallocManaged(&largest, sizeof(int)));
    *largest = 0;
    if (argument == "advised") OK(hipMemAdvise(largest, sizeof(int), hipMemAdviseSetCoarseGrain, 0));
    if (argument == "prefetched" || argument == "back") OK(hipMemPrefetchAsync(largest, sizeof(int), 0, 0));
    if (argument == "advised" || argument == "back") OK(hipMemPrefetchAsync(largest, sizeof(int), hipCpuDeviceId, 0));
    keep_largest<<<1, 8>>>(largest);
    OK(hipDeviceSynchronize());
    EXPECT(*largest == 7);
}

CASE(grid_for_a_larger_gpu) { meet<<<40, 1024>>>(zeroed(1)); }

CASE(cooperative_launch_for_a_larger_gpu) {
    int *arrived = zeroed(1);
    void *arguments[] = {&arrived};
    (void)hipLaunchCooperativeKernel(meet, argument == "than any" ? 1 << 20 : 40, 1024, arguments, 0, 0);
}

CASE(empty_grid) { increment<<<0, 1>>>(zeroed(1)); }

CASE(failed_assertion) {
    puts("before");
    speak<<<1, 1>>>(MENDED);
    OK(hipDeviceSynchronize());
    puts("after");
}

CASE(grid_sync_in_a_plain_launch) {
    int each, multiprocessors;
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, rotate, 1024, 0));
    OK(hipDeviceGetAttribute(&multiprocessors, hipDeviceAttributeMultiprocessorCount, 0));
    int most = each * multiprocessors, *values = zeroed(2 * most);
    void *arguments[] = {&values};
    EXPECT(hipLaunchCooperativeKernel(rotate, most + 1, 1024, arguments, 0, 0) == hipErrorCooperativeLaunchTooLarge);
    if (MENDED) OK(hipLaunchCooperativeKernel(rotate, 8, 1, arguments, 0, 0));
    else rotate<<<8, 1>>>(values);
    EXPECT(fetch(values, 16)[8] == 1);
}

CASE(matrix_instruction) { multiply<<<1, 64>>>(zeroed<Lanes<float, 4>>(64)); }

CASE(device_malloc) {
    allocate<<<1, 1>>>(zeroed<void *>(1));
    OK(hipDeviceSynchronize());
}

CASE(any_order) { hipExtLaunchKernelGGL(increment, 1, 1, 0, 0, nullptr, nullptr, hipExtAnyOrderLaunch, zeroed(1)); }

CASE(graph) {
    hipGraph_t graph;
    (void)hipGraphCreate(&graph, 0);
}

CASE(prints_its_schedule) {
    int *tickets = zeroed(17);
    draw_tickets<<<16, 1>>>(tickets);
    for (int ticket : fetch(tickets, 17)) printf("%d ", ticket);
    puts("");
}

CASE(ends) {
    increment<<<1, 1>>>(zeroed(1));
    if (argument == "abruptly") _exit(0);
    OK(hipDeviceSynchronize());
    if (argument == "by a signal") abort();
    exit(1);
}

// What LLVM 15 makes of an `atomicExch` whose result is not used.
#line 1 "hip/amd_detail/amd_hip_atomic.h"
__device__ void exchange(int *word, int value) { __hip_atomic_store(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); }

// It outlasts a script that reads only its first line.
CASE(lingers) {
    OK(hipDeviceSynchronize());
    signal(SIGPIPE, SIG_IGN);
    for (int second = 0; second < 10; second++) puts("running"), fflush(stdout), sleep(1);
}
