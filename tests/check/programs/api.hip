// Correct uses of the runtime, each of which checks its own results.
#include <dlfcn.h>
#include <hip/hip_ext.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "cases.h"

__device__ int counter = 5;
__constant__ int table[4];
__managed__ int managed = 7;

__global__ void add(int *values, int amount) { values[threadIdx.x] += amount; }

__global__ void use_variables() { managed += counter += table[2]; }

struct Mixed {
    char small;
    double large;
};

__global__ void __launch_bounds__(64) describe(char first, Mixed mixed, int *out) {
    extern __shared__ int staged[];
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    staged[thread] = first + mixed.small + mixed.large;
    __syncthreads();
    atomicAdd(out, staged[23 - thread]);
}

__global__ void wait_for(int *flag, int *done) {
    while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
    __hip_atomic_store(done, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

CASE(launches) {
    int *out = zeroed(1);
    describe<<<dim3(2, 3, 2), dim3(4, 3, 2), 24 * sizeof(int)>>>(1, {2, 4.0}, out);
    EXPECT(fetch(out)[0] == 12 * 24 * 7);
    // The argument of one launch makes another.
    add<<<1, 1>>>(out, (add<<<1, 1>>>(out, 4), 80));
    hipEvent_t start, stop;
    OK(hipEventCreate(&start));
    OK(hipEventCreate(&stop));
    hipExtLaunchKernelGGL(add, 1, 1, 0, 0, start, stop, 0, out, 900);
    OK(hipEventSynchronize(stop));
    float milliseconds = 0;
    OK(hipEventElapsedTime(&milliseconds, start, stop));
    EXPECT(milliseconds > 0 && fetch(out)[0] == 3000);
    OK(hipEventElapsedTime(&milliseconds, stop, start));
    EXPECT(milliseconds < 0);
    OK(hipEventElapsedTime(&milliseconds, stop, stop));
    EXPECT(milliseconds == 0 && hipEventElapsedTime(nullptr, nullptr, stop) == hipErrorInvalidValue);
}

CASE(variables) {
    int three = 3, now;
    OK(hipMemcpyToSymbol(table, &three, sizeof three, 2 * sizeof three));
    EXPECT(hipMemcpyToSymbol(table, &three, sizeof three, sizeof table) == hipErrorInvalidValue);
    EXPECT(hipMemcpyToSymbol(three, &three, sizeof three) == hipErrorInvalidSymbol);
    managed *= 2;
    use_variables<<<1, 1>>>();
    OK(hipMemcpyFromSymbol(&now, counter, sizeof now));
    EXPECT(now == 8 && managed == 22);
    void *address;
    size_t size;
    OK(hipGetSymbolAddress(&address, table));
    OK(hipGetSymbolSize(&size, table));
    EXPECT(size == sizeof table && fetch((int *)address, 4)[2] == 3);
}

CASE(modules) {
    std::vector<char> image(1 << 20);
    EXPECT(fread(image.data(), 1, image.size(), fopen(argument.c_str(), "rb")) > 0);
    hipModule_t modules[2];
    OK(hipModuleLoad(&modules[0], argument.c_str()));
    OK(hipModuleLoadData(&modules[1], image.data()));
    EXPECT(hipModuleLoad(&modules[0], "no such file") == hipErrorFileNotFound);
    for (hipModule_t module : modules) {
        hipFunction_t function;
        EXPECT(hipModuleGetFunction(&function, module, "missing") == hipErrorNotFound);
        OK(hipModuleGetFunction(&function, module, "add"));
        struct {
            int *values, amount;
        } all = {nullptr, 10};
        size_t size;
        OK(hipModuleGetGlobal((void **)&all.values, &size, module, "counter"));
        size = sizeof all;
        void *each[] = {&all.values, &all.amount};
        void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &all, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
        OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, each, nullptr));
        OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
        int *calls;
        OK(hipModuleGetGlobal((void **)&calls, &size, module, "calls"));
        EXPECT(size == sizeof *calls && *calls == 102);
        *calls = 200;
        OK(hipExtModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, 0, each, nullptr));
        EXPECT(fetch(all.values)[0] == 35 && *calls == 201);
        OK(hipModuleUnload(module));
        EXPECT(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, each, nullptr) != hipSuccess);
    }
}

