// Each access is in an `if` that tests it against its buffer's size, and otherwise faults.
//
// targets: ptx
// pass: checks
// options: -check
// interpret: no

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    out[i] = a[n];
}
