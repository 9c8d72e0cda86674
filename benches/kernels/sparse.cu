extern "C" __global__ void NAME(const int *__restrict__ starts, const int *__restrict__ columns,
                                const float *__restrict__ values, const float *__restrict__ x, float *__restrict__ out,
                                int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n)
        return;
    float sum = 0.0f;
    for (int k = starts[row], end = starts[row + 1]; k < end; k++)
        sum += values[k] * x[columns[k]];
    out[row] = sum;
}
