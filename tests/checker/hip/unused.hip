// Loads whose values are racy, never written or out of bounds, with and without a use.
// expect clean: hoisted 1x128 buf:1024 u32:64
// expect stale_read: hoisted 1x128 buf:1024 u32:65
// expect clean: widened 1x128 buf:1024 u32:0
// expect stale_read: widened 1x128 buf:1024 u32:1
// expect clean: one_byte 2x1 buf:1024
// expect stale_read: wrong_byte 2x1 buf:1024
// expect clean: masked_garbage 1x128 buf:1024 u32:40 u32:40
// expect uninitialised: masked_garbage 1x128 buf:1024 u32:40 u32:41
// expect clean: shuffled_garbage 1x32 buf:1024 u32:16
// expect uninitialised: shuffled_garbage 1x32 buf:1024 u32:17
// expect clean: local_array 1x64 buf:1024 u32:50 u32:49
// expect uninitialised: local_array 1x64 buf:1024 u32:50 u32:50
// expect uninitialised: never_cleared 1x64 buf:1024
// expect clean: padding 1x64 buf:1024
// expect clean: padding_stored_apart 1x64 buf:2048
// expect uninitialised: first_field_unwritten 1x64 buf:2048
// expect uninitialised: too_far_for_padding 1x64 buf:2048
// expect clean: field_beside_garbage 1x64 buf:1024 u32:0
// expect uninitialised: field_beside_garbage 1x64 buf:1024 u32:16
// expect clean: broadcast_with_padding 1x32 buf:1024
// expect uninitialised: garbage_times_zero 1x64 buf:1024
// expect clean: past_the_end 1x1 buf:12 buf:4 u32:0
// expect out_of_bounds: past_the_end 1x1 buf:12 buf:4 u32:1
// expect out_of_bounds: byte_past_the_end 1x6 buf:5
// expect lost_write: race_after_overrun 2x1 buf:64
// expect out_of_bounds: race_after_overrun 2x1 buf:64
#include "gpu.h"

typedef u32 u32x4 __attribute__((ext_vector_type(4)));

// Makes the compiler load a value before it knows whether it is needed.
template <typename T> INLINE T eagerly(T value) {
    asm volatile("" : "+v"(value));
    return value;
}

// Threads from 64 on rewrite their words, while the others read the whole tile.
KERNEL hoisted(u32 *out, u32 wanted) {
    LDS u32 tile[128];
    tile[TID] = TID;
    syncthreads();
    if (TID >= 64) tile[TID] = 0;
    else {
        u32 low = eagerly(tile[TID] * 3), high = eagerly(tile[TID + 64] * 3);
        out[TID] = low + (TID + 64 < wanted ? high : 0);
    }
}

KERNEL widened(u32 *out, u32 all) {
    LDS u32x4 tile[64];
    if (TID < 64) tile[TID] = TID;
    syncthreads();
    if (TID >= 64) ((u32 *)&tile[TID - 64])[3] = 0;
    else {
        u32x4 four = eagerly(tile[TID]);
        out[TID] = four.x + four.y + four.z;
        if (all) out[TID + 64] = four.w;
    }
}

template <u32 MASK> INLINE void some_bytes(u32 *words) {
    if (GROUP == 0) ((unsigned char *)words)[1] = 1;
    else words[64] = eagerly(words[TID]) & MASK;
}
KERNEL one_byte(u32 *words) { some_bytes<0xff>(words); }
KERNEL wrong_byte(u32 *words) { some_bytes<0xff00>(words); }

KERNEL masked_garbage(u32 *out, u32 written, u32 wanted) {
    LDS u32 tile[128];
    if (TID < written) tile[TID] = TID;
    syncthreads();
    u32 value = eagerly(tile[TID] + 1);
    out[TID] = TID < wanted ? value : 0;
}

// A scan, of which the lanes with no input hold garbage.
KERNEL shuffled_garbage(u32 *out, u32 wanted) {
    LDS u32 tile[32];
    if (TID < 16) tile[TID] = 1;
    syncthreads();
    u32 sum = tile[TID];
    for (u32 step = 1; step < 32; step *= 2) {
        u32 other = __builtin_amdgcn_ds_bpermute(4 * (TID - step), sum);
        sum += TID >= step ? other : 0;
    }
    if (TID < wanted) out[TID] = sum;
}

KERNEL local_array(u32 *out, u32 written, u32 wanted) {
    volatile u32 array[100];
    for (u32 i = 0; i < written; i++) array[i] = i;
    array[99] = array[wanted];
    out[TID] = array[99];
}

KERNEL never_cleared(u32 *out) {
    LDS u32 bins[64];
    __hip_atomic_fetch_add(&bins[TID / 2], 1, RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    syncthreads();
    out[TID] = bins[TID / 2];
}

struct __attribute__((aligned(16))) Padded { unsigned char tag; u64 value; };
KERNEL padding(Padded *out) {
    LDS Padded tile[64];
    tile[TID].tag = 1;
    tile[TID].value = TID;
    syncthreads();
    out[TID] = tile[63 - TID];
}

// Copies two words of a row, of which only one was written, with a store for each.
template <int WRITTEN, int UNWRITTEN> INLINE void copy_two(u32 *out) {
    volatile LDS u32 rows[64][8];
    rows[TID][WRITTEN] = TID;
    u32 written = rows[TID][WRITTEN], unwritten = rows[TID][UNWRITTEN];
    out[8 * TID + UNWRITTEN] = unwritten;
    out[8 * TID + WRITTEN] = written;
}
KERNEL padding_stored_apart(u32 *out) { copy_two<0, 2>(out); }
KERNEL first_field_unwritten(u32 *out) { copy_two<2, 0>(out); }
KERNEL too_far_for_padding(u32 *out) { copy_two<0, 4>(out); }

// The whole word is added to, though only its lower half was written.
KERNEL field_beside_garbage(u32 *out, u32 shift) {
    LDS u32 tile[64];
    ((unsigned short *)&tile[TID])[0] = TID;
    syncthreads();
    if ((unsigned short)eagerly(eagerly(tile[63 - TID] + 1) >> shift) == 7) out[TID] = 1;
}

KERNEL broadcast_with_padding(u32 *out) {
    LDS u32 tile[32];
    ((unsigned char *)&tile[TID])[0] = TID;
    syncthreads();
    out[TID] = (unsigned char)eagerly(__builtin_amdgcn_readlane(tile[31 - TID], 3));
}

KERNEL garbage_times_zero(u32 *out) {
    volatile LDS u32 tile[64];
    out[TID] *= tile[TID];
}

KERNEL past_the_end(u32x4 *three_words, u32 *out, u32 all) {
    u32x4 four = eagerly(three_words[TID]);
    *out = all ? four.w : four.z;
}

KERNEL byte_past_the_end(unsigned char *bytes) { ADD(&bytes[TID], 1, RELAXED); }

KERNEL race_after_overrun(u32 *words) {
    words[16 + GROUP] = 1;
    PIN();
    words[0] = GROUP;
}
