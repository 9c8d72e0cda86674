// The reductions and scans of warps and blocks, with the interface of NVIDIA's CUB. They keep the
// order of the operands, and every choice of algorithm gives the same code.

namespace cub {}

namespace cuda {

//@ name, result = maximum, a < b ? b : a; minimum, b < a ? b : a
template <class T = void> struct ${name} {
    template <class A, class B> constexpr auto operator()(A a, B b) const { return ${result}; }
};

} // namespace cuda

namespace cub {

enum BlockReduceAlgorithm {
    BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS
};

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

//@ name, operation = Sum, std::plus; Max, cuda::maximum; Min, cuda::minimum
struct ${name} : ${operation}<> {};

template <class Key, class Value> struct KeyValuePair {
    Key key;
    Value value;

    KeyValuePair() = default;
    KeyValuePair(const Key &given_key, const Value &given_value) : key(given_key), value(given_value) {}
};

// Of equal values, the one with the lesser key wins.
//@ name, beats = ArgMax, >; ArgMin, <
struct ${name} {
    template <class Pair> Pair operator()(const Pair &a, const Pair &b) const {
        return b.value ${beats} a.value || (b.value == a.value && b.key < a.key) ? b : a;
    }
};

// These shuffles take an object of any type.
//@ mode = ; _up; _down
template <class T> T __shuffled${mode}(T value, unsigned operand, int width = 32) {
    return __shuffle_words(value, [=](auto word) { return __shfl${mode}_sync(~0u, word, operand, width); });
}

// Memory for objects that are never constructed.
template <class T, int count> struct __Storage {
    alignas(T) unsigned char bytes[sizeof(T) * count];
    T &operator[](int index) { return reinterpret_cast<T *>(bytes)[index]; }
};

template <class T, int count, class Combine> T __reduce_items(const T (&items)[count], Combine combine) {
    T total = items[0];
    for (int index = 1; index < count; index++) total = combine(total, items[index]);
    return total;
}

// Only a warp's first thread gets the result.
template <class T, int width = 32, int architecture = 0> struct WarpReduce {
    static_assert(width > 0 && width <= 32 && (width & (width - 1)) == 0,
        "a warp here has 1, 2, 4, 8, 16 or 32 threads");
    struct TempStorage {};

    WarpReduce(TempStorage &) {}
    template <class Combine> static T Reduce(T value, Combine combine, int valid = width) {
        int lane = __lane() & (width - 1);
        for (int distance = 1; distance < width; distance *= 2) {
            T later = __shuffled_down(value, distance, width);
            if (lane + distance < valid) value = combine(value, later);
        }
        return value;
    }
    static T Sum(T value, int valid = width) { return Reduce(value, cub::Sum(), valid); }
};

template <class T, int width = 32, int architecture = 0> struct WarpScan {
    static_assert(width > 0 && width <= 32 && (width & (width - 1)) == 0,
        "a warp here has 1, 2, 4, 8, 16 or 32 threads");
    struct TempStorage {};

    WarpScan(TempStorage &) {}
    static T Broadcast(T value, unsigned lane) { return __shuffled(value, lane, width); }
    template <class Combine> static void InclusiveScan(T value, T &result, Combine combine) {
        for (int distance = 1; distance < width; distance *= 2) {
            T earlier = __shuffled_up(value, distance, width);
            if ((__lane() & (width - 1)) >= distance) value = combine(earlier, value);
        }
        result = value;
    }
    template <class Combine> static void InclusiveScan(T value, T &result, Combine combine, T &total) {
        InclusiveScan(value, result, combine);
        total = Broadcast(result, width - 1);
    }
    template <class Combine> static void ExclusiveScan(T value, T &result, T first, Combine combine, T &total) {
        InclusiveScan(value, value, combine, total);
        T earlier = __shuffled_up(value, 1, width);
        result = (__lane() & (width - 1)) == 0 ? first : T(combine(first, earlier));
    }
    template <class Combine> static void ExclusiveScan(T value, T &result, T first, Combine combine) {
        ExclusiveScan(value, result, first, combine, value);
    }
    template <class... Total> static void InclusiveSum(T value, T &result, Total &...total) {
        InclusiveScan(value, result, cub::Sum(), total...);
    }
    template <class... Total> static void ExclusiveSum(T value, T &result, Total &...total) {
        ExclusiveScan(value, result, T(), cub::Sum(), total...);
    }
};

// What a block's reduction and scan share. The storage has a total for each warp, and one more.
template <class T, int x, int y, int z> struct __BlockOperation {
    static constexpr int __threads = x * y * z;
    static constexpr int __warps = (__threads + 31) / 32;
    typedef __Storage<T, __warps + 1> TempStorage;
    TempStorage &__totals;

    __BlockOperation(TempStorage &storage) : __totals(storage) {}
    static TempStorage &__own_storage() {
        __shared__ TempStorage storage;
        return storage;
    }
    static int __rank() { return ((z == 1 ? 0 : threadIdx.z) * y + (y == 1 ? 0 : threadIdx.y)) * x + threadIdx.x; }
};

// Only the block's first thread gets the result.
template <class T, int x, BlockReduceAlgorithm algorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int y = 1, int z = 1,
          int architecture = 0>
struct BlockReduce : __BlockOperation<T, x, y, z> {
    typedef __BlockOperation<T, x, y, z> Base;

