// For the cost of a launch. Its one store orders it after the launch before.
kernel void NAME(global uint *restrict out, int n) {
    out[0] = n;
}
