// The kernel starts the clock, and tests it at its start and in each iteration.
//
// targets: cpu
// pass: time_limit
// options: -time-limit=1
// interpret: no

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    while (n > 1) n /= 2;
    out[i] = n;
}
