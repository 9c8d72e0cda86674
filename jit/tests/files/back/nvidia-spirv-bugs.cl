// What NVIDIA's Vulkan driver gets wrong: the negation that is stored changes an integer's bit, the
// minimum with a constant has an `OpIsNan`, and the shift by 31 builds its result from two words.
// targets: nvidia
// variant: all
kernel void k(global float *floats, global long *longs, float x, int n) {
    floats[0] = -x;
    floats[1] = fmax(fmin(x, 1), 0);
    longs[0] = (long)n << 31;
}
