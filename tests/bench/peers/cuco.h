// cuCollections' `static_map`, used from a kernel. It is told its size at compile time, and that zeros
// mark an empty slot.

#pragma once
#include <cuco/static_map_ref.cuh>

#include <cuco/bucket_storage.cuh>
#include <cuco/utility/reduction_functors.cuh>

#include "collections.h"

using Pair = cuco::pair<u32, u32>;
using Hasher = cuco::default_hash_function<u32>;

template <class Probing, u32 SLOTS> struct Cuco {
    using Extent = cuco::extent<u32, SLOTS>;
    using Storage = cuco::bucket_storage_ref<Pair, 1, Extent>;
    using Map = cuco::static_map_ref<u32, u32, cuda::thread_scope_device, cuda::std::equal_to<u32>, Probing, Storage,
                                     cuco::op::insert_or_apply_tag, cuco::op::find_tag>;
    static constexpr int TILE = Probing::cg_size;

    // Calls `f` for each thread's key: in that thread, or else in its whole tile, which comes first.
    template <class F> static DEVICE void for_each_key(Pair *slots, const u32 *keys, F f) {
        Map map(cuco::empty_key<u32>(0), cuco::empty_value<u32>(0), {}, {}, {}, Storage(Extent(), slots));
        u32 key = keys[thread_index()];
        if constexpr (TILE == 1) {
            f(map, key, true);
        } else {
            auto tile = cooperative_groups::tiled_partition<TILE>(cooperative_groups::this_thread_block());
            for (u32 owner = 0; owner < TILE; owner++) f(map, tile.shfl(key, owner), owner == tile.thread_rank(), tile);
        }
    }

    static DEVICE void put(Pair *slots, const u32 *keys) {
        for_each_key(slots, keys, [](Map &map, u32 key, bool, auto... tile) {
            map.insert_or_apply(tile..., Pair(key, 1u), 0u, cuco::reduce::plus());
        });
    }

    static DEVICE void get(Pair *slots, const u32 *keys, u32 *replies) {
        u32 reply = 0;
        for_each_key(slots, keys, [&](Map &map, u32 key, bool is_mine, auto... tile) {
            auto found = map.find(tile..., key);
            if (is_mine && found != map.end()) reply = found->second;
        });
        replies[thread_index()] = reply;
    }
};

#define CUCO(name, ...) \
    EACH_THREAD(name##_put, Pair) { Cuco<__VA_ARGS__>::put(block, inputs); } \
    EACH_THREAD(name##_get, Pair) { Cuco<__VA_ARGS__>::get(block, inputs, replies); }

CUCO(peer_cuco, cuco::linear_probing<4, Hasher>, 1 << 25)
CUCO(peer_cuco_linear, cuco::linear_probing<1, Hasher>, 1 << 25)
// Double hashing needs a prime, and this is the last below 2^25.
CUCO(peer_cuco_double, cuco::double_hashing<1, Hasher>, 33554393)
