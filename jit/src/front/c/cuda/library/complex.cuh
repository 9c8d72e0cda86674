// Complex numbers: those of cuComplex.h, and std::complex, which is also thrust::complex.

typedef float2 cuComplex;
cuComplex make_cuComplex(float real, float imaginary) { return cuComplex{real, imaginary}; }

cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) { return cuDoubleComplex{z.x, z.y}; }
cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) { return cuFloatComplex{float(z.x), float(z.y)}; }

// Scaling by the divisor's size keeps its square from overflowing.
template <class T> void __divide_complex(T &x, T &y, T divisor_x, T divisor_y) {
    T scale = 1 / (fabs(divisor_x) + fabs(divisor_y));
    T a = x * scale, b = y * scale, c = divisor_x * scale, d = divisor_y * scale;
    T inverse = 1 / (c * c + d * d);
    x = (a * c + b * d) * inverse;
    y = (b * c - a * d) * inverse;
}

//@ C, T, f = cuFloatComplex, float, f; cuDoubleComplex, double,
typedef ${T}2 ${C};
${C} make_${C}(${T} real, ${T} imaginary) { return ${C}{real, imaginary}; }
${T} cuCreal${f}(${C} z) { return z.x; }
${T} cuCimag${f}(${C} z) { return z.y; }
${T} cuCabs${f}(${C} z) { return hypot(z.x, z.y); }
${C} cuConj${f}(${C} z) { return ${C}{z.x, -z.y}; }
${C} cuCadd${f}(${C} a, ${C} b) { return ${C}{a.x + b.x, a.y + b.y}; }
${C} cuCsub${f}(${C} a, ${C} b) { return ${C}{a.x - b.x, a.y - b.y}; }
${C} cuCmul${f}(${C} a, ${C} b) { return ${C}{a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
${C} cuCfma${f}(${C} a, ${C} b, ${C} c) { return ${C}{a.x * b.x + c.x - a.y * b.y, a.x * b.y + c.y + a.y * b.x}; }
${C} cuCdiv${f}(${C} a, ${C} b) {
    __divide_complex(a.x, a.y, b.x, b.y);
    return a;
}

namespace std {

template <class T> struct alignas(2 * sizeof(T)) complex {
    typedef T value_type;
    T __re, __im;

    constexpr complex(T real = T(), T imaginary = T()) : __re(real), __im(imaginary) {}
    template <class U> constexpr complex(const complex<U> &z) : __re(z.__re), __im(z.__im) {}
    //@ part, member = real, __re; imag, __im
    constexpr T ${part}() const { return ${member}; }
    //@ part, member = real, __re; imag, __im
    constexpr void ${part}(T value) { ${member} = value; }
    //@ op = +; -; *; /
    //@ Operand = T; const complex &
    constexpr complex &operator${op}=(${Operand} other) { return *this = *this ${op} other; }
};
//@ op, real, imaginary = +, a.__re + b.__re, a.__im + b.__im; -, a.__re - b.__re, a.__im - b.__im;
//@   *, a.__re * b.__re - a.__im * b.__im, a.__re * b.__im + a.__im * b.__re
template <class T> constexpr complex<T> operator${op}(const complex<T> &a, const complex<T> &b) {
    return complex<T>(${real}, ${imaginary});
}
template <class T> complex<T> operator/(complex<T> a, const complex<T> &b) {
    __divide_complex(a.__re, a.__im, b.__re, b.__im);
    return a;
}
//@ op, imaginary = +, a.__im; -, a.__im; *, a.__im * b; /, a.__im / b
template <class T> constexpr complex<T> operator${op}(const complex<T> &a, type_identity_t<T> b) {
    return complex<T>(a.__re ${op} b, ${imaginary});
}
//@ op, result = +, b + a; -, -b + a; *, b * a; /, complex<T>(a) / b
template <class T> constexpr complex<T> operator${op}(type_identity_t<T> a, const complex<T> &b) { return ${result}; }
//@ op = +; -
template <class T> constexpr complex<T> operator${op}(const complex<T> &z) {
    return complex<T>(${op}z.__re, ${op}z.__im);
}
//@ op, join = ==, &&; !=, ||
template <class T> constexpr bool operator${op}(const complex<T> &a, const type_identity_t<complex<T>> &b) {
    return a.__re ${op} b.__re ${join} a.__im ${op} b.__im;
}

//@ name, result = real, z.__re; imag, z.__im; abs, hypot(z.__re, z.__im); arg, atan2(z.__im, z.__re);
//@   norm, z.__re * z.__re + z.__im * z.__im
template <class T> T ${name}(const complex<T> &z) { return ${result}; }

template <class T> complex<T> polar(T size, T angle = T()) { return complex<T>(size * cos(angle), size * sin(angle)); }

//@ name, real, imaginary = conj, x, -y; exp, exp(x) * cos(y), y == 0 ? y : exp(x) * sin(y);
//@   log, log(hypot(x, y)), atan2(y, x); sin, sin(x) * cosh(y), cos(x) * sinh(y);
//@   cos, cos(x) * cosh(y), -sin(x) * sinh(y); sinh, sinh(x) * cos(y), cosh(x) * sin(y);
//@   cosh, cosh(x) * cos(y), sinh(x) * sin(y)
template <class T> complex<T> ${name}(const complex<T> &z) {
    T x = z.__re;
    T y = z.__im;
    return complex<T>(${real}, ${imaginary});
}

template <class T> complex<T> sqrt(const complex<T> &z) {
    T large = sqrt(fabs(z.__re) / 2 + hypot(z.__re / 2, z.__im / 2));
    T small = large == 0 ? 0 : fabs(z.__im) / (2 * large);
    if (z.__re >= 0) return complex<T>(large, copysign(small, z.__im));
    return complex<T>(small, copysign(large, z.__im));
}

template <class T> complex<T> pow(const complex<T> &z, const type_identity_t<complex<T>> &exponent) {
    if (z == T()) return exponent == T() ? 1 : 0;
    return exp(exponent * log(z));
}

} // namespace std

// CuPy's <cupy/complex.cuh> puts the class in the global namespace.
using std::complex;
