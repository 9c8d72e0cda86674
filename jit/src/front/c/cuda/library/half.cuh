// The 16-bit floats `__half` and `__nv_bfloat16`, and their pairs. Each holds its bits, and rounds
// once in every operation.

//@ name, T = half, __half; half2, __half2; nv_half, __half; nv_half2, __half2; __nv_half, __half;
//@   __nv_half2, __half2; __nv_half_raw, __half_raw; __nv_half2_raw, __half2_raw;
//@   nv_bfloat16, __nv_bfloat16; nv_bfloat162, __nv_bfloat162
typedef ${T} ${name};

// H is the class, and h is its word in the functions' names.
//@ H, h, infinity = __half, half, 0x7c00; __nv_bfloat16, bfloat16, 0x7f80

struct ${H}_raw { unsigned short x; };

struct alignas(4) ${H}2_raw { unsigned short x, y; };

// CUDA's conversions to integers give what those through `float` give, so one operator serves.
struct ${H} {
    unsigned short __x;

    ${H}() = default;
    constexpr ${H}(${H}_raw raw) : __x(raw.x) {}
    //@ T = float; double; int; unsigned; long; unsigned long; long long; unsigned long long
    ${H}(${T} value) : __x(__builtin("cuda.${h}.from", value)) {}
    operator float() const { return __builtin("cuda.${h}.to_float", __x); }
    constexpr operator ${H}_raw() const { return ${H}_raw{__x}; }
    // As in CUDA, a volatile one is read and written by way of its bits. The templates lose any tie.
    operator ${H}_raw() const volatile { return ${H}_raw{__x}; }
    //@ v = ; volatile
    template <int = 0> ${v} ${H} &operator=(const ${H}_raw &raw) ${v} {
        __x = raw.x;
        return *this;
    }

    // The shuffles and `atomicAdd` know the class by these members.
    typedef ${H} __16_bit_floats;
    constexpr unsigned __bits() const { return __x; }
    static constexpr ${H} __from_bits(unsigned bits) { return ${H}(${H}_raw{(unsigned short)bits}); }
};
//@ op, name = +, add; -, sub; *, mul
${H} operator${op}(const ${H} &a, const ${H} &b) {
    return ${H}::__from_bits(__builtin("cuda.${h}.${name}", a.__x, b.__x));
}
// A `float` has more than twice the digits, so the second rounding does no harm.
${H} operator/(const ${H} &a, const ${H} &b) { return __fdiv_rn(a, b); }
//@ op = +; -; *; /
${H} &operator${op}=(${H} &a, const ${H} &b) { return a = a ${op} b; }
//@ op = +; -
${H} &operator${op}${op}(${H} &a) { return a ${op}= ${H}(1); }
//@ op = +; -
${H} operator${op}${op}(${H} &a, int) {
    ${H} before = a;
    ${op}${op}a;
    return before;
}
${H} operator+(const ${H} &a) { return a; }
${H} operator-(const ${H} &a) { return ${H}::__from_bits(a.__x ^ 0x8000); }
//@ op = ==; !=; <; <=; >; >=
bool operator${op}(const ${H} &a, const ${H} &b) { return float(a) ${op} float(b); }

struct alignas(4) ${H}2 {
    ${H} x, y;

    ${H}2() = default;
    constexpr ${H}2(const ${H} &low, const ${H} &high) : x(low), y(high) {}
    constexpr ${H}2(${H}2_raw raw) : x(${H}_raw{raw.x}), y(${H}_raw{raw.y}) {}
    constexpr operator ${H}2_raw() const { return ${H}2_raw{x.__x, y.__x}; }

    typedef ${H}2 __16_bit_floats;
    constexpr unsigned __bits() const { return x.__bits() | y.__bits() << 16; }
    static constexpr ${H}2 __from_bits(unsigned bits) {
        return ${H}2(${H}::__from_bits(bits), ${H}::__from_bits(bits >> 16));
    }
};
//@ op = +; -; *; /
${H}2 operator${op}(const ${H}2 &a, const ${H}2 &b) { return ${H}2(a.x ${op} b.x, a.y ${op} b.y); }
//@ op = +; -; *; /
${H}2 &operator${op}=(${H}2 &a, const ${H}2 &b) { return a = a ${op} b; }
//@ op = +; -
${H}2 &operator${op}${op}(${H}2 &a) { return a ${op}= ${H}2(1, 1); }
//@ op = +; -
${H}2 operator${op}${op}(${H}2 &a, int) { return ${H}2(a.x${op}${op}, a.y${op}${op}); }
//@ op = +; -
${H}2 operator${op}(const ${H}2 &a) { return ${H}2(${op}a.x, ${op}a.y); }
// A comparison of pairs holds if it holds for both halves, even `!=`.
//@ op = ==; !=; <; <=; >; >=
bool operator${op}(const ${H}2 &a, const ${H}2 &b) { return (a.x ${op} b.x) & (a.y ${op} b.y); }