CASE(memory) {
    int *device, *pinned, *shared, own[4] = {1, 2, 3, 4};
    OK(hipMalloc(&device, sizeof own));
    EXPECT(fetch(device)[0] != 0);
    EXPECT(hipHostMalloc(&(pinned = own), 1ul << 50) == hipErrorOutOfMemory && !pinned);
    OK(hipHostMalloc(&pinned, sizeof own));
    OK(hipMallocManaged(&shared, sizeof own));
    OK(hipHostRegister(own, sizeof own, 0));
    for (int *memory : {device, pinned, shared}) OK(hipMemcpy(memory, own, sizeof own, hipMemcpyDefault));
    OK(hipMemPrefetchAsync(shared, sizeof own, 0, 0));
    for (int *memory : {device, pinned, shared, own}) add<<<1, 4>>>(memory, 10);
    OK(hipDeviceSynchronize());
    EXPECT(fetch(device, 4)[3] == 14 && pinned[2] == 13 && shared[1] == 12 && own[0] == 11);

    hipPointerAttribute_t about;
    OK(hipPointerGetAttributes(&about, device + 1));
    EXPECT(about.memoryType == hipMemoryTypeDevice && about.devicePointer == device + 1);
    OK(hipPointerGetAttributes(&about, pinned));
    EXPECT(about.memoryType == hipMemoryTypeHost && !about.isManaged);
    OK(hipMemsetD32(device + 1, 77, 2));
    EXPECT((fetch(device, 4) == std::vector{11, 77, 77, 14}));

    size_t before, after, total;
    OK(hipMemGetInfo(&before, &total));
    EXPECT(hipMemset(device + 1, 0, sizeof own) == hipErrorInvalidValue);
    EXPECT(hipFree(device + 1) == hipErrorInvalidValue);
    OK(hipFree(device));
    EXPECT(hipFree(device) == hipErrorInvalidValue);
    OK(hipMemGetInfo(&after, &total));
    EXPECT(after == before + sizeof own && hipMalloc(&device, 2 * total) == hipErrorOutOfMemory);
    OK(hipFree(nullptr));
    OK(hipFree(shared));
    OK(hipHostFree(pinned));
    OK(hipHostUnregister(own));
}

CASE(pitched_memory) {
    char *rows, text[] = "abcdefghijkl", back[13] = {};
    size_t pitch;
    OK(hipMallocPitch((void **)&rows, &pitch, 4, 3));
    OK(hipMemcpy2D(rows, pitch, text, 4, 4, 3, hipMemcpyHostToDevice));
    OK(hipMemset2D(rows + pitch + 1, pitch, '-', 2, 2));
    OK(hipMemcpy2D(back, 4, rows, pitch, 4, 3, hipMemcpyDeviceToHost));
    EXPECT(pitch > 4 && !strcmp(back, "abcde--hi--l"));
    EXPECT(hipMemcpy2D(rows, pitch, text, 4, 2, 4, hipMemcpyHostToDevice) == hipErrorInvalidValue);
    EXPECT(hipMemcpy2D(rows, pitch, text, 3, 4, 3, hipMemcpyHostToDevice) == hipErrorInvalidPitchValue);
    EXPECT(hipMemset2D(rows, 3, 0, 4, 3) == hipErrorInvalidValue);

    hipPitchedPtr box;
    OK(hipMalloc3D(&box, {3, 2, 2}));
    OK(hipMemset3D(box, '.', {3, 2, 2}));
    hipPitchedPtr source = {text, 3, 3, 2}, target = {back, 3, 3, 2};
    hipMemcpy3DParms in = {nullptr, {1, 0, 0}, source, nullptr, {0, 1, 0}, box, {2, 1, 2}, hipMemcpyDefault};
    hipMemcpy3DParms out = {nullptr, {}, box, nullptr, {}, target, {3, 2, 2}, hipMemcpyDefault};
    OK(hipMemcpy3D(&in));
    OK(hipMemcpy3D(&out));
    EXPECT(!strcmp(back, "...bc....hi."));
}

CASE(copies_by_parameters) {
    char text[] = "abcdefghi", *rows = zeroed<char>(4);
    hip_Memcpy2D in = {1, 1, hipMemoryTypeHost, text, nullptr, nullptr, 3, 0, 0, hipMemoryTypeDevice, nullptr, rows, nullptr, 2, 2, 2};
    OK(hipMemcpyParam2D(&in));
    EXPECT(!memcmp(fetch(rows, 4).data(), "efhi", 4));
}

