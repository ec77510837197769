// Kernels that need HIP's runtime. They call the device libraries as HIP's headers do.
#include "../hip/gpu.h"
#define DEVICE extern "C" __attribute__((device))

DEVICE int printf(const char *, ...);
DEVICE void __ockl_grid_sync();
DEVICE int __ockl_grid_is_valid();
DEVICE u64 __ockl_dm_alloc(u64);
DEVICE u64 __ockl_fprintf_stderr_begin();
DEVICE u64 __ockl_fprintf_append_string_n(u64, const char *, u64, u32 is_last);
DEVICE u64 __ockl_fprintf_append_args(u64, u32, u64, u64, u64, u64, u64, u64, u64, u32 is_last);

#define APPEND(text, is_last) message = __ockl_fprintf_append_string_n(message, text, sizeof text, is_last)
#define ASSERT(ok) do { if (!(ok)) { \
    u64 message = __ockl_fprintf_stderr_begin(); \
    APPEND("%s:%u: %s: Device-side assertion `%s' failed.\n", 0); \
    APPEND(__FILE__, 0); \
    message = __ockl_fprintf_append_args(message, 1, __LINE__, 0, 0, 0, 0, 0, 0, 0); \
    APPEND(__func__, 0); \
    APPEND(#ok, 1); \
    __builtin_trap(); \
} } while (0)

KERNEL prints(u32 *words) {
    const char *parity = TID % 2 ? "odd" : "even, and so long that it takes more than one packet to send it";
    if (TID % 33 == 0) printf("%u.%02d is %s: %.2f %lld%%\n", GROUP, -(int)TID, parity, TID / 4.0, 1ll << 40);
}

KERNEL races_around_a_print(u32 *words) {
    if (GROUP == 0 && TID == 0) words[0] = 1;
    printf("\n");
    if (GROUP == 1 && TID == 0) words[1] = words[0];
}

KERNEL prints_and_hangs(u32 *words) {
    if (GROUP == 0 && TID == 0) printf("waiting\n");
    while (!LOAD(words, RELAXED)) PAUSE();
}

KERNEL asserts(u32 *words) {
    ASSERT(TID != 70);
}

KERNEL allocates(u64 *words) {
    words[TID] = __ockl_dm_alloc(4);
}

// In each round, a thread adds one to what its like in the next workgroup had.
KERNEL rotates(u32 *words) {
    u32 threads = GROUPS * BLOCK, me = GROUP * BLOCK + TID;
    for (u32 round = 0; round < 4; round++) {
        words[(round + 1) % 2 * threads + me] = words[round % 2 * threads + (me + BLOCK) % threads] + 1;
        __ockl_grid_sync();
    }
}

KERNEL races_after_a_sync(u32 *words) {
    __ockl_grid_sync();
    if (TID == 0) words[0] += GROUP;
}

KERNEL skips_a_sync(u32 *words) {
    if (GROUP != 1) __ockl_grid_sync();
}

KERNEL asks_if_cooperative(u32 *words) {
    if (GROUP == 0 && TID == 0) words[0] = __ockl_grid_is_valid();
}
