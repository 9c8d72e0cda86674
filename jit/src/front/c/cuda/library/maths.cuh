// The maths functions that OpenCL C has too, or that follow from those in a line or two.

// `__real_type<T>::type` is the float type in which a number of type T is computed.
template <class T> struct __real_type : std::enable_if<__is_enum(T), double> {};
template <> struct __real_type<float> { typedef float type; };
//@ T = bool; char; signed char; unsigned char; short; unsigned short; int; unsigned; long;
//@   unsigned long; long long; unsigned long long; double
template <> struct __real_type<${T}> { typedef double type; };
template <class T> using __real_t = typename __real_type<T>::type;
template <class A, class B> using __common_real_t = decltype(__real_t<A>() + __real_t<B>());

//@ name, row = sqrt, sqrt; rsqrt, rsqrt; cbrt, cbrt; fabs, fabs; floor, floor; ceil, ceil;
//@   trunc, trunc; rint, rint; nearbyint, rint; round, round; logb, logb; exp, exp; exp2, exp2;
//@   exp10, exp10; expm1, expm1; log, log; log2, log2; log10, log10; log1p, log1p; sin, sin;
//@   cos, cos; tan, tan; sinpi, sinpi; cospi, cospi; asin, asin; acos, acos; atan, atan;
//@   sinh, sinh; cosh, cosh; tanh, tanh; asinh, asinh; acosh, acosh; atanh, atanh; erf, erf;
//@   erfc, erfc; tgamma, tgamma; lgamma, lgamma
float ${name}f(float x) { return __builtin("${row}", x); }
float ${name}(float x) { return __builtin("${row}", x); }
double ${name}(double x) { return __builtin("${row}", x); }
template <class T> __real_t<T> ${name}(T x) { return __builtin("${row}", __real_t<T>(x)); }
namespace std { using ::${name}; using ::${name}f; }

//@ name = pow; atan2; hypot; fmod; remainder; fdim; fmin; fmax; copysign; nextafter
float ${name}f(float x, float y) { return __builtin("${name}", x, y); }
float ${name}(float x, float y) { return __builtin("${name}", x, y); }
double ${name}(double x, double y) { return __builtin("${name}", x, y); }
template <class A, class B> __common_real_t<A, B> ${name}(A x, B y) {
    return __builtin("${name}", __common_real_t<A, B>(x), __common_real_t<A, B>(y));
}
namespace std { using ::${name}; using ::${name}f; }

//@ T, name = float, pow; double, pow; float, powif; double, powi
${T} ${name}(${T} x, int n) { return __builtin("pown", x, n); }
namespace std { using ::${name}; }

float fmaf(float x, float y, float z) { return __builtin("fma", x, y, z); }
float fma(float x, float y, float z) { return __builtin("fma", x, y, z); }
double fma(double x, double y, double z) { return __builtin("fma", x, y, z); }
template <class A, class B, class C> __common_real_t<__common_real_t<A, B>, C> fma(A x, B y, C z) {
    typedef __common_real_t<__common_real_t<A, B>, C> T;
    return __builtin("fma", T(x), T(y), T(z));
}
namespace std { using ::fma; using ::fmaf; }

//@ name, Result, row = lrint, long, rint; llrint, long long, rint; lround, long, round;
//@   llround, long long, round
${Result} ${name}f(float x) { return __builtin("${row}", x); }
template <class T, class Real = __real_t<T>> ${Result} ${name}(T x) { return __builtin("${row}", Real(x)); }
//@ T = float; double
${Result} ${name}(${T} x) { return __builtin("${row}", x); }
namespace std { using ::${name}; using ::${name}f; }

//@ name = isnan; isinf; isfinite; isnormal; signbit
template <class T, class Real = __real_t<T>> bool ${name}(T x) { return __builtin("${name}", Real(x)); }
//@ T = float; double
bool ${name}(${T} x) { return __builtin("${name}", x); }
namespace std { using ::${name}; }

// The numbers are those of FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL and FP_NORMAL.
template <class T> int fpclassify(T x) { return isnan(x) ? 0 : isinf(x) ? 1 : x == 0 ? 2 : isnormal(x) ? 4 : 3; }
namespace std { using ::fpclassify; }

//@ name, row = __isnan, isnan; __isinf, isinf; __finite, isfinite; __signbit, signbit;
//@   isnan, isnan; isinf, isinf; finite, isfinite
int ${name}f(float x) { return __builtin("${row}", x); }

//@ name, row = __isnan, isnan; __isinf, isinf; __finite, isfinite; __signbit, signbit; finite, isfinite
int ${name}(double x) { return __builtin("${row}", x); }

//@ name = isgreater; isgreaterequal; isless; islessequal; islessgreater; isunordered
template <class A, class B, class T = __common_real_t<A, B>> bool ${name}(A x, B y) {
    return __builtin("${name}", T(x), T(y));
}
namespace std { using ::${name}; }

//@ name, T = nanf, float; nan, double
${T} ${name}(const char *) { return __builtin_nanf(""); }
namespace std { using ::${name}; }

//@ name, T = fdividef, float; fdivide, double
${T} ${name}(${T} x, ${T} y) { return x / y; }

//@ name = ldexp; scalbn
float ${name}f(float x, int n) { return __builtin("ldexp", x, n); }
template <class T> __real_t<T> ${name}(T x, int n) { return __builtin("ldexp", __real_t<T>(x), n); }
//@ T = float; double
${T} ${name}(${T} x, int n) { return __builtin("ldexp", x, n); }
namespace std { using ::${name}; using ::${name}f; }

//@ T, f = float, f; float, ; double,

${T} scalbln${f}(${T} x, long n) { return __builtin("ldexp", x, __builtin("convert_int_sat", n)); }
namespace std { using ::scalbln${f}; }

// CUDA gives the least int for NaN, where OpenCL C gives the greatest.
int ilogb${f}(${T} x) { return x != x ? -0x7fffffff - 1 : __builtin("ilogb", x); }
namespace std { using ::ilogb${f}; }

${T} frexp${f}(${T} x, int *exponent) { return __builtin("frexp", x, exponent); }
namespace std { using ::frexp${f}; }

${T} modf${f}(${T} x, ${T} *whole) { return __builtin("modf", x, whole); }
namespace std { using ::modf${f}; }

${T} remquo${f}(${T} x, ${T} y, int *quotient) { return __builtin("remquo", x, y, quotient); }
namespace std { using ::remquo${f}; }

void sincos${f}(${T} x, ${T} *sine, ${T} *cosine) { *sine = __builtin("sincos", x, cosine); }

void sincospi${f}(${T} x, ${T} *sine, ${T} *cosine) {
    *sine = __builtin("sinpi", x);
    *cosine = __builtin("cospi", x);
}

${T} rcbrt${f}(${T} x) { return __builtin("rootn", x, -3); }
