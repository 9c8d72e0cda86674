// Deduction, specialisation, packs, and substitutions that fail.
// needs: double
#include "check.cuh"

// The templates' parameters hide this.
const int T = 0;
template <class T> __device__ int kind(T) { return 0; }
template <class T> __device__ int kind(T *) { return 1; }
template <class T> __device__ int kind(const T *) { return 2; }
template <> __device__ int kind(char) { return 3; }
__device__ int kind(double) { return 4; }

template <class T, int N> __device__ constexpr int length(T (&)[N]) { return N; }
template <class T> __device__ T later(T);
template <class T> __device__ T later(T value) { return value + 1; }
template <class R = long, class A> __device__ R convert(A a) { return a; }
template <class A, class B> __device__ auto add(A a, B b) -> decltype(a + b) { return a + b; }
template <class T> __device__ decltype(auto) first_of(T &all) { return all[0]; }
template <class T> __device__ int category(T &&) { return is_same<T, int &> + 2 * is_same<T, int>; }

template <class T, int N = 2> struct Array {
    T at[N];
    typedef T Element;
    static constexpr int size = N;
    template <class U> __device__ Array<U, N> as() const;
    __device__ T sum() const;
    struct Iterator { const T *at; };
    template <int I> __device__ T get() const { return at[I]; }
};
template <class T, int N> __device__ T Array<T, N>::sum() const { T all = 0; for (T x : at) all += x; return all; }
template <class T, int N> template <class U> __device__ Array<U, N> Array<T, N>::as() const {
    Array<U, N> result;
    for (int n = 0; n < N; n++) result.at[n] = at[n];
    return result;
}
template <> __device__ char Array<char, 1>::sum() const { return '!'; }
template <class T, int N> __device__ T last(const Array<T, N> &array) { return array.template get<N - 1>(); }
template <class T> using Triple = Array<T, 3>;
struct FromArray : Array<short, 1> {};

template <class T> struct Shape { enum { value = 0 }; };
template <class T> struct Shape<T *> { enum { value = 1 + Shape<T>::value }; };
template <class T> struct Shape<const T> { enum { value = 10 }; };
template <class T, int N> struct Shape<Array<T, N>> { enum { value = 100 * N }; };
template <int N> struct Shape<Array<char, N>> { enum { value = -N }; };
template <class R, class... A> struct Shape<R(A...)> { enum { value = 1000 + sizeof...(A) }; };
template <unsigned N> struct Factorial { static const unsigned value = N * Factorial<N - 1>::value; };
template <> struct Factorial<0> { static const unsigned value = 1; };
template <template <class, int> class C> __device__ int size_of_four() { return sizeof(C<int, 4>); }
template <auto V> struct Constant { static constexpr auto value = V; };

template <bool, class T = void> struct Enable {};
template <class T> struct Enable<true, T> { using type = T; };
template <class T> __device__ typename Enable<sizeof(T) == 4, int>::type width(T) { return 4; }
template <class T> __device__ typename Enable<sizeof(T) != 4, int>::type width(T) { return 0; }
template <int N, typename Enable<(N > 2), int>::type = 0> __device__ int large() { return 1; }
template <int N, typename Enable<N <= 2, int>::type = 0> __device__ int large() { return 0; }
template <class...> using Void = void;
template <class T, class = void> struct HasElement { static constexpr bool value = false; };
template <class T> struct HasElement<T, Void<typename T::Element>> { static constexpr bool value = true; };
template <class T> __device__ auto summed(const T &all, int) -> decltype(all.sum()) { return all.sum(); }
template <class T> __device__ int summed(const T &, long) { return -1; }

__device__ int digits() { return 0; }
template <class T, class... R> __device__ int digits(T first, R... rest) { return first + 10 * digits(rest...); }
template <class... T> __device__ int from_left(T... all) { return (100 - ... - all); }
template <class... T> __device__ int from_right(T... all) { return (all - ...); }
template <class... T> __device__ bool every(T... all) { return (... && all); }
template <class... T> __device__ int doubled(const T &...all) { return digits((2 * all + int(sizeof...(T)))...); }
template <class... T> __device__ int in_lambda(T... all) { return [=] { return digits(all...); }(); }
template <int... I> struct Indices {};
template <int N, int... I> struct Count : Count<N - 1, N - 1, I...> {};
template <int... I> struct Count<0, I...> { using type = Indices<I...>; };
template <int... I> __device__ int spell(Indices<I...>) { int all[] = {I...}; return digits(all[I]...); }
template <class... T> struct Tuple {};
template <class H, class... T> struct Tuple<H, T...> : Tuple<T...> {
    H head;
    __device__ Tuple(H head, T... tail) : Tuple<T...>(tail...), head(head) {}
};
template <int I, class H, class... T> __device__ auto get(const Tuple<H, T...> &tuple) {
    if constexpr (I == 0) return tuple.head;
    else return get<I - 1>(static_cast<const Tuple<T...> &>(tuple));
}

