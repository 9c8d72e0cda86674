// Short loops are unrolled, which frees the array from memory. There is no `.local`, four loads,
// two stores, and only the `setp` of the range's guard.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    float t[4] = {0};
    for (int r = 0; r < 4; r++) for (int c = 0; c <= r; c++) t[r] += a[i + c];
    for (int w = 2; w > 0; w /= 2) out[i + w] = t[w + 1];
}
