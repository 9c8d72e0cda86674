// A matrix of compressed rows times a vector, with a work-item for each row.
kernel void NAME(global const int *restrict starts, global const int *restrict columns,
                 global const float *restrict values, global const float *restrict x, global float *restrict out,
                 int n) {
    int row = get_global_id(0);
    if (row >= n)
        return;
    float sum = 0.0f;
    for (int k = starts[row], end = starts[row + 1]; k < end; k++)
        sum += values[k] * x[columns[k]];
    out[row] = sum;
}