// As in CUDA, each half of a pair is a separate atomic.
${H} __atomic_add_floats(${H} *address, ${H} value) {
    return ${H}::__from_bits(__builtin("cuda.${h}.atomic_add", &address->__x, value.__x));
}
${H}2 __atomic_add_floats(${H}2 *address, ${H}2 value) {
    return ${H}2(__atomic_add_floats(&address->x, value.x), __atomic_add_floats(&address->y, value.y));
}

// Conversions.

float __${h}2float(${H} a) { return a; }

//@ name, T = float2${h}, float; float2${h}_rn, float; double2${h}, double; int2${h}_rn, int;
//@   uint2${h}_rn, unsigned; short2${h}_rn, short; ushort2${h}_rn, unsigned short;
//@   ll2${h}_rn, long long; ull2${h}_rn, unsigned long long
${H} __${name}(${T} a) { return ${H}(a); }

// The nearest number is moved by one step if it lies on the wrong side. Its bits count its size.
//@ mode, is_too_far, is_too_near = rz, fabsf(nearest) > fabsf(a), false;
//@   ru, a < 0 && nearest < a, a > 0 && nearest < a; rd, a > 0 && nearest > a, a < 0 && nearest > a
${H} __float2${h}_${mode}(float a) {
    ${H} rounded = a;
    float nearest = rounded;
    return ${H}::__from_bits(rounded.__x - (${is_too_far}) + (${is_too_near}));
}

// Rounding twice in one direction is the same as rounding once.
//@ mode, rounding = rz, rtz; ru, rtp; rd, rtn
//@ name, T = int, int; uint, unsigned; short, short; ushort, unsigned short; ll, long long;
//@   ull, unsigned long long
${H} __${name}2${h}_${mode}(${T} a) { return __float2${h}_${mode}(__builtin("convert_float_${rounding}", a)); }

//@ mode, rounding = rn, rte; rz, rtz; ru, rtp; rd, rtn
//@ name, T, row = int, int, int; uint, unsigned, uint; short, short, short;
//@   ushort, unsigned short, ushort; ll, long long, long; ull, unsigned long long, ulong
${T} __${h}2${name}_${mode}(${H} a) { return __builtin("convert_${row}_${rounding}", float(a)); }

//@ name, T = char, signed char; uchar, unsigned char
${T} __${h}2${name}_rz(${H} a) { return __builtin("convert_${name}", float(a)); }

//@ name, T = short, short; ushort, unsigned short
${T} __${h}_as_${name}(${H} a) { return a.__x; }
${H} __${name}_as_${h}(${T} bits) { return ${H}::__from_bits(bits); }

//@ name, parameters, low, high = make_${h}2, (${H} a, ${H} b), a, b;
//@   __halves2${h}2, (${H} a, ${H} b), a, b; __${h}2${h}2, (${H} a), a, a;
//@   __float2${h}2_rn, (float a), a, a; __floats2${h}2_rn, (float a, float b), a, b;
//@   __float22${h}2_rn, (float2 a), a.x, a.y; __lowhigh2highlow, (${H}2 a), a.y, a.x;
//@   __low2${h}2, (${H}2 a), a.x, a.x; __high2${h}2, (${H}2 a), a.y, a.y;
//@   __lows2${h}2, (${H}2 a, ${H}2 b), a.x, b.x; __highs2${h}2, (${H}2 a, ${H}2 b), a.y, b.y
${H}2 ${name}${parameters} { return ${H}2(${low}, ${high}); }

float2 __${h}22float2(${H}2 a) { return float2{a.x, a.y}; }

//@ part, member = low, x; high, y
${H} __${part}2${h}(${H}2 a) { return a.${member}; }
float __${part}2float(${H}2 a) { return a.${member}; }

// Arithmetic.

${H} __saturated(${H} a) { return __saturatef(a); }

