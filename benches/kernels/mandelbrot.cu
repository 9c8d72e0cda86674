extern "C" __global__ void NAME(const float *__restrict__ xs, const float *__restrict__ ys, unsigned *__restrict__ out,
                                int n) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float cx = xs[column], cy = ys[row], x = 0.0f, y = 0.0f;
    unsigned steps = 0;
    while (steps < 256 && x * x + y * y <= 4.0f) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
        steps++;
    }
    out[row * n + column] = steps;
}
