// Each loop gives the same sum under every hint as it does when it is left alone, although
// work-items leave it in different iterations.
// launch: 16 / 8
// options: -cl-std=CL2.0
// expect: 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
__attribute__((noinline)) uint stir(uint x) { return x * 2654435761u ^ x >> 9; }

#define LOOPS(HINT)                                                           \
    HINT for (int i = 0; i < n; i++) r = r * 3 + i;                           \
    int left = 7;                                                             \
    HINT while (left-- > 0) {                                                 \
        if (r & 1) { r += 3; continue; }                                      \
        r = stir(r + left);                                                   \
        if (r % 7 == 0) break;                                                \
    }                                                                         \
    HINT for (int i = 0; i < 4; i++) {                                        \
        uint picks[3] = {r, i, 5};                                            \
        HINT for (int j = i; j < 3; j++) r += picks[(r + j) % 3];             \
    }                                                                         \
    HINT for (int i = 0; i < 5; i++) {                                        \
        tile[n % 8] = r;                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                         \
        r += tile[(n + i) % 8];                                               \
        barrier(CLK_LOCAL_MEM_FENCE);                                         \
    }

#define FUNCTION(name, HINT) uint name(int n, local uint *tile) { uint r = n; LOOPS(HINT) return r; }

FUNCTION(alone, _Pragma("nounroll"))
FUNCTION(fully, _Pragma("unroll"))
FUNCTION(by_two, _Pragma("clang loop unroll_count(2)"))
FUNCTION(by_three, __attribute__((opencl_unroll_hint(3))))

kernel void k(global int *out) {
    local uint tile[8];
    int n = out[get_global_id(0)];
    uint sum = alone(n, tile);
    int wrong = fully(n, tile) != sum;
    wrong |= (by_two(n, tile) != sum) << 1;
    wrong |= (by_three(n, tile) != sum) << 2;
    out[n] = wrong;
}