__device__ int which() { return 1; }
struct Hiding { __device__ int which() { return 2; } };
template <class B> struct OnUnknown : B { __device__ int ask() { return which() * 10 + this->which(); } };
template <class D> struct Curious { __device__ int twice() { return 2 * static_cast<D *>(this)->n; } };
struct Concrete : Curious<Concrete> { int n = 4; };
template <class T> __device__ T from_float(float x) { return T(-1); }
template <> __device__ short from_float(float x) { return x; }
template <class A, class B> struct Two { A a; B b; __device__ Two(A a, const B &b) : a(a), b(b) {} struct Inner; };
template <class A, class B> struct Two<A, B>::Inner { B b; };
template <int N> struct Nested { typedef typename Nested<N - 1>::type *type; };
template <> struct Nested<0> { typedef int type; };
template <class T, class = void> struct HasSum { static constexpr bool value = false; };
template <class T> struct HasSum<T, Void<decltype(&T::sum)>> { static constexpr bool value = true; };
struct Anything { template <class T> __device__ operator T() const { return T(sizeof(T)); } };

extern "C" __global__ void k(int *out) {
    int one = out[1], list[3] = {one, 2, 3};
    const int *readable = list;
    CHECK(kind(one) == 0 && kind(list) == 1 && kind(readable) == 2 && kind('a') == 3 && kind(1.0) == 4);
    CHECK(kind<double>(1) == 0 && length(list) == 3 && later(one) == 2 && category(one) == 1 && category(2) == 2);
    HAS_TYPE(convert(1), long);
    HAS_TYPE(convert<char>(1), char);
    HAS_TYPE(add(1, 2.f), float);
    first_of(list) = 5;
    CHECK(list[0] == 5);

    Triple<float> floats = {{1.5f, 2.5f * one, 4}};
    CHECK(floats.sum() == 8 && floats.as<int>().sum() == 7 && last(floats) == 4 && Array<char, 1>{}.sum() == '!');
    CHECK(last(FromArray{{{7}}}) == 7 && Array<Array<int>>::size == 2 && Array<int>::Iterator{list}.at[1] == 2);
    CHECK(Shape<int **>::value == 2 && Shape<const int *>::value == 11 && Shape<Triple<int>>::value == 300);
    CHECK(Shape<Triple<char>>::value == -3 && Shape<void(int, char)>::value == 1002 && Factorial<5>::value == 120);
    CHECK(size_of_four<Array>() == 16 && sizeof(Constant<'a'>::value) == 1 && Constant<(8 >> 1)>::value == 4);

    CHECK(width(one) == 4 && width('a') == 0 && large<3>() && !large<2>());
    CHECK(HasElement<Array<int>>::value && !HasElement<int>::value && summed(floats, 0) == 8 && summed(one, 0) == -1);

    CHECK(digits(one, 2, 3) == 321 && from_left(one, 2) == 97 && from_left() == 100 && from_right(9, 5, one) == 5);
    CHECK(every() && every(one, 2) && !every(one, 0) && doubled(one, 2) == 64 && in_lambda(one, 2) == 21);
    CHECK(spell(Count<4>::type()) == 3210 && in_lambda() == 0);
    Tuple<int, float, char> tuple(one, 2.5f, 'c');
    CHECK(get<0>(tuple) == 1 && get<1>(tuple) == 2.5f && get<2>(tuple) == 'c');
    CHECK(OnUnknown<Hiding>().ask() == 12 && Concrete().twice() == 8);
    short converted = Anything();
    CHECK(converted == 2 && from_float<short>(3) == 3 && from_float<int>(3) == -1);
    int (*chosen)(int *) = kind;
    CHECK(is_same<Nested<2>::type, int **> && HasSum<Array<int>>::value && !HasSum<Hiding>::value && chosen(list) == 1);
    Two deduced(one, 'b');
    CHECK(sizeof deduced.b == 1 && Two{1.5f, one}.a == 1.5f && sizeof(Two<int, short>::Inner) == 2);
}
