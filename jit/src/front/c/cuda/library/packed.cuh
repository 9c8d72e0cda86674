// The SIMD intrinsics, which treat an `unsigned` as four bytes or as two halfwords.

// Applies `compute` to each pair of elements of type T, and packs the results' low bits.
template <class T, class F> unsigned __each_element(unsigned a, unsigned b, F compute) {
    const unsigned bits = sizeof(T) * 8;
    unsigned packed = 0;
    for (unsigned shift = 0; shift < 32; shift += bits) {
        unsigned result = compute(T(a >> shift), T(b >> shift));
        packed |= (result & ((1u << bits) - 1)) << shift;
    }
    return packed;
}

//@ name, better = max, >=; min, <=
//@ suffix, T = s32, int; u32, unsigned
${T} __vi${name}3_${suffix}(${T} a, ${T} b, ${T} c) { return ${name}(${name}(a, b), c); }
${T} __viadd${name}_${suffix}(${T} a, ${T} b, ${T} c) { return ${name}(${T}(unsigned(a) + unsigned(b)), c); }
${T} __vib${name}_${suffix}(${T} a, ${T} b, bool *is_first) {
    *is_first = a ${better} b;
    return ${name}(a, b);
}

//@ name, better = max, >=; min, <=
//@ s, T = s, short; u, unsigned short
unsigned __vi${name}3_${s}16x2(unsigned a, unsigned b, unsigned c) { return __v${name}${s}2(__v${name}${s}2(a, b), c); }
unsigned __viadd${name}_${s}16x2(unsigned a, unsigned b, unsigned c) { return __v${name}${s}2(__vadd2(a, b), c); }
unsigned __vib${name}_${s}16x2(unsigned a, unsigned b, bool *is_high_first, bool *is_low_first) {
    *is_high_first = (${T})(a >> 16) ${better} (${T})(b >> 16);
    *is_low_first = (${T})a ${better} (${T})b;
    return __v${name}${s}2(a, b);
}

//@ name = max; min
int __vi${name}_s32_relu(int a, int b) { return max(${name}(a, b), 0); }
unsigned __vi${name}_s16x2_relu(unsigned a, unsigned b) { return __vmaxs2(__v${name}s2(a, b), 0); }

//@ name = max3; min3; addmax; addmin
int __vi${name}_s32_relu(int a, int b, int c) { return max(__vi${name}_s32(a, b, c), 0); }
unsigned __vi${name}_s16x2_relu(unsigned a, unsigned b, unsigned c) { return __vmaxs2(__vi${name}_s16x2(a, b, c), 0); }

//@ count, S, U = 2, short, unsigned short; 4, signed char, unsigned char

//@ name, T, result = add, ${U}, x + y; sub, ${U}, x - y;
//@   addss, ${S}, __builtin("add_sat", x, y); addus, ${U}, __builtin("add_sat", x, y);
//@   subss, ${S}, __builtin("sub_sat", x, y); subus, ${U}, __builtin("sub_sat", x, y);
//@   avgs, ${S}, (x + y + (x + y >= 0)) >> 1; avgu, ${U}, (x + y + 1) >> 1; haddu, ${U}, (x + y) >> 1;
//@   absdiffs, ${S}, abs(x - y); absdiffu, ${U}, abs(x - y);
//@   mins, ${S}, min(x, y); minu, ${U}, min(x, y); maxs, ${S}, max(x, y); maxu, ${U}, max(x, y)
unsigned __v${name}${count}(unsigned a, unsigned b) {
    return __each_element<${T}>(a, b, [](${T} x, ${T} y) { return ${result}; });
}

//@ kind, yes = cmp, -1; set, 1
//@ name, T, op = eq, ${U}, ==; ne, ${U}, !=; lts, ${S}, <; ltu, ${U}, <; les, ${S}, <=; leu, ${U}, <=;
//@   gts, ${S}, >; gtu, ${U}, >; ges, ${S}, >=; geu, ${U}, >=
unsigned __v${kind}${name}${count}(unsigned a, unsigned b) {
    return __each_element<${T}>(a, b, [](${T} x, ${T} y) { return x ${op} y ? ${yes} : 0; });
}

//@ saturation = ; ss
unsigned __vneg${saturation}${count}(unsigned a) { return __vsub${saturation}${count}(0, a); }
unsigned __vabs${saturation}${count}(unsigned a) { return __vmaxs${count}(a, __vneg${saturation}${count}(a)); }

//@ s = s; u
unsigned __vsad${s}${count}(unsigned a, unsigned b) {
    unsigned differences = __vabsdiff${s}${count}(a, b);
    if (${count} == 4) return __dp4a(differences, 0x01010101u, 0u);
    return (differences & 0xffff) + (differences >> 16);
}
