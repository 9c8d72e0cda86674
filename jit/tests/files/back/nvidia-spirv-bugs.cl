// What NVIDIA's Vulkan driver gets wrong: the negation that is stored changes an integer's bit, the
// minimum with a constant has an `OpIsNan`, and the shift by 31 builds its result from two words.
// The unsigned conversion of a sign extension has only signed conversions.
// targets: nvidia
// variant: all
kernel void k(global float *floats, global long *longs, float x, int n) {
    floats[0] = -x;
    floats[1] = fmax(fmin(x, 1), 0);
    floats[2] = (uint)(short)n;
    longs[0] = (long)n << 31;
}
