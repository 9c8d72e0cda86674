// The names that are refused where a kernel reaches them, each with its cause and remedy.

//@ message = "kernels have no heap: pass in a buffer that is large enough, and share it out with atomicAdd"

//@ Result, name, parameters = void *, malloc, (size_t); void *, calloc, (size_t, size_t); void, free, (void *);
//@   void *, __nv_aligned_device_malloc, (size_t, size_t)
${Result} ${name}${parameters} __attribute__((unavailable(${message})));
namespace std { using ::${name}; }

//@ message = "the size of a thread's private memory must be a constant: use an array of a fixed length"

void *alloca(size_t) __attribute__((unavailable(${message})));

//@ message = "not every device has a clock that kernels can read: time the launch from the host"

//@ Result, name = long, clock; long long, clock64
${Result} ${name}() __attribute__((unavailable(${message})));
namespace std { using ::${name}; }

//@ message = "textures and surfaces are not supported in CUDA C: pass a pointer and index it"

typedef unsigned long long cudaTextureObject_t;

typedef unsigned long long cudaSurfaceObject_t;

enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };

enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

//@ name = texture; surface
template <class T, int dimensions = 1, int mode = 0> struct __attribute__((unavailable(${message}))) ${name};

//@ name = tex1Dfetch; tex1D; tex2D; tex3D; tex1DLod; tex2DLod; tex3DLod; tex1DGrad; tex2DGrad; tex3DGrad;
//@   tex1DLayered; tex2DLayered; tex1DLayeredLod; tex2DLayeredLod; tex2Dgather; texCubemap; texCubemapLod;
//@   texCubemapLayered; surf1Dread; surf2Dread; surf3Dread; surf1Dwrite; surf2Dwrite; surf3Dwrite;
//@   surf1DLayeredread; surf2DLayeredread; surf1DLayeredwrite; surf2DLayeredwrite
template <class T = float, class... Args> T ${name}(Args...) __attribute__((unavailable(${message})));

//@ message = "floats of fewer than 16 bits are not supported: convert their bits yourself"

typedef unsigned char __nv_fp8_storage_t;

enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };

enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

//@ count = ; x2; x4
//@ bits, format = 8, e4m3; 8, e5m2; 8, e8m0; 6, e2m3; 6, e3m2; 4, e2m1
struct __attribute__((unavailable(${message}))) __nv_fp${bits}${count}_${format};

//@ name = float_to_fp8; double_to_fp8; halfraw_to_fp8; bfloat16raw_to_fp8; fp8_to_halfraw; float2_to_fp8x2;
//@   halfraw2_to_fp8x2; fp8x2_to_halfraw2
template <class... Args> int __nv_cvt_${name}(Args...) __attribute__((unavailable(${message})));

//@ message = "addresses within a space serve inline PTX, which is not supported: use the pointer itself"

//@ space = global; shared; constant; local
size_t __cvta_generic_to_${space}(const void *) __attribute__((unavailable(${message})));
void *__cvta_${space}_to_generic(size_t) __attribute__((unavailable(${message})));

//@ message = "constant and global memory are one space here: ask __isShared or __isLocal"

//@ space = Global; Constant
unsigned __is${space}(const void *) __attribute__((unavailable(${message})));

//@ message = "matrix units (wmma) are not supported: multiply the tiles in shared memory"

namespace nvcuda { namespace wmma {} }
namespace nvcuda {}

namespace nvcuda {

namespace wmma {

//@ name = matrix_a; matrix_b; accumulator; row_major; col_major
struct ${name};

enum layout_t { mem_row_major, mem_col_major };

template <class Use, int m, int n, int k, class T, class Layout = void>
struct __attribute__((unavailable(${message}))) fragment;

//@ name = load_matrix_sync; store_matrix_sync; fill_fragment; mma_sync
template <class... Args> void ${name}(Args &&...) __attribute__((unavailable(${message})));

} // namespace wmma

} // namespace nvcuda

//@ message = "cuRAND is not part of the library: write a generator in the kernel, or pass in the numbers"

//@ name = curandState; curandStateXORWOW; curandStatePhilox4_32_10; curandStateMRG32k3a
//@ suffix = ; _t
struct __attribute__((unavailable(${message}))) ${name}${suffix};

//@ name = ; _init; _uniform; _uniform4; _uniform_double; _normal; _normal2; _normal4; _normal_double
template <class... Args> float curand${name}(Args...) __attribute__((unavailable(${message})));
