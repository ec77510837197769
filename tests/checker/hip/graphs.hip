// Irregular graph kernels with one bug each, of the kinds that the Indigo suite plants. Each gives a vertex to a thread, to
// 32 lanes or to a workgroup.
// expect clean: heaviest 2x128 buf:8192
// expect stale_read: heaviest_guarded 2x128 buf:8192
// expect stale_read: heaviest_plain 2x128 buf:8192
// expect clean: push 2x128 buf:8192
// expect lost_write: push_plain 2x128 buf:8192
// expect clean: worklist 2x128 buf:8192
// expect lost_write: worklist_plain 2x128 buf:8192
// expect clean: pull_tree 40x128 buf:8192
// expect stale_read: pull_tree_unsynced 160x128 buf:8192
// expect clean: pull_shuffle 40x128 buf:8192
// expect stale_read: pull_shuffle_unsynced 160x128 buf:8192
// expect clean: compress 2x128 buf:8192
// expect stale_read: compress_plain 2x128 buf:8192
// expect out_of_bounds: push_plain_overrun 2x128 buf:8192
// expect lost_write: push_plain_overrun 2x128 buf:8192
#include "gpu.h"

#ifndef VALUE
#define VALUE int
#endif
typedef VALUE Value;

enum Bug { NONE, GUARD, PLAIN, UNSYNCED, OVERRUN };
enum { VERTICES = 160, MAX_DEGREE = 4 };

// Compressed sparse rows. Some vertices have no edges.
struct Graph {
    int first[VERTICES + 1], to[VERTICES * MAX_DEGREE];
    constexpr Graph() : first(), to() {
        for (int v = 0, edge = 0; v < VERTICES; first[++v] = edge)
            for (int k = 0; k < v * 7 % (MAX_DEGREE + 1); k++) to[edge++] = (v * 37 + k * 53 + 11) % VERTICES;
    }
};
__attribute__((device)) Graph graph;

#define THREAD (GROUP * BLOCK + TID)
#define EDGES(edge, v, lane, lanes) for (int edge = graph.first[v] + lane; edge < graph.first[v + 1]; edge += lanes)
#define MAX(p, v) __hip_atomic_fetch_max(p, v, RELAXED, __HIP_MEMORY_SCOPE_AGENT)

// All weights are zero or one, so that few races change a value.
INLINE Value weight(Value *data, int edge) { return data[512 + graph.to[edge]] + (edge & 1); }

template <Bug BUG> INLINE void find_heaviest(Value *data) {
    if (THREAD >= VERTICES) return;
    EDGES(edge, THREAD, 0, 1) {
        Value w = weight(data, edge);
        if (BUG == PLAIN) *data = *data > w ? *data : w;
        else if (BUG != GUARD || *data < w) MAX(data, w);
    }
}
KERNEL heaviest(Value *data) { find_heaviest<NONE>(data); }
KERNEL heaviest_guarded(Value *data) { find_heaviest<GUARD>(data); }
KERNEL heaviest_plain(Value *data) { find_heaviest<PLAIN>(data); }

template <Bug BUG> INLINE void push_weights(Value *data) {
    for (int v = THREAD / 32; v < VERTICES; v += GROUPS * BLOCK / 32) EDGES(edge, v, TID % 32, 32) {
        Value *there = data + graph.to[edge], w = weight(data, edge);
        if (BUG == OVERRUN && v == 1) w += data[8192 / sizeof(Value) + TID];
        if (BUG == NONE) MAX(there, w);
        else *there = *there > w ? *there : w;
    }
}
KERNEL push(Value *data) { push_weights<NONE>(data); }
KERNEL push_plain(Value *data) { push_weights<PLAIN>(data); }
KERNEL push_plain_overrun(Value *data) { push_weights<OVERRUN>(data); }

template <Bug BUG> INLINE void list_edges(int *list) {
    if (THREAD >= VERTICES) return;
    EDGES(edge, THREAD, 0, 1)
        if (THREAD < graph.to[edge]) list[1 + (BUG == PLAIN ? list[0]++ : ADD(list, 1, RELAXED))] = edge;
}
KERNEL worklist(int *list) { list_edges<NONE>(list); }
KERNEL worklist_plain(int *list) { list_edges<PLAIN>(list); }

template <Bug BUG> INLINE void sum_by_tree(Value *data) {
    LDS Value sums[128];
    sums[TID] = 0;
    for (int v = GROUP; v < VERTICES; v += GROUPS) {
        syncthreads();
        Value sum = 0;
        EDGES(edge, v, TID, BLOCK) sum += weight(data, edge);
        sums[TID] = sum;
        if (BUG != UNSYNCED) syncthreads();
        for (u32 half = BLOCK / 2; half; half /= 2) {
            if (TID < half) sums[TID] += sums[TID + half];
            syncthreads();
        }
        if (TID == 0) data[v] += sums[0];
    }
}
KERNEL pull_tree(Value *data) { sum_by_tree<NONE>(data); }
KERNEL pull_tree_unsynced(Value *data) { sum_by_tree<UNSYNCED>(data); }

INLINE int sum_of_32(int sum) {
    for (u32 step = 1; step < 32; step *= 2) sum += __builtin_amdgcn_ds_bpermute(4 * (TID ^ step), sum);
    return sum;
}

template <Bug BUG> INLINE void sum_by_shuffles(Value *data) {
    LDS Value sums[32];
    if (TID < 32) sums[TID] = 0;
    for (int v = GROUP; v < VERTICES; v += GROUPS) {
        syncthreads();
        int sum = 0;
        EDGES(edge, v, TID, BLOCK) sum += weight(data, edge);
        sum = sum_of_32(sum);
        if (TID % 32 == 0) sums[TID / 32] = sum;
        if (BUG != UNSYNCED) syncthreads();
        if (TID < 32) sum = sum_of_32(sums[TID]);
        if (TID == 0) data[v] += sum;
    }
}
KERNEL pull_shuffle(Value *data) { sum_by_shuffles<NONE>(data); }
KERNEL pull_shuffle_unsynced(Value *data) { sum_by_shuffles<UNSYNCED>(data); }

// Each vertex points to an earlier one. `skipped` says how many more to leave out.
template <Bug BUG> INLINE void compress_paths(int *skipped) {
    if (THREAD >= VERTICES) return;
    int v = THREAD;
    while (v > 0) v = v / 2 - (BUG == PLAIN ? skipped[v] : __hip_atomic_fetch_or(skipped + v, 0, RELAXED, __HIP_MEMORY_SCOPE_AGENT));
    if (BUG == PLAIN) skipped[THREAD] = THREAD / 2 - v;
    else SWAP(skipped + THREAD, THREAD / 2 - v, RELAXED);
}
KERNEL compress(int *skipped) { compress_paths<NONE>(skipped); }
KERNEL compress_plain(int *skipped) { compress_paths<PLAIN>(skipped); }
