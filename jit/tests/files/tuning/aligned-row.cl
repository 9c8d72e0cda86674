// Four aligned neighbouring loads merge into one `ld.shared.v4`.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    local float t[256];
    t[i] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    float s = 0;
    for (int k = 0; k < 4; k++) s += t[4 * i + k];
    out[i] = s;
}
