// Functions of integers: minima and maxima, bits, and products.

// With one signed and one unsigned operand, both count as unsigned.
//@ name = min; max
float ${name}(float a, float b) { return __builtin("f${name}", a, b); }
//@ A, B = double, double; float, double; double, float
double ${name}(${A} a, ${B} b) { return __builtin("f${name}", double(a), double(b)); }
//@ T = int; long; long long
${T} ${name}(${T} a, ${T} b) { return __builtin("${name}", a, b); }
//@ T = int; long; long long
//@ A, B = unsigned, unsigned; signed, unsigned; unsigned, signed
unsigned ${T} ${name}(${A} ${T} a, ${B} ${T} b) {
    return __builtin("${name}", (unsigned ${T})a, (unsigned ${T})b);
}

//@ name = min; max
//@ prefix, T = u, unsigned; ll, long long; ull, unsigned long long
${T} ${prefix}${name}(${T} a, ${T} b) { return __builtin("${name}", a, b); }

int abs(int x) { return __builtin("abs", x); }
//@ T, row = long, abs; long long, abs; float, fabs; double, fabs
${T} abs(${T} x) { return __builtin("${row}", x); }
namespace std { using ::abs; }

//@ name, T = labs, long; llabs, long long
${T} ${name}(${T} x) { return __builtin("abs", x); }
namespace std { using ::${name}; }

//@ name, Result, T, row = __popc, int, unsigned, popcount; __popcll, int, unsigned long long, popcount;
//@   __clz, int, int, clz; __clzll, int, long long, clz;
//@   __ffs, int, int, clang.ffs; __ffsll, int, long long, clang.ffs;
//@   __brev, unsigned, unsigned, bit_reverse; __brevll, unsigned long long, unsigned long long, bit_reverse
${Result} ${name}(${T} x) { return __builtin("${row}", x); }

//@ name, row = popcount, popcount; clz, clz; ctz, ctz; ffs, clang.ffs; parity, clang.parity
//@ suffix, T = , unsigned; l, unsigned long; ll, unsigned long long
int __builtin_${name}${suffix}(${T} x) { return __builtin("${row}", x); }

//@ prefix = __builtin; __nv
//@ bits, T = 16, unsigned short; 32, unsigned; 64, unsigned long
${T} ${prefix}_bswap${bits}(${T} x) { return __builtin("clang.bswap", x); }

//@ name, T, row = __mulhi, int, mul_hi; __umulhi, unsigned, mul_hi; __mul64hi, long long, mul_hi;
//@   __umul64hi, unsigned long long, mul_hi; __hadd, int, hadd; __uhadd, unsigned, hadd;
//@   __rhadd, int, rhadd; __urhadd, unsigned, rhadd
${T} ${name}(${T} a, ${T} b) { return __builtin("${row}", a, b); }

// Unlike OpenCL C's `mul24`, these ignore the top byte of each factor.
int __mul24(int a, int b) { return unsigned(int(unsigned(a) << 8) >> 8) * unsigned(int(unsigned(b) << 8) >> 8); }
unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }

//@ name, T = __sad, int; __usad, unsigned
unsigned ${name}(${T} a, ${T} b, unsigned sum) { return __builtin("abs_diff", a, b) + sum; }

// Each digit of the selector chooses one of the eight bytes, by its low three bits.
unsigned __selected_byte(unsigned low, unsigned high, unsigned digit) {
    return (digit & 4 ? high : low) >> (digit & 3) * 8 & 0xff;
}
unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    return __selected_byte(low, high, selector) | __selected_byte(low, high, selector >> 4) << 8 |
           __selected_byte(low, high, selector >> 8) << 16 | __selected_byte(low, high, selector >> 12) << 24;
}

unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return high << (shift & 31) | low >> 1 >> (~shift & 31);
}
unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return low >> (shift & 31) | high << 1 << (~shift & 31);
}
unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}

// Finds the set bit that is `offset` set bits above `base`, or below it. The base itself counts.
unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0) return mask >> base & 1 ? base : ~0u;
    if (base > 31) return ~0u;
    unsigned place = offset > 0 ? __nth_set_bit(mask >> base, offset - 1)
                                : __nth_set_bit(__brev(mask) >> (31 - base), ~offset);
    return place == ~0u ? ~0u : offset > 0 ? base + place : base - place;
}

// Finds the set bit that has `rank` others below it, by halving.
unsigned __nth_set_bit(unsigned mask, unsigned rank) {
    unsigned place = 0;
    for (unsigned step = 16; step > 0; step /= 2) {
        if (__popc(mask & ((1u << (place + step)) - 1)) <= rank) place += step;
    }
    return rank < __popc(mask) ? place : ~0u;
}

//@ T, u, row = int, , ss_int; unsigned, u, uu_uint
${T} __dp4a(${T} a, ${T} b, ${T} sum) {
    return unsigned(__builtin("dot_4x8packed_${row}", unsigned(a), unsigned(b))) + unsigned(sum);
}
${T} __dp4a(${u}char4 a, ${u}char4 b, ${T} sum) {
    return __dp4a(__bit_cast<${T}>(a), __bit_cast<${T}>(b), sum);
}

//@ T, u, sign = int, , signed; unsigned, u, unsigned
//@ part, shift = lo, 0; hi, 16
${T} __dp2a_${part}(${T} a, ${T} b, ${T} sum) {
    unsigned first = unsigned((${sign} short)a) * unsigned((${sign} char)(b >> ${shift}));
    unsigned second = unsigned((${sign} short)(a >> 16)) * unsigned((${sign} char)(b >> ${shift} >> 8));
    return first + second + unsigned(sum);
}
${T} __dp2a_${part}(${u}short2 a, ${u}char4 b, ${T} sum) {
    return __dp2a_${part}(__bit_cast<${T}>(a), __bit_cast<${T}>(b), sum);
}
