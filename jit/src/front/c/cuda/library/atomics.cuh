// Atomic functions. All have the relaxed order, which is 0. The scopes 1 and 2 are the block and
// the device.

//@ suffix, scope = , 2; _block, 1; _system, 2

//@ name, row = Sub, fetch_sub; Min, fetch_min; Max, fetch_max; And, fetch_and; Or, fetch_or;
//@   Xor, fetch_xor; Exch, exchange; Add, fetch_add
int atomic${name}${suffix}(int *address, int value) {
    return __builtin("atomic_${row}_explicit", address, value, 0, ${scope});
}
//@ T = unsigned; long long; unsigned long long
${T} atomic${name}${suffix}(${T} *address, ${T} value) {
    return __builtin("atomic_${row}_explicit", address, value, 0, ${scope});
}

float atomicExch${suffix}(float *address, float value) {
    return __builtin("atomic_exchange_explicit", address, value, 0, ${scope});
}

// The template serves the 16-bit floats, without making every program read their classes.
template <class T> T atomicAdd${suffix}(T *address, typename T::__16_bit_floats value) {
    return __atomic_add_floats(address, value);
}
//@ T = float; double
${T} atomicAdd${suffix}(${T} *address, ${T} value) {
    return __builtin("atomic_fetch_add_explicit", address, value, 0, ${scope});
}
// As in CUDA, each element of a vector is a separate atomic.
float2 atomicAdd${suffix}(float2 *address, float2 value) {
    return float2{atomicAdd${suffix}(&address->x, value.x), atomicAdd${suffix}(&address->y, value.y)};
}
float4 atomicAdd${suffix}(float4 *address, float4 value) {
    return float4{atomicAdd${suffix}(&address->x, value.x), atomicAdd${suffix}(&address->y, value.y),
                  atomicAdd${suffix}(&address->z, value.z), atomicAdd${suffix}(&address->w, value.w)};
}

//@ T = int; unsigned; unsigned long long; unsigned short
${T} atomicCAS${suffix}(${T} *address, ${T} expected, ${T} value) {
    return __builtin("cuda.compare_exchange", address, expected, value, ${scope});
}

// Only NVIDIA has instructions that count up to a limit. The greatest limit is a plain addition.
//@ name, step, next = Inc, 1u, old >= limit ? 0 : old + 1;
//@   Dec, ~0u, old == 0 || old > limit ? limit : old - 1
unsigned atomic${name}${suffix}(unsigned *address, unsigned limit) {
    if (limit == ~0u) return __builtin("atomic_fetch_add_explicit", address, ${step}, 0, ${scope});
    unsigned found = __builtin("atomic_load_explicit", address, 0, ${scope});
    unsigned old;
    do {
        old = found;
        found = __builtin("cuda.compare_exchange", address, old, ${next}, ${scope});
    } while (found != old);
    return old;
}
