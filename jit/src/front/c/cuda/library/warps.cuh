// Warp functions. A warp is a sub-group of 32. The threads that take part in a call are those that
// reach it together, and a mask chooses among them.

unsigned __lane() { return __builtin("get_sub_group_local_id"); }

unsigned __activemask() { return __builtin("cuda.ballot", true); }

void __syncwarp(unsigned = ~0u) { __builtin("sub_group_barrier", 3u); }

unsigned __ballot_sync(unsigned mask, int predicate) {
    return __builtin("cuda.ballot", predicate != 0) & mask;
}

int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }

int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }

int __uni_sync(unsigned mask, int predicate) {
    return __all_sync(mask, predicate) | __all_sync(mask, !predicate);
}

//@ name, T = ballot, unsigned; any, int; all, int
${T} __${name}(int predicate) { return __${name}_sync(~0u, predicate); }

// The lane that a shuffle reads, in segments of `width` lanes. A thread whose source would lie past
// its segment reads itself, but `xor` may read an earlier segment.
//@ mode, source, is_inside = , first | (operand & (width - 1)), true;
//@   _up, lane - operand, source >= first; _down, lane + operand, source < first + width;
//@   _xor, lane ^ operand, source < first + width
unsigned __source_lane${mode}(int operand, int width) {
    int lane = __lane();
    int first = lane & -width;
    int source = ${source};
    return ${is_inside} ? source : lane;
}

// Only the low five bits of the operand count. One of the two shuffles folds away wherever the
// width is a constant.
//@ mode, Operand = , int; _up, unsigned; _down, unsigned; _xor, int
template <class T> T __shuffle${mode}(T value, unsigned operand, int width) {
    T in_warp = __builtin("sub_group_shuffle${mode}", value, operand & 31);
    T in_segment = __builtin("sub_group_shuffle", value, __source_lane${mode}(operand & 31, width));
    return width == 32 ? in_warp : in_segment;
}
//@ T = int; unsigned; long; unsigned long; long long; unsigned long long; float; double
${T} __shfl${mode}_sync(unsigned, ${T} value, ${Operand} operand, int width = 32) {
    return __shuffle${mode}(value, operand, width);
}
template <class T>
typename T::__16_bit_floats __shfl${mode}_sync(unsigned, T value, ${Operand} operand, int width = 32) {
    return T::__from_bits(__shuffle${mode}(value.__bits(), operand, width));
}

//@ mode, Operand = , int; _up, unsigned; _down, unsigned; _xor, int
template <class T> auto __shfl${mode}(T value, ${Operand} operand, int width = 32) {
    return __shfl${mode}_sync(~0u, value, operand, width);
}

// Returns the lanes that have the same bits. Every thread takes the same path, as warps that are
// made of narrower sub-groups need.
template <class T> unsigned __lanes_with(T bits) {
    unsigned lanes = __activemask();
    for (unsigned place = 0; place < sizeof(T) * 8; place++) {
        bool is_set = bits >> place & 1;
        lanes &= __builtin("cuda.ballot", is_set) ^ (is_set ? 0 : ~0u);
    }
    return lanes;
}

//@ T, bits = int, uint; unsigned, uint; float, uint; long, ulong; unsigned long, ulong;
//@   long long, ulong; unsigned long long, ulong; double, ulong
unsigned __match_any_sync(unsigned mask, ${T} value) {
    return __lanes_with(__builtin("as_${bits}", value)) & mask;
}
unsigned __match_all_sync(unsigned mask, ${T} value, int *are_all_same) {
    auto bits = __builtin("as_${bits}", value);
    unsigned first = __builtin("ctz", mask & __activemask());
    *are_all_same = __all_sync(mask, bits == __builtin("sub_group_shuffle", bits, first));
    return *are_all_same ? mask : 0;
}

// Threads that arrive together may have different masks. Each round serves those with one mask.
//@ name, T = add, int; add, unsigned; min, int; min, unsigned; max, int; max, unsigned;
//@   and, unsigned; or, unsigned; xor, unsigned
${T} __reduce_${name}_sync(unsigned mask, ${T} value) {
    if (mask == ~0u) return __builtin("sub_group_non_uniform_reduce_${name}", value);
    for (unsigned left = __activemask(); left != 0;) {
        bool is_served = mask == __builtin("sub_group_shuffle", mask, __builtin("ctz", left));
        if (is_served) value = __builtin("sub_group_non_uniform_reduce_${name}", value);
        left &= ~__builtin("cuda.ballot", is_served);
    }
    return value;
}

// Shuffles an object of any type, one word at a time.
template <class T, class Shuffle> T __shuffle_words(T value, Shuffle shuffle) {
    if constexpr (!__is_class(T) && !__is_union(T) && !__is_enum(T) && !std::is_pointer_v<T>) {
        return shuffle(value);
    } else {
        unsigned words[(sizeof(T) + 3) / 4] = {};
        __builtin("clang.memcpy", (void *)words, (const void *)&value, sizeof(T));
        for (unsigned index = 0; index < (sizeof(T) + 3) / 4; index++) words[index] = shuffle(words[index]);
        __builtin("clang.memcpy", (void *)&value, (const void *)words, sizeof(T));
        return value;
    }
}