CASE(pools) {
    hipMemPool_t own, usual;
    hipMemPoolProps asked = {hipMemAllocationTypePinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice, 0}};
    OK(hipMemPoolCreate(&own, &asked));
    OK(hipDeviceGetDefaultMemPool(&usual, 0));
    uint64_t threshold = 1ul << 40;
    OK(hipMemPoolSetAttribute(own, hipMemPoolAttrReleaseThreshold, &threshold));
    OK(hipMemPoolGetAttribute(usual, hipMemPoolAttrReleaseThreshold, &threshold));
    EXPECT(threshold == 0);
    OK(hipMemPoolGetAttribute(own, hipMemPoolAttrReleaseThreshold, &threshold));
    int switches[] = {0, 7}, *value;
    OK(hipMemPoolGetAttribute(own, hipMemPoolReuseAllowOpportunistic, switches));
    EXPECT(threshold == 1ul << 40 && switches[0] == 1 && switches[1] == 7);
    OK(hipMallocFromPoolAsync((void **)&value, sizeof *value, own, 0));
    add<<<1, 1>>>(value, 1);
    OK(hipFreeAsync(value, 0));
    EXPECT(hipFreeAsync(value, 0) == hipErrorInvalidValue);
    OK(hipMemPoolDestroy(own));
    EXPECT(hipMemPoolDestroy(usual) == hipErrorInvalidValue);
}

CASE(allocates_for_long_without_a_wait) {
    // More often than the simulator has room for allocations.
    for (int round = 0; round < 17000; round++) {
        void *memory;
        OK(hipMallocAsync(&memory, 4, 0));
        OK(hipFreeAsync(memory, 0));
    }
}

CASE(streams_overlap) {
    int *words = zeroed(2);
    hipStream_t waits = new_stream(), helps = new_stream();
    wait_for<<<1, 1, 0, waits>>>(words, words + 1);
    EXPECT(hipStreamQuery(waits) == hipErrorNotReady);
    OK(hipMemsetD32Async(words, 1, 1, helps));
    OK(hipStreamSynchronize(waits));
    EXPECT(fetch(words, 2)[1] == 1);
    OK(hipStreamDestroy(waits));
    EXPECT(hipStreamSynchronize(waits) != hipSuccess);
}

CASE(the_host_spins_on_pinned_memory) {
    std::atomic<int> *words;
    OK(hipHostMalloc(&words, 2 * sizeof *words));
    words[0] = words[1] = 0;
    wait_for<<<1, 1>>>((int *)words, (int *)words + 1);
    words[0] = 1;
    while (!words[1]) std::this_thread::yield();
}

CASE(another_thread_ends_a_wait) {
    int *words = zeroed(2);
    hipStream_t waits = new_stream(hipStreamNonBlocking);
    wait_for<<<1, 1, 0, waits>>>(words, words + 1);
    std::thread helper([&] {
        std::this_thread::sleep_for(std::chrono::seconds(2));
        OK(hipMemsetD32(words, 1, 1));
        OK(hipStreamSynchronize(0));
    });
    OK(hipStreamSynchronize(waits));
    helper.join();
}

CASE(callbacks) {
    static int *value;
    static std::atomic<bool> may_end, has_ended;
    OK(hipHostMalloc(&value, sizeof *value));
    hipStream_t stream = new_stream();
    *value = 1;
    add<<<1, 1, 0, stream>>>(value, 2);
    OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void *) {
        while (!may_end) std::this_thread::yield();
        *value *= 10;
    }, nullptr, 0));
    add<<<1, 1, 0, stream>>>(value, 4);
    OK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void *) { has_ended = true; }, nullptr, 0));
    EXPECT(hipStreamQuery(stream) == hipErrorNotReady);
    may_end = true;
    while (!has_ended) std::this_thread::yield();
    EXPECT(*value == 34);
}

