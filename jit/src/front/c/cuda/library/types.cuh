// The integer typedefs, the vector types and the library's namespaces.

namespace std {}

namespace cuda { namespace std = ::std; }
namespace cuda {}

//@ name, T = size_t, unsigned long; ptrdiff_t, long; intptr_t, long; uintptr_t, unsigned long;
//@   intmax_t, long; uintmax_t, unsigned long; nullptr_t, decltype(nullptr); clock_t, long;
//@   int_fast8_t, signed char; int_fast16_t, long; int_fast32_t, long; int_fast64_t, long;
//@   uint_fast8_t, unsigned char; uint_fast16_t, unsigned long; uint_fast32_t, unsigned long;
//@   uint_fast64_t, unsigned long; float_t, float; double_t, double
typedef ${T} ${name};
namespace std { using ::${name}; }

//@ kind = ; _least
//@ bits, T = 8, char; 16, short; 32, int; 64, long
typedef signed ${T} int${kind}${bits}_t;
typedef unsigned ${T} uint${kind}${bits}_t;
namespace std { using ::int${kind}${bits}_t; using ::uint${kind}${bits}_t; }

// The C library of Linux has these, and so kernels use them.
//@ name, T = uint, unsigned; ushort, unsigned short; ulong, unsigned long; ssize_t, long;
//@   u_char, unsigned char; u_short, unsigned short; u_int, unsigned; u_long, unsigned long;
//@   u_int8_t, unsigned char; u_int16_t, unsigned short; u_int32_t, unsigned;
//@   u_int64_t, unsigned long; off_t, long
typedef ${T} ${name};

// The descriptions of memory that cudaMalloc3D takes and gives.
struct cudaExtent { size_t width, height, depth; };

struct cudaPos { size_t x, y, z; };

struct cudaPitchedPtr { void *ptr; size_t pitch, xsize, ysize; };

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
        : x(width), y(height), z(depth) {}
    constexpr dim3(uint3 sizes) : x(sizes.x), y(sizes.y), z(sizes.z) {}
    constexpr operator uint3() const { return uint3{x, y, z}; }
};

//@ bytes = 16; 32
//@ V, T = long, long; ulong, unsigned long; longlong, long long; ulonglong, unsigned long long;
//@   double, double
struct alignas(${bytes}) ${V}4_${bytes}a { ${T} x, y, z, w; };
constexpr ${V}4_${bytes}a make_${V}4_${bytes}a(${T} x, ${T} y, ${T} z, ${T} w) {
    return ${V}4_${bytes}a{x, y, z, w};
}

// The last two columns are the alignments of two and of four elements.
//@ V, T, two, four = char, signed char, 2, 4; uchar, unsigned char, 2, 4; short, short, 4, 8;
//@   ushort, unsigned short, 4, 8; int, int, 8, 16; uint, unsigned, 8, 16; long, long, 16, 16;
//@   ulong, unsigned long, 16, 16; longlong, long long, 16, 16;
//@   ulonglong, unsigned long long, 16, 16; float, float, 8, 16; double, double, 16, 16

struct ${V}1 { ${T} x; };
constexpr ${V}1 make_${V}1(${T} x) { return ${V}1{x}; }

struct alignas(${two}) ${V}2 { ${T} x, y; };
constexpr ${V}2 make_${V}2(${T} x, ${T} y) { return ${V}2{x, y}; }

struct ${V}3 { ${T} x, y, z; };
constexpr ${V}3 make_${V}3(${T} x, ${T} y, ${T} z) { return ${V}3{x, y, z}; }

struct alignas(${four}) ${V}4 { ${T} x, y, z, w; };
constexpr ${V}4 make_${V}4(${T} x, ${T} y, ${T} z, ${T} w) { return ${V}4{x, y, z, w}; }
