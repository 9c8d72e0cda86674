// Twenty returns become breaks from one block, whose body is wrapped in a loop that seems able to
// repeat.
//
// targets: lavapipe
// pass: lavapipe_exits

#define FOUR(f, k) f(k) f(k + 1) f(k + 2) f(k + 3)
#define TWENTY(f) FOUR(f, 0) FOUR(f, 4) FOUR(f, 8) FOUR(f, 12) FOUR(f, 16)
#define EXIT(k) if (n == k) return;

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    TWENTY(EXIT)
    out[0] = 0;
}
