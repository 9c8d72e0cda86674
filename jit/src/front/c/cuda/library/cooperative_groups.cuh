// The basics of cooperative groups: the block, its tiles, coalesced threads, and the grid's indices.

namespace cooperative_groups {}

namespace cooperative_groups {

struct thread_block {
    static void sync() { __syncthreads(); }
    static unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
    static dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    static dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
    //@ name = dim_threads; group_dim
    static dim3 ${name}() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
    //@ name = num_threads; size
    static unsigned ${name}() { return blockDim.x * blockDim.y * blockDim.z; }
    static thread_group __erased() { return thread_group(0); }
};
thread_block this_thread_block() { return thread_block(); }

struct grid_group {
    static void sync() __attribute__((unavailable(
        "blocks need not run together, so they cannot wait for each other: end the kernel here, and launch another")));
    // No launch is a cooperative one.
    static bool is_valid() { return false; }
    static dim3 block_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    //@ name = dim_blocks; group_dim
    static dim3 ${name}() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
    static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
    static unsigned long long block_rank() {
        return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    }
    static unsigned long long thread_rank() {
        return block_rank() * thread_block::size() + thread_block::thread_rank();
    }
    //@ name = num_threads; size
    static unsigned long long ${name}() { return num_blocks() * thread_block::size(); }
};
grid_group this_grid() { return grid_group(); }

// A block, or some lanes of a warp, as decided at run time.
struct thread_group {
    // This is zero for a block.
    unsigned __lanes;

    explicit thread_group(unsigned lanes) : __lanes(lanes) {}
    template <class Group, class = decltype(std::declval<Group>().__erased())>
    thread_group(const Group &group) : __lanes(group.__erased().__lanes) {}
    void sync() const {
        if (__lanes == 0) __syncthreads();
        else __syncwarp(__lanes);
    }
    unsigned thread_rank() const { return __lanes == 0 ? thread_block::thread_rank() : __rank_among(__lanes); }
    //@ name = num_threads; size
    unsigned ${name}() const { return __lanes == 0 ? thread_block::size() : __popc(__lanes); }
};

unsigned __rank_among(unsigned lanes) { return __popc(lanes & ((1u << __lane()) - 1)); }

// What tiles and coalesced groups share. `Group` has `__mask`, `size`, and `__packed`, which moves
// each lane's bit to its rank.
template <class Group> struct __warp_part {
    const Group &__self() const { return *static_cast<const Group *>(this); }
    thread_group __erased() const { return thread_group(__self().__mask()); }
    void sync() const { __syncwarp(__self().__mask()); }
    unsigned num_threads() const { return __self().size(); }
    //@ name = any; all
    int ${name}(int predicate) const { return __${name}_sync(__self().__mask(), predicate); }
    unsigned ballot(int predicate) const { return __self().__packed(__ballot_sync(__self().__mask(), predicate)); }
    template <class T> unsigned match_any(T value) const {
        return __self().__packed(__match_any_sync(__self().__mask(), value));
    }
    template <class T> unsigned match_all(T value, int &are_all_same) const {
        return __self().__packed(__match_all_sync(__self().__mask(), value, &are_all_same));
    }
};

template <unsigned width, class Parent = void>
struct thread_block_tile : __warp_part<thread_block_tile<width, Parent>> {
    static_assert(width != 0 && width <= 32 && (width & (width - 1)) == 0,
        "a tile has 1, 2, 4, 8, 16 or 32 threads: for more, use the thread block");
    unsigned __meta_rank;
    unsigned __meta_size;

    thread_block_tile(unsigned rank, unsigned count) : __meta_rank(rank), __meta_size(count) {}
    template <class Other> thread_block_tile(const thread_block_tile<width, Other> &tile)
        : __meta_rank(tile.__meta_rank), __meta_size(tile.__meta_size) {}
    static constexpr unsigned size() { return width; }
    static constexpr unsigned num_threads() { return width; }
    static unsigned thread_rank() { return __lane() & (width - 1); }
    unsigned meta_group_rank() const { return __meta_rank; }
    unsigned meta_group_size() const { return __meta_size; }
    static unsigned __first_lane() { return width == 32 ? 0 : __lane() & -width; }
    static unsigned __mask() { return ~0u >> (32 - width) << __first_lane(); }
    static unsigned __packed(unsigned lanes) { return lanes >> __first_lane(); }
    //@ mode = ; _up; _down; _xor
    template <class T> T shfl${mode}(T value, unsigned operand) const {
        return __shuffle_words(value, [operand](auto word) { return __shfl${mode}_sync(~0u, word, operand, width); });
    }
};

struct coalesced_group : __warp_part<coalesced_group> {
    unsigned __lanes;
    unsigned __meta_rank;
    unsigned __meta_size;

