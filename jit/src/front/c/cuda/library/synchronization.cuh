// Barriers, fences and faults. The numbers are OpenCL C's: 3 names shared and global memory, 5 is
// the sequentially consistent order, and the scopes 1 and 2 are the block and the device.

void __syncthreads() { __builtin("barrier", 3u); }

// Any thread may have returned, so none can be relied on to clear the counter. Only its growth is used.
int __syncthreads_count(int predicate) {
    __shared__ unsigned __votes;
    unsigned before = __votes;
    __syncthreads();
    if (predicate) atomicAdd_block(&__votes, 1u);
    __syncthreads();
    return __votes - before;
}

int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }

int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

// The host sees a buffer only between launches, so the system's scope is the device's.
//@ suffix, scope = _block, 1; , 2; _system, 2
void __threadfence${suffix}() { __builtin("atomic_work_item_fence", 3, 5, ${scope}); }

// CUDA allows any delay from zero to twice the one that is asked for.
void __nanosleep(unsigned) {}

void __assert(bool holds) {
    if (!holds) __builtin("cuda.fail_assertion");
}

//@ name = __trap; __brkpt; __builtin_trap
void ${name}() { __builtin("cuda.trap"); }
