// What every random program starts with. Each thread folds all that it observes into its digest.
__device__ unsigned digests[THREADS];
__device__ inline unsigned note(unsigned long long value) {
    unsigned &digest = digests[threadIdx.x];
    digest = ((digest << 5 | digest >> 27) ^ unsigned(value) ^ unsigned(value >> 32) * 7) * 16777619u + 1;
    return unsigned(value);
}

// A number for each type, so that deduction and the types of expressions are observed too.
template <class T> struct TypeId { static constexpr unsigned value = T::id; };
#define TYPE_ID(type, id) template <> struct TypeId<type> { static constexpr unsigned value = id; };
TYPE_ID(bool, 1) TYPE_ID(char, 2) TYPE_ID(signed char, 3) TYPE_ID(unsigned char, 4) TYPE_ID(short, 5)
TYPE_ID(unsigned short, 6) TYPE_ID(int, 7) TYPE_ID(unsigned, 8) TYPE_ID(long, 9) TYPE_ID(unsigned long, 10)
TYPE_ID(long long, 11) TYPE_ID(unsigned long long, 12) TYPE_ID(float, 13) TYPE_ID(double, 14)
TYPE_ID(decltype(nullptr), 15)
#define DERIVED_ID(type, id) \
    template <class T> struct TypeId<type> { static constexpr unsigned value = TypeId<T>::value * 101 + id; };
DERIVED_ID(const T, 1) DERIVED_ID(T *, 2) DERIVED_ID(T &, 3) DERIVED_ID(T &&, 4)
template <class T, unsigned long N> struct TypeId<T[N]> {
    static constexpr unsigned value = TypeId<T>::value * 103 + N;
};
template <class T, unsigned long N> struct TypeId<const T[N]> {
    static constexpr unsigned value = TypeId<T[N]>::value + 50;
};
#define NOTE_TYPE(...) note(TypeId<__VA_ARGS__>::value)

template <class T> __device__ void observe(T value) {
    NOTE_TYPE(T);
    note(static_cast<long long>(value));
}

template <unsigned long long N> struct Constant { static constexpr unsigned long long value = N; };
template <class T> struct Box { static constexpr unsigned id = TypeId<T>::value * 107; };
template <class... T> struct List { static constexpr unsigned id = (17u + ... + (TypeId<T>::value * 109)); };
template <class T> __device__ T &&moved(T &value) { return static_cast<T &&>(value); }
template <class T> __device__ const T &constant(T &value) { return value; }
