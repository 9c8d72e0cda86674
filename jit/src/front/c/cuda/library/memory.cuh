// Copies, loads and stores with cache hints, and questions about pointers.

template <class To, class From> To __bit_cast(const From &from) {
    static_assert(sizeof(To) == sizeof(From), "a bit cast needs two types of the same size");
    To to;
    __builtin("clang.memcpy", (void *)&to, (const void *)&from, sizeof(To));
    return to;
}

//@ prefix = ; __builtin_
void *${prefix}memcpy(void *to, const void *from, size_t count) {
    // A size that folds to one of these copies a number whole, and leaves it in its register.
    //@ size = 2; 4; 8; 16
    if (count == ${size}) return __builtin("clang.memcpy", to, from, ${size}ul), to;
    __builtin("clang.memcpy", to, from, count);
    return to;
}
namespace std { using ::${prefix}memcpy; }

//@ prefix = ; __builtin_
void *${prefix}memset(void *to, int byte, size_t count) {
    __builtin("clang.memset", to, (unsigned char)byte, count);
    return to;
}
namespace std { using ::${prefix}memset; }

int memcmp(const void *a, const void *b, size_t count) {
    for (size_t index = 0; index < count; index++) {
        int difference = ((const unsigned char *)a)[index] - ((const unsigned char *)b)[index];
        if (difference != 0) return difference;
    }
    return 0;
}
namespace std { using ::memcmp; }

//@ hint = g; ca; cs; lu
template <class T> T __ld${hint}(const T *address) { return *address; }

// These two pass by the nearest cache, and kernels count on that to see what other blocks wrote.
//@ hint = cg; cv
template <class T> T __ld${hint}(const T *address) {
    if constexpr (__is_class(T)) {
        typedef std::conditional_t<(alignof(T) >= 4), unsigned, unsigned char> Word;
        struct { Word words[sizeof(T) / sizeof(Word)]; } copy;
        for (unsigned index = 0; index < sizeof(T) / sizeof(Word); index++) {
            copy.words[index] = ((const volatile Word *)address)[index];
        }
        return __bit_cast<T>(copy);
    } else {
        return *(const volatile T *)address;
    }
}

//@ hint = wb; cg; cs; wt
template <class T> void __st${hint}(T *address, std::type_identity_t<T> value) { *address = value; }

//@ name, row = Shared, to_local; Local, to_private
unsigned __is${name}(const void *address) { return __builtin("${row}", address) != nullptr; }