    explicit coalesced_group(unsigned lanes, unsigned rank = 0, unsigned count = 1)
        : __lanes(lanes), __meta_rank(rank), __meta_size(count) {}
    unsigned size() const { return __popc(__lanes); }
    unsigned thread_rank() const { return __rank_among(__lanes); }
    unsigned meta_group_rank() const { return __meta_rank; }
    unsigned meta_group_size() const { return __meta_size; }
    unsigned __mask() const { return __lanes; }
    unsigned __packed(unsigned lanes) const {
        unsigned packed = 0;
        for (; lanes != 0; lanes &= lanes - 1) packed |= 1u << __popc(__lanes & ((lanes & -lanes) - 1));
        return packed;
    }
    // A thread whose source is not in the group reads itself.
    template <class T> T shfl(T value, unsigned rank) const {
        unsigned lane = rank < size() ? __nth_set_bit(__lanes, rank) : __lane();
        return __shuffle_words(value, [lane](auto word) { return __shfl_sync(~0u, word, lane); });
    }
    //@ mode, op = up, -; down, +
    template <class T> T shfl_${mode}(T value, unsigned distance) const {
        return shfl(value, thread_rank() ${op} distance);
    }
};
coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

thread_block_tile<1> this_thread() { return thread_block_tile<1>(0, 1); }

template <unsigned width, class Parent> thread_block_tile<width, Parent> tiled_partition(const Parent &parent) {
    return thread_block_tile<width, Parent>(parent.thread_rank() / width, (parent.size() + width - 1) / width);
}
// A width that is no power of two up to 32 is a fault, as in CUDA.
coalesced_group tiled_partition(const coalesced_group &parent, unsigned width) {
    if (width - 1 > 31 || (width & (width - 1)) != 0) __trap();
    unsigned rank = parent.thread_rank() / width;
    return coalesced_group(__match_any_sync(parent.__lanes, rank), rank, (parent.size() + width - 1) / width);
}
thread_group tiled_partition(const thread_group &parent, unsigned width) {
    unsigned lanes = parent.__lanes;
    if (lanes == 0) lanes = ~0u >> (32 - min(thread_block::size() - (thread_block::thread_rank() & ~31u), 32u));
    return thread_group(tiled_partition(coalesced_group(lanes), width).__lanes);
}

// The parts are numbered in the order of their first lanes.
template <class Group, class Label> coalesced_group labeled_partition(const Group &parent, Label label) {
    unsigned lanes = __match_any_sync(parent.__mask(), label);
    unsigned leaders = __ballot_sync(parent.__mask(), __rank_among(lanes) == 0);
    return coalesced_group(lanes, __popc(leaders & ((lanes & -lanes) - 1)), __popc(leaders));
}

template <class Group> coalesced_group binary_partition(const Group &parent, bool predicate) {
    unsigned chosen = __ballot_sync(parent.__mask(), predicate);
    if (chosen == 0 || chosen == parent.__mask()) return coalesced_group(parent.__mask());
    return coalesced_group(predicate ? chosen : parent.__mask() ^ chosen, predicate, 2);
}

//@ name = sync; synchronize
template <class Group> void ${name}(const Group &group) { group.sync(); }

//@ name, member = thread_rank, thread_rank; group_size, size
template <class Group> auto ${name}(const Group &group) { return group.${member}(); }

template <class Group, class Function, class... Args>
void invoke_one(const Group &group, Function &&function, Args &&...args) {
    if (group.thread_rank() == 0) function(std::forward<Args>(args)...);
}

// Unlike the standard library's, `less` and `greater` give the value and not a truth.
//@ name, result = plus, a + b; less, b < a ? b : a; greater, a < b ? b : a; bit_and, a & b; bit_or, a | b;
//@   bit_xor, a ^ b
template <class T> struct ${name} {
    T operator()(T a, T b) const { return ${result}; }
};

template <class Group, class T, class Combine> T inclusive_scan(const Group &group, T value, Combine combine) {
    for (unsigned distance = 1; distance < group.size(); distance *= 2) {
        T before = group.shfl_up(value, distance);
        if (group.thread_rank() >= distance) value = combine(value, before);
    }
    return value;
}
template <class Group, class T> T inclusive_scan(const Group &group, T value) {
    return inclusive_scan(group, value, plus<T>());
}

template <class Group, class T, class Combine> T exclusive_scan(const Group &group, T value, Combine combine) {
    T before = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() == 0 ? T() : before;
}
template <class Group, class T> T exclusive_scan(const Group &group, T value) {
    return exclusive_scan(group, value, plus<T>());
}

template <unsigned width, class Parent, class T, class Combine>
T reduce(const thread_block_tile<width, Parent> &tile, T value, Combine combine) {
    for (unsigned distance = width / 2; distance > 0; distance /= 2) {
        value = combine(value, tile.shfl_xor(value, distance));
    }
    return value;
}
template <class T, class Combine> T reduce(const coalesced_group &group, T value, Combine combine) {
    return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}

//@ name = memcpy_async; wait; wait_prior
template <unsigned = 0, class... Args> void ${name}(Args &&...)
    __attribute__((unavailable("asynchronous copies are not supported: copy in a loop, and then call sync")));

void this_cluster()
    __attribute__((unavailable("clusters of blocks are not supported: exchange data through global memory")));

} // namespace cooperative_groups
