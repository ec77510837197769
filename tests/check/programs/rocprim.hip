// AMD's own algorithms, whose scans pass results from workgroup to workgroup while they run.
#include <algorithm>
#include <numeric>
#include <rocprim/rocprim.hpp>

#include "cases.h"

constexpr size_t COUNT = 20000;

static std::vector<int> values(COUNT);

static int *random_input() {
    unsigned state = 1;
    for (int &value : values) value = (state = state * 1664525 + 1013904223) >> 20;
    int *input = zeroed(COUNT);
    OK(hipMemcpy(input, values.data(), COUNT * sizeof(int), hipMemcpyHostToDevice));
    return input;
}

/// Asks an algorithm how much room it needs, and then runs it.
template <class Algorithm> void run(Algorithm algorithm) {
    size_t bytes;
    OK(algorithm(nullptr, bytes));
    char *room;
    OK(hipMalloc(&room, bytes));
    OK(algorithm(room, bytes));
}

CASE(scan) {
    int *in = random_input(), *out = zeroed(COUNT);
    run([&](void *room, size_t &bytes) { return rocprim::inclusive_scan(room, bytes, in, out, COUNT); });
    std::partial_sum(values.begin(), values.end(), values.begin());
    EXPECT(fetch(out, COUNT) == values);
}

CASE(sort) {
    int *in = random_input(), *out = zeroed(COUNT);
    run([&](void *room, size_t &bytes) { return rocprim::merge_sort(room, bytes, in, out, COUNT); });
    std::sort(values.begin(), values.end());
    EXPECT(fetch(out, COUNT) == values);
}

// Two collectives share their storage, and the documentation asks for a barrier between them.
__global__ void __launch_bounds__(256) scan_twice(int *out, bool has_barrier) {
    using Scan = rocprim::block_scan<int, 256>;
    __shared__ Scan::storage_type storage;
    int value = out[threadIdx.x] + 1;
    Scan().inclusive_scan(value, value, storage); // first scan
    if (has_barrier) __syncthreads();
    Scan().inclusive_scan(value, value, storage); // second scan
    out[threadIdx.x] = value;
}

CASE(shared_storage) {
    int *out = zeroed(256);
    scan_twice<<<1, 256>>>(out, argument == "mended");
    EXPECT(fetch(out, 256)[255] == 256 * 257 / 2);
}
