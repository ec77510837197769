// Lets a current clang compile Debian's HIP 5 headers, which count on an older one for all this.
#include <hip/amd_detail/host_defines.h>

#ifndef __AMDGCN_WAVEFRONT_SIZE
#if defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
#define __AMDGCN_WAVEFRONT_SIZE 32
#else
#define __AMDGCN_WAVEFRONT_SIZE 64
#endif
#endif

template <class T, int N> using Lanes = T __attribute__((ext_vector_type(N)));

extern "C" {
__device__ double __ocml_ceil_f64(double);
__device__ double __ocml_floor_f64(double);
__device__ double __ocml_rint_f64(double);
__device__ _Float16 __llvm_amdgcn_rcp_f16(_Float16);
__device__ Lanes<_Float16, 2> __llvm_amdgcn_rcp_2f16(Lanes<_Float16, 2>);
__device__ int __ockl_sdot2(Lanes<short, 2>, Lanes<short, 2>, int, bool);
__device__ int __ockl_sdot4(Lanes<char, 4>, Lanes<char, 4>, int, bool);
__device__ int __ockl_sdot8(int, int, int, bool);
__device__ unsigned __ockl_udot2(Lanes<unsigned short, 2>, Lanes<unsigned short, 2>, unsigned, bool);
__device__ unsigned __ockl_udot4(Lanes<unsigned char, 4>, Lanes<unsigned char, 4>, unsigned, bool);
__device__ unsigned __ockl_udot8(unsigned, unsigned, unsigned, bool);
}

#include <hip/hip_runtime.h>

// Behind HIP 5.2's barriers and fences. The device libraries have since dropped it.
#if HIP_VERSION < 50500000
#define FENCE(scope) \
    if (order == __memory_order_acquire) __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, scope); \
    else if (order == __memory_order_release) __builtin_amdgcn_fence(__ATOMIC_RELEASE, scope); \
    else __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, scope);

extern "C" __device__ inline __attribute__((always_inline)) void
__atomic_work_item_fence(__cl_mem_fence_flags, __memory_order order, __memory_scope scope) {
    if (scope == __memory_scope_sub_group) { FENCE("wavefront") }
    else if (scope == __memory_scope_work_group) { FENCE("workgroup") }
    else if (scope == __memory_scope_device) { FENCE("agent") }
    else { FENCE("") }
}
#undef FENCE
#endif
