// The maths functions that OpenCL C lacks: inverse error functions, Bessel functions and norms.

//@ Real, f = float, f; float, ; double,
//@ name, result = erfcx, __erfcx(x); erfinv, __erfinv(x); erfcinv, __erfcinv(x); normcdf, __normcdf(x);
//@   normcdfinv, 0 - ${Real}(1.4142135623730951) * __erfcinv(2 * x); j0, __j0(x); j1, __j1(x); y0, __y0(x);
//@   y1, __y1(x); cyl_bessel_i0, __i0(x); cyl_bessel_i1, __i1(x)
${Real} ${name}${f}(${Real} x) { return ${result}; }

//@ name = erfcx; erfinv; erfcinv; normcdf; normcdfinv; j0; j1; y0; y1; cyl_bessel_i0; cyl_bessel_i1
template <class T> __real_t<T> ${name}(T x) { return ${name}(__real_t<T>(x)); }

template <class T> T __erfcx(T x) {
    T size = fabs(x);
    T result = __erfcx_scaled(1 - 8 / (size + 4)) / 2 / (size + T(0.5));
    if (!(x < 0)) return result;
    // The square's rounding error would grow with the square itself.
    T square = x * x;
    T power = 2 * exp(square);
    return isinf(power) ? power : power * __builtin("cuda.fma", x, x, -square) + power - result;
}

// Returns erfinv(x) / x from 1 - x^2.
template <class T> T __erfinv_ratio(T complement) {
    T w = -log(complement);
    if (w < 4) return __erfinv_near(w);
    T root = sqrt(w);
    if (root < 4) return __erfinv_middle(root);
    if (isinf(root)) return root;
    return root * (root < 8 ? __erfinv_far(1 / root) : __erfinv_tail(1 / root));
}

template <class T> T __erfinv(T x) { return x * __erfinv_ratio(__builtin("cuda.fma", -x, x, T(1))); }

template <class T> T __erfcinv(T x) { return (1 - x) * __erfinv_ratio(x * (2 - x)); }

template <class T> T __normcdf(T x) {
    const T factor = T(-0.70710678118654752);
    const T factor_rest = sizeof(T) == 4 ? T(-1.21016175e-8) : T(4.8336466567264565e-17);
    T z = x * factor;
    T result = erfc(z) / 2;
    // In the tail, the error of z grows by the factor 2z.
    T z_rest = __builtin("cuda.fma", x, factor, -z) + x * factor_rest;
    return z > 1 && z < 32 ? result - result * (2 * z * z_rest) : result;
}

// Hankel's form for a large x. The sums of s and c are the cosine and sine of its phase, times sqrt(2).
//@ name, order, in_phase, across = j, 0, c + s, c - s; y, 0, s - c, c + s; j, 1, s - c, c + s; y, 1, -s - c, s - c
template <class T> T __${name}${order}_far(T x) {
    if (isinf(x)) return 0;
    T s, c;
    sincos(x, &s, &c);
    T u = 64 / (x * x);
    T wave = __hankel_p${order}(u) * (${in_phase}) + __hankel_q${order}(u) / x * (${across});
    return wave * T(0.56418958354775629) / sqrt(x);
}

// Near zero the polynomial would lose digits to cancellation, where the series loses none.
//@ order, factor, sign = 0, 1, 1; 1, x, copysign(T(1), x)
template <class T> T __j${order}(T x) {
    if (fabs(x) < 2) return ${factor} * __bessel_series(-x * x, ${order}, sizeof(T) == 4 ? 7 : 12);
    return fabs(x) < 8 ? ${factor} * __j${order}_near(x * x) : ${sign} * __j${order}_far(fabs(x));
}

//@ order, factor, pole = 0, 1, 0; 1, x, T(0.63661977236758134) / x
template <class T> T __y${order}(T x) {
    if (x == 0) return -__builtin_inff();
    if (x >= 8) return __y${order}_far(x);
    return T(0.63661977236758134) * log(x) * __j${order}(x) + ${factor} * __y${order}_near(x * x) - ${pole};
}