CASE(two_gpus) {
    int count, *values[2];
    hipEvent_t events[2];
    OK(hipGetDeviceCount(&count));
    EXPECT(count == 2 && hipSetDevice(2) == hipErrorInvalidDevice);
    for (int gpu : {0, 1}) {
        OK(hipSetDevice(gpu));
        values[gpu] = zeroed(1);
        if (gpu == 1) OK(hipMemcpyPeer(values[1], 1, values[0], 0, sizeof(int)));
        add<<<1, 1>>>(values[gpu], 3);
        OK(hipEventCreate(&events[gpu]));
        OK(hipEventRecord(events[gpu]));
        OK(hipDeviceSynchronize());
    }
    float milliseconds;
    EXPECT(hipEventElapsedTime(&milliseconds, events[0], events[1]) == hipErrorInvalidHandle);
    EXPECT(fetch(values[1])[0] == 6);
    char bus[16];
    int found, reaches;
    OK(hipDeviceGetPCIBusId(bus, sizeof bus, 1));
    OK(hipDeviceGetByPCIBusId(&found, bus));
    OK(hipDeviceGetP2PAttribute(&reaches, hipDevP2PAttrAccessSupported, 0, 1));
    EXPECT(found == 1 && !reaches);
}

CASE(queries) {
    hipDeviceProp_t about;
    OK(hipGetDeviceProperties(&about, 0));
    int version, multiprocessors, each, grid, block;
    OK(hipRuntimeGetVersion(&version));
    OK(hipDeviceGetAttribute(&multiprocessors, hipDeviceAttributeMultiprocessorCount, 0));
    EXPECT(about.multiProcessorCount == multiprocessors && about.maxThreadsDim[2] == 1024);
    EXPECT(about.sharedMemPerBlock == 65536 && about.cooperativeLaunch && about.managedMemory);
    EXPECT(about.arch.hasWarpShuffle && about.arch.has3dGrid && !about.arch.hasDynamicParallelism);
    hipFuncAttributes kernel;
    OK(hipFuncGetAttributes(&kernel, (void *)describe));
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, describe, 64, 20000));
    EXPECT(kernel.maxThreadsPerBlock == 64 && each == 3);
    OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, describe, 20000, 0));
    EXPECT(block == 64 && grid == 3 * multiprocessors);
    printf("HIP %d, %s, version %d.%d, waves of %d\n", version / 10000000, about.gcnArchName, about.major, about.minor, about.warpSize);
}

CASE(errors) {
    add<<<1, 2048>>>(nullptr, 0);
    EXPECT(hipPeekAtLastError() == hipErrorInvalidConfiguration);
    std::thread([] { OK(hipGetLastError()); }).join();
    EXPECT(hipGetLastError() == hipErrorInvalidConfiguration);
    OK(hipGetLastError());
    describe<<<1, 65>>>(0, {}, nullptr);
    OK(hipDeviceSynchronize());
    puts(hipGetErrorName(hipGetLastError()));
}

CASE(destructors_call_the_runtime) {
    static struct Owner {
        int *value = zeroed(1);
        ~Owner() {
            add<<<1, 1>>>(value, 1);
            printf("%d\n", fetch(value)[0]);
            OK(hipFree(value));
        }
    } owner;
    add<<<1, 1>>>(owner.value, 1);
}

CASE(opens_the_runtime_by_its_path) {
    void *library = dlopen("/no/such/rocm/lib/libamdhip64.so.7", RTLD_NOW);
    EXPECT(library && dlsym(library, "hipMalloc") == dlsym(RTLD_DEFAULT, "hipMalloc"));
    // `multiProcessorCount` and `gcnArchName`, in the layout of HIP 6 and 7.
    alignas(8) char about[1472];
    OK(((hipError_t(*)(void *, int))dlsym(library, "hipGetDevicePropertiesR0600"))(about, 0));
    EXPECT(*(int *)(about + 388) == 16 && !strcmp(about + 1160, "gfx942:sramecc+:xnack-"));
}

CASE(opens_a_library) {
    void *library = dlopen(argument.c_str(), RTLD_NOW);
    EXPECT(library);
    int *value = zeroed(1), amount = 3;
    void *arguments[] = {&value, &amount};
    OK(hipLaunchKernel(dlsym(library, "add"), 1, 1, arguments));
    EXPECT(dlclose(library) == 0 && fetch(value)[0] == 3);
}

CASE(echoes) {
    OK(hipInit(0));
    for (int letter; (letter = getchar()) != EOF;) putchar(letter);
    fputs(argument.c_str(), stderr);
}
