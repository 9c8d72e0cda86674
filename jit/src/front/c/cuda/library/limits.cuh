// std::numeric_limits.

namespace std {

template <class T> struct numeric_limits { static constexpr bool is_specialized = false; };
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};
template <class T, int bits> struct __integer_limits {
    static constexpr bool is_signed = T(-1) < T(0);
    //@ name, value = is_specialized, true; is_integer, true; is_exact, true; is_iec559, false;
    //@   has_infinity, false; has_quiet_NaN, false
    static constexpr bool ${name} = ${value};
    //@ name, value = radix, 2; digits, bits - is_signed; digits10, digits * 643 / 2136; max_digits10, 0
    static constexpr int ${name} = ${value};
    //@ name, value = max, T(~0ull >> (64 - digits)); min, is_signed ? T(-max() - 1) : T(0); lowest, min();
    //@   epsilon, 0; round_error, 0; infinity, 0; quiet_NaN, 0; denorm_min, 0
    static constexpr T ${name}() { return ${value}; }
};
template <> struct numeric_limits<bool> : __integer_limits<bool, 1> {};
//@ T = char; signed char; unsigned char; short; unsigned short; int; unsigned; long; unsigned long;
//@   long long; unsigned long long
template <> struct numeric_limits<${T}> : __integer_limits<${T}, sizeof(${T}) * 8> {};
//@ T, digits, decimals, e, min, max, epsilon, tiny = float, 24, 9, 128, 0x1p-126f, 0x1.fffffep127f, 0x1p-23f, 1e-45f;
//@   double, 53, 17, 1024, 0x1p-1022, 0x1.fffffffffffffp1023, 0x1p-52, 0x1p-1074
template <> struct numeric_limits<${T}> {
    //@ name, value = is_specialized, true; is_signed, true; is_integer, false; is_exact, false;
    //@   is_iec559, true; has_infinity, true; has_quiet_NaN, true
    static constexpr bool ${name} = ${value};
    //@ name, value = radix, 2; digits, ${digits}; digits10, (digits - 1) * 643 / 2136; max_digits10, ${decimals};
    //@   max_exponent, ${e}; min_exponent, 3 - max_exponent; max_exponent10, max_exponent * 643 / 2136;
    //@   min_exponent10, 1 - max_exponent10
    static constexpr int ${name} = ${value};
    //@ name, value = min, ${min}; max, ${max}; lowest, -${max}; epsilon, ${epsilon}; round_error, 0.5f;
    //@   infinity, __builtin_inff(); quiet_NaN, __builtin_nanf(""); denorm_min, ${tiny}
    static constexpr ${T} ${name}() { return ${value}; }
};

} // namespace std
