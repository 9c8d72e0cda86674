// `cl_ext_float_atomics` on `half` and `float`, in global and local memory and through generic pointers.
// options: -cl-std=CL3.0
// launch: 32 / 32
// words: 16
#include "../../../jit/tests/front/cases/check.h"
#pragma OPENCL EXTENSION cl_ext_float_atomics : enable
#if !cl_ext_float_atomics || !__opencl_c_ext_fp16_local_atomic_load_store || !__opencl_c_ext_fp32_global_atomic_min_max
#error a macro is missing
#endif
#ifdef __opencl_c_ext_fp32_global_atomic_load_store
#error there is no such feature
#endif

#define EXERCISE(T) \
    void exercise_##T(global int *out, volatile atomic_##T *cells) { \
        int i = get_local_id(0); \
        if (i == 0) { atomic_init(cells, 1); atomic_store(cells + 1, NAN); atomic_init(cells + 2, -NAN); } \
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); \
        atomic_fetch_add(cells, (T)i); \
        atomic_fetch_sub_explicit(cells, 0.5f, memory_order_relaxed); \
        atomic_fetch_max_explicit(cells + 1, i - 40, memory_order_relaxed, memory_scope_work_group); \
        atomic_fetch_min(cells + 2, i == 3 ? NAN : i + 0.25f); \
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); \
        if (i != 0) return; \
        CHECK(atomic_load(cells) == 481 && atomic_exchange(cells + 1, 7) == -9); \
        CHECK(atomic_fetch_add(cells + 2, 1) == 0.25f && atomic_load(cells + 1) == 7); \
    }
EXERCISE(half)
EXERCISE(float)

kernel void k(global int *out) {
    local atomic_half halves[3];
    local atomic_float floats[3];
    // Vulkan cannot make this an array of floats.
    local struct { atomic_float sum; atomic_int count; } mixed;
    exercise_half(out, halves);
    exercise_float(out, floats);
    exercise_half(out, (global atomic_half *)(out + 4) + 1);
    exercise_float(out, (global atomic_float *)(out + 8));

    if (get_local_id(0) == 0) { atomic_init(&mixed.sum, 0); atomic_init(&mixed.count, 0); }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add(&mixed.sum, 1.5f);
    atomic_fetch_add(&mixed.count, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(atomic_load(&mixed.sum) == 48 && atomic_load(&mixed.count) == 32);
}
