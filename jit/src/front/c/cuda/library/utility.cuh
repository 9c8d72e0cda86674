// The parts of <utility>, <algorithm>, <functional>, <array> and <bit> that device code uses.

namespace std {

template <class T> T &&declval();

template <class T> constexpr remove_reference_t<T> &&move(T &&value) {
    return static_cast<remove_reference_t<T> &&>(value);
}

//@ reference = &; &&
template <class T> constexpr T &&forward(remove_reference_t<T> ${reference}value) { return static_cast<T &&>(value); }

template <class T> constexpr void swap(T &a, T &b) {
    T first = static_cast<T &&>(a);
    a = static_cast<T &&>(b);
    b = static_cast<T &&>(first);
}
template <class T, size_t length> constexpr void swap(T (&a)[length], T (&b)[length]) {
    for (size_t index = 0; index < length; index++) swap(a[index], b[index]);
}

template <class T, class U = T> constexpr T exchange(T &place, U &&value) {
    T before = static_cast<T &&>(place);
    place = static_cast<U &&>(value);
    return before;
}

template <class To, class From> To bit_cast(const From &from) { return __bit_cast<To>(from); }

template <class T, T... values> struct integer_sequence {
    typedef T value_type;
    static constexpr size_t size() { return sizeof...(values); }
};
template <size_t... values> using index_sequence = integer_sequence<size_t, values...>;

// Each step doubles the sequence, so that a long one stays within the limit on templates' depth.
template <class Half, bool is_odd> struct __doubled;
template <class T, T... values> struct __doubled<integer_sequence<T, values...>, false> {
    typedef integer_sequence<T, values..., T(sizeof...(values) + values)...> type;
};
template <class T, T... values> struct __doubled<integer_sequence<T, values...>, true> {
    typedef integer_sequence<T, values..., T(sizeof...(values) + values)..., T(2 * sizeof...(values))> type;
};
template <class T, size_t count>
struct __count_up : __doubled<typename __count_up<T, count / 2>::type, count % 2 == 1> {};
template <class T> struct __count_up<T, 0> { typedef integer_sequence<T> type; };
template <class T, T count> using make_integer_sequence = typename __count_up<T, count>::type;
template <size_t count> using make_index_sequence = make_integer_sequence<size_t, count>;
template <class... T> using index_sequence_for = make_index_sequence<sizeof...(T)>;

template <class A, class B> struct pair {
    typedef A first_type;
    typedef B second_type;
    A first;
    B second;

    constexpr pair() : first(), second() {}
    constexpr pair(const A &a, const B &b) : first(a), second(b) {}
    template <class C, class D> constexpr pair(const pair<C, D> &other) : first(other.first), second(other.second) {}
};
//@ op, holds = ==, a.first == b.first && a.second == b.second; !=, !(a == b);
//@   <, a.first < b.first || (!(b.first < a.first) && a.second < b.second);
//@   >, b < a; <=, !(b < a); >=, !(a < b)
template <class A, class B> constexpr bool operator${op}(const pair<A, B> &a, const pair<A, B> &b) { return ${holds}; }
template <class A, class B> constexpr pair<A, B> make_pair(A a, B b) { return pair<A, B>(a, b); }

//@ name, left, right = min, b, a; max, a, b
template <class T> constexpr const T &${name}(const T &a, const T &b) { return ${left} < ${right} ? b : a; }
template <class T, class Less> constexpr const T &${name}(const T &a, const T &b, Less less) {
    return less(${left}, ${right}) ? b : a;
}
template <class T, size_t length> constexpr T ${name}(const T (&values)[length]) {
    T best = values[0];
    for (size_t index = 1; index < length; index++) best = std::${name}(best, values[index]);
    return best;
}

template <class T> constexpr const T &clamp(const T &value, const T &low, const T &high) {
    return value < low ? low : high < value ? high : value;
}

//@ name, Result, op = plus, T, +; minus, T, -; multiplies, T, *; divides, T, /; modulus, T, %;
//@   bit_and, T, &; bit_or, T, |; bit_xor, T, ^; logical_and, bool, &&; logical_or, bool, ||;
//@   equal_to, bool, ==; not_equal_to, bool, !=; less, bool, <; less_equal, bool, <=;
//@   greater, bool, >; greater_equal, bool, >=
template <class T = void> struct ${name} {
    constexpr ${Result} operator()(const T &a, const T &b) const { return a ${op} b; }
};
template <> struct ${name}<void> {
    template <class A, class B> constexpr auto operator()(const A &a, const B &b) const { return a ${op} b; }
};

template <class T, size_t length> struct array {
    typedef T value_type;
    typedef size_t size_type;
    typedef T &reference;
    typedef const T &const_reference;
    typedef T *iterator;
    typedef const T *const_iterator;
    T __elements[length == 0 ? 1 : length];

    constexpr size_t size() const { return length; }
    constexpr bool empty() const { return length == 0; }
    //@ c = ; const
    constexpr ${c} T &operator[](size_t index) ${c} { return __elements[index]; }
    //@ c = ; const
    constexpr ${c} T &at(size_t index) ${c} {
        if (index >= length) __trap();
        return __elements[index];
    }
    //@ c = ; const
    //@ name, index = front, 0; back, length - 1
    constexpr ${c} T &${name}() ${c} { return __elements[${index}]; }
    //@ c = ; const
    //@ name, index = data, 0; begin, 0; end, length
    constexpr ${c} T *${name}() ${c} { return __elements + ${index}; }
    constexpr void fill(const T &value) {
        for (size_t index = 0; index < length; index++) __elements[index] = value;
    }
};
template <class T, size_t length> constexpr bool operator==(const array<T, length> &a, const array<T, length> &b) {
    for (size_t index = 0; index < length; index++) {
        if (!(a[index] == b[index])) return false;
    }
    return true;
}
template <class T, size_t length> constexpr bool operator!=(const array<T, length> &a, const array<T, length> &b) {
    return !(a == b);
}

//@ c = ; const
template <size_t index, class T, size_t length> constexpr ${c} T &get(${c} array<T, length> &values) {
    static_assert(index < length, "the index is past the end of the array");
    return values[index];
}
template <size_t index, class A, class B> constexpr ${c} conditional_t<index == 0, A, B> &get(${c} pair<A, B> &both) {
    static_assert(index < 2, "a pair has two members");
    if constexpr (index == 0) return both.first;
    else return both.second;
}

//@ name, Result, value = begin, T *, values; end, T *, values + length; data, T *, values; size, size_t, length
template <class T, size_t length> constexpr ${Result} ${name}(T (&values)[length]) { return ${value}; }
template <class T> constexpr auto ${name}(T &values) -> decltype(values.${name}()) { return values.${name}(); }

} // namespace std

// The names that Thrust shares with the standard library.

namespace thrust {}

//@ name = complex; real; imag; abs; arg; norm; conj; polar; exp; log; sqrt; pow; sin; cos; sinh; cosh; pair;
//@   make_pair; min; max; swap; plus; minus; multiplies; divides; less; greater
namespace thrust { using std::${name}; }

namespace thrust {

template <class Argument, class Result> struct unary_function {
    typedef Argument argument_type;
    typedef Result result_type;
};

template <class First, class Second, class Result> struct binary_function {
    typedef First first_argument_type;
    typedef Second second_argument_type;
    typedef Result result_type;
};

} // namespace thrust
