// A loop, a switch, a call, and a `break` past two constructs.
//
// targets: ptx opencl spirv wgsl

__attribute__((noinline)) float twice(float x) { return x + x; }

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 0; k < n; k++) {
        switch (k) {
            case 1: out[i] = twice(a[k]); break;
            case 5: goto done;
            default: out[k] = 0;
        }
    }
    done: out[n] = 1;
}
