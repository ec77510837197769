// What `api.hip` loads as a module.
#include <hip/hip_runtime.h>

__device__ int counter = 5;
__managed__ int calls = 100;

extern "C" __global__ void add(int *values, int amount) {
    values[threadIdx.x] += amount;
    calls++;
}
