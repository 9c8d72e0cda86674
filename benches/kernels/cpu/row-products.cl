// Adds a square matrix times the transpose of another to the output. Neighbouring work-items read different rows.
kernel void NAME(global const float *a, global const float *b, global float *out, int n) {
    int column = get_global_id(0), row = get_global_id(1);
    for (int k = 0; k < n; k++)
        out[row * n + column] += a[row * n + k] * b[column * n + k];
}