    BlockReduce(typename Base::TempStorage &storage = Base::__own_storage()) : Base(storage) {}
    template <class Combine> T Reduce(T value, Combine combine, int valid = Base::__threads) {
        int rank = Base::__rank();
        valid = min(valid, Base::__threads);
        value = WarpReduce<T>::Reduce(value, combine, min(valid - (rank & ~31), 32));
        if (rank % 32 == 0) this->__totals[rank / 32] = value;
        __syncthreads();
        if (rank == 0) {
            for (int warp = 1; warp < Base::__warps; warp++) {
                if (warp * 32 < valid) value = combine(value, this->__totals[warp]);
            }
        }
        return value;
    }
    template <int count, class Combine> T Reduce(T (&items)[count], Combine combine) {
        return Reduce(__reduce_items(items, combine), combine);
    }
    T Sum(T value, int valid = Base::__threads) { return Reduce(value, cub::Sum(), valid); }
    template <int count> T Sum(T (&items)[count]) { return Reduce(items, cub::Sum()); }
};

// A scan's last argument is a place for the total, or a function that turns the total into a prefix.
template <class T, int x, BlockScanAlgorithm algorithm = BLOCK_SCAN_RAKING, int y = 1, int z = 1, int architecture = 0>
struct BlockScan : __BlockOperation<T, x, y, z> {
    typedef __BlockOperation<T, x, y, z> Base;

    BlockScan(typename Base::TempStorage &storage = Base::__own_storage()) : Base(storage) {}

    // Combines the values of the threads before this one. The first thread gets no result.
    template <class Combine> T __before(T value, Combine combine, T &total) {
        int rank = Base::__rank();
        WarpScan<T>::InclusiveScan(value, value, combine);
        if (rank % 32 == 31 || rank == Base::__threads - 1) this->__totals[rank / 32] = value;
        __syncthreads();
        T before = __shuffled_up(value, 1);
        total = this->__totals[0];
        for (int warp = 1; warp < Base::__warps; warp++) {
            if (warp == rank / 32) before = rank % 32 == 0 ? total : T(combine(total, before));
            total = combine(total, this->__totals[warp]);
        }
        return before;
    }
    template <bool is_inclusive, int count, class Combine, class Last>
    void __scan(T (&items)[count], T (&results)[count], bool has_first, T first, Combine combine, Last &last) {
        T total = items[0];
        T before = __before(__reduce_items(items, combine), combine, total);
        bool has_before = Base::__rank() != 0;
        if constexpr (__is_same(Last, T)) {
            last = total;
        } else {
            if (Base::__rank() < 32) first = last(total);
            if (!has_before) this->__totals[Base::__warps] = first;
            __syncthreads();
            first = this->__totals[Base::__warps];
            has_first = true;
        }
        if (has_first) before = has_before ? T(combine(first, before)) : first;
        for (int index = 0; index < count; index++) {
            T after = has_first || has_before || index > 0 ? T(combine(before, items[index])) : items[index];
            results[index] = is_inclusive ? after : before;
            before = after;
        }
    }
    template <bool is_inclusive, class Combine, class Last>
    void __scan(T value, T &result, bool has_first, T first, Combine combine, Last &last) {
        T items[1] = {value};
        __scan<is_inclusive>(items, items, has_first, first, combine, last);
        result = items[0];
    }
    template <bool is_inclusive, class In, class Out, class Combine>
    void __scan(In &items, Out &results, bool has_first, T first, Combine combine) {
        T total = first;
        __scan<is_inclusive>(items, results, has_first, first, combine, total);
    }
    template <class In, class Out, class Combine, class... Last>
    void InclusiveScan(In &&items, Out &results, Combine combine, Last &...last) {
        __scan<true>(items, results, false, T(), combine, last...);
    }
    template <class In, class Out, class First, class Combine, class... Last>
    void ExclusiveScan(In &&items, Out &results, First first, Combine &&combine, Last &...last) {
        // Without a first value, the last two arguments are the operation and the place or function.
        if constexpr (__is_convertible(First, T)) __scan<false>(items, results, true, first, combine, last...);
        else __scan<false>(items, results, false, T(), first, combine);
    }
    template <class In, class Out, class... Last> void InclusiveSum(In &&items, Out &results, Last &...last) {
        __scan<true>(items, results, false, T(), cub::Sum(), last...);
    }
    template <class In, class Out, class... Last> void ExclusiveSum(In &&items, Out &results, Last &...last) {
        __scan<false>(items, results, true, T(), cub::Sum(), last...);
    }
};

//@ name = BlockLoad; BlockStore; BlockExchange; BlockRadixSort; BlockMergeSort; BlockHistogram; BlockShuffle;
//@   BlockAdjacentDifference; BlockDiscontinuity; WarpExchange; WarpLoad; WarpStore; WarpMergeSort; Traits
template <class T, auto... options> struct __attribute__((unavailable(
    "of CUB there are only the reductions and scans: write this step with shared memory"))) ${name};

} // namespace cub
