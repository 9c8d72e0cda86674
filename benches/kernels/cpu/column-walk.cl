// Subtracts an outer product from a square matrix. Dimension 0 walks down a column, and the launch has no group size.
kernel void NAME(global const float *a, global const float *left, global const float *right, global float *out, int n) {
    int row = get_global_id(0), column = get_global_id(1);
    if (row < n && column < n)
        out[row * n + column] = a[row * n + column] - left[row] * right[column];
}
