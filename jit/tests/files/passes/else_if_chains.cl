// A chain of 20 `else if` becomes a sequence of `if`s in one block.
//
// targets: spirv
// pass: else_if_chains

#define FOUR(f, k) f(k) f(k + 1) f(k + 2) f(k + 3)
#define TWENTY(f) FOUR(f, 0) FOUR(f, 4) FOUR(f, 8) FOUR(f, 12) FOUR(f, 16)
#define CASE(k) if (n == k) *out = k; else

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    TWENTY(CASE) out[0] = 0;
}