//@ name, op = add, +; sub, -; mul, *
//@ suffix, finish = , ; _rn, ; _sat, __saturated
${H} __h${name}${suffix}(${H} a, ${H} b) { return ${finish}(a ${op} b); }
${H}2 __h${name}2${suffix}(${H}2 a, ${H}2 b) { return ${H}2(${finish}(a.x ${op} b.x), ${finish}(a.y ${op} b.y)); }

${H} __hdiv(${H} a, ${H} b) { return a / b; }
${H}2 __h2div(${H}2 a, ${H}2 b) { return a / b; }

${H} __rectified(${H} a) { return __hmax_nan(a, ${H}::__from_bits(0)); }

//@ suffix, finish = , ; _sat, __saturated; _relu, __rectified
${H} __hfma${suffix}(${H} a, ${H} b, ${H} c) {
    return ${finish}(${H}::__from_bits(__builtin("cuda.${h}.fma", a.__x, b.__x, c.__x)));
}
${H}2 __hfma2${suffix}(${H}2 a, ${H}2 b, ${H}2 c) {
    return ${H}2(__hfma${suffix}(a.x, b.x, c.x), __hfma${suffix}(a.y, b.y, c.y));
}

${H}2 __hcmadd(${H}2 a, ${H}2 b, ${H}2 c) {
    return ${H}2(__hfma(-a.y, b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y)));
}

//@ name, bits = neg, a.__x ^ 0x8000; abs, a.__x & 0x7fff
${H} __h${name}(${H} a) { return ${H}::__from_bits(${bits}); }
${H}2 __h${name}2(${H}2 a) { return ${H}2(__h${name}(a.x), __h${name}(a.y)); }

// Of two zeros, the negative one is the lesser.
//@ name, wins, join = min, <, |; max, >, &
${H} __h${name}(${H} a, ${H} b) {
    if (a == b) return ${H}::__from_bits(a.__x ${join} b.__x);
    return a ${wins} b || __hisnan(b) ? a : b;
}
${H} __h${name}_nan(${H} a, ${H} b) {
    return __hisnan(a) || __hisnan(b) ? ${H}::__from_bits(0x7fff) : __h${name}(a, b);
}
//@ suffix = ; _nan
${H}2 __h${name}2${suffix}(${H}2 a, ${H}2 b) {
    return ${H}2(__h${name}${suffix}(a.x, b.x), __h${name}${suffix}(a.y, b.y));
}

//@ name, result = trunc, truncf(x); ceil, ceilf(x); floor, floorf(x); rint, rintf(x);
//@   sqrt, __fsqrt_rn(x); rsqrt, rsqrtf(x); rcp, __frcp_rn(x); log, logf(x); log2, log2f(x);
//@   log10, log10f(x); exp, expf(x); exp2, exp2f(x); exp10, exp10f(x); sin, sinf(x); cos, cosf(x);
//@   tanh, tanhf(x); tanh_approx, __tanhf(x)
${H} h${name}(${H} a) {
    float x = a;
    return ${result};
}
${H}2 h2${name}(${H}2 a) { return ${H}2(h${name}(a.x), h${name}(a.y)); }

// Comparisons. Those whose names end in `u` hold if an operand is NaN.

bool __hisnan(${H} a) { return (a.__x & 0x7fff) > ${infinity}; }
${H}2 __hisnan2(${H}2 a) { return ${H}2(float(__hisnan(a.x)), float(__hisnan(a.y))); }

int __hisinf(${H} a) { return (a.__x == ${infinity}) - (a.__x == (${infinity} | 0x8000)); }

//@ name, test = eq, a == b; ne, a < b || a > b; lt, a < b; le, a <= b; gt, a > b; ge, a >= b;
//@   equ, !(a < b || a > b); neu, a != b; ltu, !(a >= b); leu, !(a > b); gtu, !(a <= b); geu, !(a < b)
bool __h${name}(${H} a, ${H} b) { return ${test}; }
bool __hb${name}2(${H}2 a, ${H}2 b) { return __h${name}(a.x, b.x) & __h${name}(a.y, b.y); }
${H}2 __h${name}2(${H}2 a, ${H}2 b) { return ${H}2(float(__h${name}(a.x, b.x)), float(__h${name}(a.y, b.y))); }
unsigned __h${name}2_mask(${H}2 a, ${H}2 b) {
    return (__h${name}(a.x, b.x) ? 0xffff : 0) | (__h${name}(a.y, b.y) ? 0xffff0000 : 0);
}
