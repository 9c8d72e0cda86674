#ifdef __PETRARY__
__device__ float widen(unsigned short bits) { return __half2float(__ushort_as_half(bits)); }

__device__ float4 widen(ushort4 bits) { return {widen(bits.x), widen(bits.y), widen(bits.z), widen(bits.w)}; }

__device__ unsigned short narrow(float x) { return __half_as_ushort(__float2half(x)); }
#else
// These are the instructions that the toolkit's header for halves gives. NVRTC lacks that header.
__device__ float4 widen(ushort4 bits) {
    float4 x;
    asm("cvt.f32.f16 %0, %4; cvt.f32.f16 %1, %5; cvt.f32.f16 %2, %6; cvt.f32.f16 %3, %7;"
        : "=f"(x.x), "=f"(x.y), "=f"(x.z), "=f"(x.w)
        : "h"(bits.x), "h"(bits.y), "h"(bits.z), "h"(bits.w));
    return x;
}

__device__ unsigned short narrow(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
#endif

__device__ float warp_max(float x) {
    for (int apart = 16; apart > 0; apart /= 2)
        x = fmaxf(x, __shfl_xor_sync(~0u, x, apart));
    return x;
}

__device__ float group_max(float x, float *parts) {
    x = warp_max(x);
    if (threadIdx.x % 32 == 0)
        parts[threadIdx.x / 32] = x;
    __syncthreads();
    return warp_max(threadIdx.x % 32 < 8 ? parts[threadIdx.x % 32] : -3.4e38f);
}

__device__ float warp_sum(float x) {
    for (int apart = 16; apart > 0; apart /= 2)
        x = x + __shfl_xor_sync(~0u, x, apart);
    return x;
}

__device__ float group_sum(float x, float *parts) {
    x = warp_sum(x);
    if (threadIdx.x % 32 == 0)
        parts[threadIdx.x / 32] = x;
    __syncthreads();
    return warp_sum(threadIdx.x % 32 < 8 ? parts[threadIdx.x % 32] : 0.0f);
}
