// Makes the OpenCL C in this folder valid CUDA C, so that both compilers get the same text. The word `global`
// is removed beforehand, since CUDA needs it for its own macros.
#define kernel extern "C" __global__
#define local __shared__
#define constant __constant__ const
#define restrict __restrict__
#define barrier(flags) __syncthreads()
#define get_local_id(dimension) threadIdx.x
#define get_group_id(dimension) blockIdx.x
#define get_global_id(dimension) (blockIdx.x * blockDim.x + threadIdx.x)
#define mul_hi __umulhi

typedef unsigned char uchar;
typedef unsigned uint;
typedef unsigned long long ulong_bits;
#define ulong ulong_bits

inline uint rotate(uint x, uint count) { return x << count | x >> (-count & 31); }
inline ulong rotate(ulong x, ulong count) { return x << count | x >> (-count & 63); }

#ifdef __PETRARY__
inline float vload_half(int index, const half *from) { return __half2float(from[index]); }
inline void vstore_half(float value, int index, half *to) { to[index] = __float2half(value); }
#else
// These are the instructions that the toolkit's header for halves gives. NVRTC lacks that header.
struct half {
    unsigned short bits;
};

inline half operator*(half a, half b) {
    half product;
    asm("mul.f16 %0, %1, %2;" : "=h"(product.bits) : "h"(a.bits), "h"(b.bits));
    return product;
}

inline float vload_half(int index, const half *from) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(from[index].bits));
    return value;
}

inline void vstore_half(float value, int index, half *to) {
    half rounded;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(value));
    to[index] = rounded;
}
#endif
