extern "C" __global__ void NAME(unsigned *__restrict__ out, int n) {
    out[0] = n;
}
