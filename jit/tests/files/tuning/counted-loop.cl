// A counted loop does four loads at once through one pointer, the last at `+12`. The remaining
// iterations have a fifth load.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    float s = 0;
    for (int k = 0; k < n; k++) s += a[i * n + k];
    out[i] = s;
}