// Sums the power series of I(x) / x^order from the square of x. A negative square gives J.
template <class T> T __bessel_series(T square, int order, int terms) {
    T sum = 1;
    for (int k = terms; k > 0; k--) sum = 1 + sum * (square * (T(0.25) / T(k * (k + order))));
    return order == 0 ? sum : sum / 2;
}

//@ order, factor, sign = 0, 1, 1; 1, x, copysign(T(1), x)
template <class T> T __i${order}(T x) {
    T size = fabs(x);
    if (size < 8) return ${factor} * __bessel_series(x * x, ${order}, sizeof(T) == 4 ? 14 : 22);
    // The whole power would overflow before the result does.
    T half_power = exp(size / 2);
    return ${sign} * (isinf(size) ? size : half_power * (__i${order}_far(8 / size) / sqrt(size)) * half_power);
}

// Steps from the Bessel functions of the orders 0 and 1 to that of the order n.
template <class T> T __raise_order(int n, T x, T previous, T current) {
    for (int k = 1; k < n && !isinf(current); k++) {
        T next = 2 * T(k) / x * current - previous;
        previous = current;
        current = next;
    }
    return n == 0 ? previous : current;
}

template <class T> T __yn(int n, T x) { return n < 0 ? T(__builtin_nanf("")) : __raise_order(n, x, __y0(x), __y1(x)); }

// Raising the order is unstable beyond x. There the ratios of neighbouring orders are found from
// far above, and multiplied by the larger of the two lowest functions.
template <class T> T __jn(int n, T x) {
    if (n < 0) return __builtin_nanf("");
    T zeroth = __j0(x);
    T first = __j1(x);
    if (n < 2 || fabs(x) > n) return __raise_order(n, x, zeroth, first);
    T ratio = 0;
    T product = 1;
    for (unsigned k = unsigned(n) + 10 + unsigned(sqrtf(160.0f * n)); k > 1; k--) {
        ratio = x / (2 * T(k) - x * ratio);
        if (k <= unsigned(n)) product *= ratio;
    }
    return product * (fabs(first) > fabs(zeroth) ? first : zeroth * (x / (2 - x * ratio)));
}

// Returns the Euclidean length or its inverse. The numbers are scaled, so that no square overflows.
template <class T> T __norm(int count, const T *values, bool is_inverse) {
    T largest = 0;
    for (int index = 0; index < count; index++) largest = fmax(largest, fabs(values[index]));
    if (isinf(largest)) return is_inverse ? 0 : largest;
    const T step = sizeof(T) == 4 ? T(0x1p90f) : T(0x1p600);
    const T limit = sizeof(T) == 4 ? T(0x1p40f) : T(0x1p400);
    T scale = largest > limit ? 1 / step : largest < 1 / limit ? step : 1;
    T sum = 0;
    for (int index = 0; index < count; index++) sum += values[index] * scale * (values[index] * scale);
    return is_inverse ? rsqrt(sum) * scale : sqrt(sum) / scale;
}

//@ T, f = float, f; float, ; double,

//@ name = jn; yn
${T} ${name}${f}(int n, ${T} x) { return __${name}(n, x); }

${T} rhypot${f}(${T} a, ${T} b) {
    ${T} values[] = {a, b};
    return __norm(2, values, true);
}

//@ r, is_inverse = , false; r, true
${T} ${r}norm${f}(int count, const ${T} *values) { return __norm(count, values, ${is_inverse}); }
${T} ${r}norm3d${f}(${T} a, ${T} b, ${T} c) {
    ${T} values[] = {a, b, c};
    return __norm(3, values, ${is_inverse});
}
${T} ${r}norm4d${f}(${T} a, ${T} b, ${T} c, ${T} d) {
    ${T} values[] = {a, b, c, d};
    return __norm(4, values, ${is_inverse});
}
