// Arithmetic in a named rounding mode. A directed result is the nearest one, moved by one step if
// the exact result lies on the wanted side of it. Each `__error_of_*` function returns a number
// with the sign of the exact result minus the nearest, or zero or NaN if those are the same.

template <class T> T __step_up(T nearest, T error) {
    return error > 0 ? __builtin("nextafter", nearest, T(__builtin_inff())) : nearest;
}
template <class T> T __round_ru(T nearest, T error) { return __step_up(nearest, error); }
template <class T> T __round_rd(T nearest, T error) { return -__step_up(-nearest, -error); }
template <class T> T __round_rz(T nearest, T error) {
    return __builtin("signbit", nearest) ? __round_ru(nearest, error) : __round_rd(nearest, error);
}

template <class T> T __error_of_sum(T a, T b, T nearest) {
    return __builtin("fabs", a) >= __builtin("fabs", b) ? b - (nearest - a) : a - (nearest - b);
}

// The remaining errors could underflow, so they are computed from operands scaled to about one.
template <class T> T __error_of_product(T a, T b, T nearest) {
    int a_exponent, b_exponent;
    a = __builtin("frexp", a, &a_exponent);
    b = __builtin("frexp", b, &b_exponent);
    return __builtin("cuda.fma", a, b, -__builtin("ldexp", nearest, -a_exponent - b_exponent));
}

template <class T> T __error_of_quotient(T a, T b, T nearest) {
    int a_exponent, b_exponent;
    a = __builtin("frexp", a, &a_exponent);
    b = __builtin("frexp", b, &b_exponent);
    T rest = __builtin("cuda.fma", -__builtin("ldexp", nearest, b_exponent - a_exponent), b, a);
    return b < 0 ? -rest : rest;
}

template <class T> T __error_of_root(T a, T nearest) {
    T scale = a >= 1 ? 1 : sizeof(T) == 4 ? 0x1p40f : 0x1p100f;
    nearest *= scale;
    return __builtin("cuda.fma", -nearest, nearest, a * scale * scale);
}

// The last lines are Boldo and Muller's exact error of a fused multiply-add.
template <class T> T __error_of_fma(T a, T b, T c, T nearest) {
    const int digits = sizeof(T) == 4 ? 24 : 53;
    if (a == 0 || b == 0 || !__builtin("isfinite", c)) return 0;
    int a_exponent, b_exponent, c_exponent;
    a = __builtin("frexp", a, &a_exponent);
    b = __builtin("frexp", b, &b_exponent);
    c = __builtin("frexp", c, &c_exponent);
    T high = a * b;
    if (!__builtin("isfinite", high)) return 0;
    int distance = c_exponent - a_exponent - b_exponent;
    if (c != 0 && distance > digits + 3) return high;
    // An addend that is far below the product's last digit matters only by its sign.
    c = __builtin("ldexp", c, __builtin("max", distance, -2 * digits - 3));
    nearest = __builtin("ldexp", nearest, -a_exponent - b_exponent);
    T unbounded = __builtin("cuda.fma", a, b, c);
    if (unbounded != nearest) return unbounded - nearest;
    T low = __builtin("cuda.fma", a, b, -high);
    T small = c + low;
    T large = high + small;
    return large - nearest + __error_of_sum(high, small, large) + __error_of_sum(c, low, small);
}

// The estimate errs by one step at most. Comparing with the midpoints to its neighbours is exact:
// a midpoint has 25 digits, so its square is a double, and the fused product keeps its sign.
float __frsqrt_rn(float x) {
    float root = 1 / __builtin("sqrt", double(x));
    if (!(x > 0 && root > 0)) return root;
    float above = __builtin("as_float", __builtin("as_int", root) + 1);
    float below = __builtin("as_float", __builtin("as_int", root) - 1);
    double high = (double(root) + above) / 2;
    double low = (double(root) + below) / 2;
    if (__builtin("cuda.fma", high * high, double(x), -1.0) < 0) return above;
    return __builtin("cuda.fma", low * low, double(x), -1.0) > 0 ? below : root;
}

//@ mode = rn; rz; ru; rd
float __fmaf_ieee_${mode}(float a, float b, float c) { return __fmaf_${mode}(a, b, c); }

//@ T, p, fma = float, f, fmaf; double, d, fma

// A product is fused with a sum only within one expression, so these calls keep both roundings.
//@ name, operator = add, +; sub, -; mul, *
${T} __${p}${name}_rn(${T} a, ${T} b) { return a ${operator} b; }

${T} __${p}div_rn(${T} a, ${T} b) { return __builtin("cuda.divide", a, b); }

${T} __${p}sqrt_rn(${T} a) { return __builtin("cuda.sqrt", a); }

${T} __${fma}_rn(${T} a, ${T} b, ${T} c) { return __builtin("cuda.fma", a, b, c); }

//@ mode = rn; rz; ru; rd
${T} __${p}rcp_${mode}(${T} a) { return __${p}div_${mode}(1, a); }

//@ mode = rz; ru
${T} __${p}add_${mode}(${T} a, ${T} b) { return __round_${mode}(a + b, __error_of_sum(a, b, a + b)); }
${T} __${fma}_${mode}(${T} a, ${T} b, ${T} c) {
    ${T} nearest = __${fma}_rn(a, b, c);
    return __round_${mode}(nearest, __error_of_fma(a, b, c, nearest));
}

// Rounding down, operands that cancel give a negative zero.
${T} __${p}add_rd(${T} a, ${T} b) { return -__${p}add_ru(-a, -b); }
${T} __${fma}_rd(${T} a, ${T} b, ${T} c) { return -__${fma}_ru(-a, b, -c); }

//@ mode = rz; ru; rd
${T} __${p}sub_${mode}(${T} a, ${T} b) { return __${p}add_${mode}(a, -b); }
//@ name, result = mul, product; div, quotient
${T} __${p}${name}_${mode}(${T} a, ${T} b) {
    ${T} nearest = __${p}${name}_rn(a, b);
    return __round_${mode}(nearest, __error_of_${result}(a, b, nearest));
}
${T} __${p}sqrt_${mode}(${T} a) {
    ${T} nearest = __${p}sqrt_rn(a);
    return __round_${mode}(nearest, __error_of_root(a, nearest));
}
