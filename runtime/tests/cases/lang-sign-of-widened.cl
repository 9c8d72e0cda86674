// The sign of a widened value, in the forms that drivers turn into comparisons; and the sign of a sum with zero.
// words: 6
// expect: 1 1 1 1 0 0
kernel void k(global int *out) {
    long wide = -out[1];
    float zero = out[0];
    out[0] = (ulong)wide >> 63 == 1;
    out[1] = wide >> 63 == -1;
    out[2] = (wide & LONG_MIN) != 0;
    out[3] = wide < 1L;
    out[4] = as_int(-zero + 0.0f);
    out[5] = as_int(0.0f - zero);
}
