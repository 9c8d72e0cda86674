// The parts of <type_traits> that device code uses.

namespace std {

template <class T, T v> struct integral_constant {
    static constexpr T value = v;
    typedef T value_type;
    typedef integral_constant type;
    constexpr operator T() const { return v; }
    constexpr T operator()() const { return v; }
};

template <bool value> using bool_constant = integral_constant<bool, value>;

//@ value = true; false
typedef integral_constant<bool, ${value}> ${value}_type;

template <class...> struct __void { typedef void type; };
template <class... T> using void_t = typename __void<T...>::type;

template <bool holds, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool holds, class T = void> using enable_if_t = typename enable_if<holds, T>::type;

template <bool holds, class A, class B> struct conditional { typedef A type; };
template <class A, class B> struct conditional<false, A, B> { typedef B type; };
template <bool holds, class A, class B> using conditional_t = typename conditional<holds, A, B>::type;

// Changes of a type.

//@ name, result = type_identity, T; add_const, const T; add_volatile, volatile T;
//@   add_cv, const volatile T; add_pointer, remove_reference_t<T> *;
//@   remove_cv, remove_const_t<remove_volatile_t<T>>; remove_cvref, remove_cv_t<remove_reference_t<T>>
template <class T> struct ${name} { typedef ${result} type; };
template <class T> using ${name}_t = typename ${name}<T>::type;

//@ name = const; volatile
template <class T> struct remove_${name} { typedef T type; };
template <class T> struct remove_${name}<${name} T> { typedef T type; };
template <class T> using remove_${name}_t = typename remove_${name}<T>::type;

template <class T> struct remove_reference { typedef T type; };
//@ reference = &; &&
template <class T> struct remove_reference<T ${reference}> { typedef T type; };
template <class T> using remove_reference_t = typename remove_reference<T>::type;

//@ kind, reference = lvalue, &; rvalue, &&
template <class T> struct add_${kind}_reference { typedef T ${reference}type; };
template <> struct add_${kind}_reference<void> { typedef void type; };
template <class T> using add_${kind}_reference_t = typename add_${kind}_reference<T>::type;

template <class T> struct remove_pointer { typedef T type; };
//@ qualifiers = ; const; volatile; const volatile
template <class T> struct remove_pointer<T *${qualifiers}> { typedef T type; };
template <class T> using remove_pointer_t = typename remove_pointer<T>::type;

template <class T> struct remove_extent { typedef T type; };
template <class T> struct remove_extent<T[]> { typedef T type; };
template <class T, size_t length> struct remove_extent<T[length]> { typedef T type; };
template <class T> using remove_extent_t = typename remove_extent<T>::type;

template <class T> struct decay {
    typedef remove_reference_t<T> __Value;
    typedef conditional_t<is_array_v<__Value>, remove_extent_t<__Value> *, remove_cv_t<__Value>> type;
};
template <class T> using decay_t = typename decay<T>::type;

//@ sign = signed; unsigned
template <class T> struct make_${sign} : make_${sign}<__underlying_type(T)> {};
template <class T> struct make_${sign}<const T> { typedef const typename make_${sign}<T>::type type; };
template <> struct make_${sign}<char> { typedef ${sign} char type; };
//@ T = char; short; int; long; long long; __int128
//@ given = signed; unsigned
template <> struct make_${sign}<${given} ${T}> { typedef ${sign} ${T} type; };
template <class T> using make_${sign}_t = typename make_${sign}<T>::type;

template <class T> struct underlying_type { typedef __underlying_type(T) type; };
template <class T> using underlying_type_t = typename underlying_type<T>::type;

template <class... T> struct common_type {};
template <class T> struct common_type<T> { typedef decay_t<T> type; };
template <class A, class B, class... Rest> struct common_type<A, B, Rest...>
    : common_type<decltype(true ? declval<decay_t<A>>() : declval<decay_t<B>>()), Rest...> {};
template <class... T> using common_type_t = typename common_type<T...>::type;

template <class F, class... Args> struct invoke_result { typedef decltype(declval<F>()(declval<Args>()...)) type; };
template <class F, class... Args> using invoke_result_t = decltype(declval<F>()(declval<Args>()...));

template <size_t size, size_t align = 16> struct aligned_storage {
    struct type { alignas(align) unsigned char bytes[size]; };
};
template <size_t size, size_t align = 16> using aligned_storage_t = typename aligned_storage<size, align>::type;

// Questions about types.

//@ name = same; base_of; convertible
template <class A, class B> struct is_${name} : bool_constant<__is_${name}(A, B)> {};
template <class A, class B> constexpr bool is_${name}_v = __is_${name}(A, B);

template <class T> struct __integer_type : false_type {};
//@ T = bool; char; signed char; unsigned char; short; unsigned short; int; unsigned; long;
//@   unsigned long; long long; unsigned long long; __int128; unsigned __int128
template <> struct __integer_type<${T}> : true_type {};

template <class T, bool = is_arithmetic_v<T>> struct __signed_type : false_type {};
template <class T> struct __signed_type<T, true> : bool_constant<(T(-1) < T(0))> {};

//@ name, holds = class, __is_class(T); union, __is_union(T); enum, __is_enum(T); empty, __is_empty(T);
//@   trivial, __is_trivial(T); trivially_destructible, __is_trivially_destructible(T);
//@   default_constructible, is_constructible_v<T>; function, !is_const_v<const T> && !is_reference_v<T>;
//@   object, is_const_v<const T> && !is_void_v<T>; compound, !is_fundamental_v<T>;
//@   trivially_copyable, __is_trivially_copyable(T); void, __is_same(remove_cv_t<T>, void);
//@   null_pointer, __is_same(remove_cv_t<T>, nullptr_t); integral, __integer_type<remove_cv_t<T>>::value;
//@   floating_point, __is_same(remove_cv_t<T>, float) || __is_same(remove_cv_t<T>, double);
//@   arithmetic, is_integral_v<T> || is_floating_point_v<T>; signed, __signed_type<T>::value;
//@   unsigned, is_arithmetic_v<T> && !is_signed_v<T>; pointer, !__is_same(remove_pointer_t<T>, T);
//@   array, !__is_same(remove_extent_t<T>, T); const, !__is_same(remove_const_t<T>, T);
//@   volatile, !__is_same(remove_volatile_t<T>, T); reference, !__is_same(remove_reference_t<T>, T);
//@   fundamental, is_arithmetic_v<T> || is_void_v<T> || is_null_pointer_v<T>;
//@   scalar, is_arithmetic_v<T> || __is_enum(T) || is_pointer_v<T> || is_null_pointer_v<T>
template <class T> struct is_${name} : bool_constant<(${holds})> {};
template <class T> constexpr bool is_${name}_v = is_${name}<T>::value;

// With one argument, `T(x)` would be a cast, which allows more than a constructor does.
template <class Void, class T, class... Args> struct __can_construct : false_type {};
template <class T, class... Args>
struct __can_construct<void_t<decltype(T(declval<Args>()...))>, T, Args...> : true_type {};
template <class T, class Arg> struct __can_construct<void_t<decltype(T(declval<Arg>()))>, T, Arg>
    : bool_constant<__is_convertible(Arg, T) || __is_class(T) || __is_union(T)
                    || (__is_class(remove_cvref_t<Arg>) && !is_reference_v<T>)> {};

template <class Void, class T, class Source> struct __can_assign : false_type {};
template <class T, class Source>
struct __can_assign<void_t<decltype(declval<T>() = declval<Source>())>, T, Source> : true_type {};

template <class Void, class F, class... Args> struct __can_invoke : false_type {};
template <class F, class... Args>
struct __can_invoke<void_t<decltype(declval<F>()(declval<Args>()...))>, F, Args...> : true_type {};

//@ name, test = constructible, construct; assignable, assign; invocable, invoke
template <class T, class... Args> struct is_${name} : __can_${test}<void, T, Args...> {};
template <class T, class... Args> constexpr bool is_${name}_v = is_${name}<T, Args...>::value;

//@ kind, Source = copy, const T &; move, T &&
//@ name, Target = constructible, T; assignable, T &
template <class T> struct is_${kind}_${name} : is_${name}<${Target}, ${Source}> {};
template <class T> constexpr bool is_${kind}_${name}_v = is_${kind}_${name}<T>::value;

//@ kind, reference = lvalue, &; rvalue, &&
template <class T> struct is_${kind}_reference : false_type {};
template <class T> struct is_${kind}_reference<T ${reference}> : true_type {};
template <class T> constexpr bool is_${kind}_reference_v = is_${kind}_reference<T>::value;

template <class T> struct alignment_of : integral_constant<size_t, alignof(T)> {};
template <class T> constexpr size_t alignment_of_v = alignof(T);

template <class T> struct negation : bool_constant<!T::value> {};
template <class T> constexpr bool negation_v = !T::value;

//@ name, neutral = conjunction, true; disjunction, false
template <class... T> struct ${name} : ${neutral}_type {};
template <class First, class... Rest> struct ${name}<First, Rest...>
    : conditional_t<bool(First::value) == ${neutral}, ${name}<Rest...>, First> {};
template <class... T> constexpr bool ${name}_v = ${name}<T...>::value;

} // namespace std
