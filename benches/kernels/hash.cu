extern "C" __global__ void NAME(const unsigned *__restrict__ a, unsigned *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned state = a[i];
    for (int k = 0; k < n; k++) {
        state = (state ^ state >> 15) * 0x2c1b3c6du;
        state = (state << 13 | state >> 19) + k;
    }
    out[i] = state;
}
