// Splits `n` words into a part for each core. One work-item adds up each part, in a long loop.
kernel void NAME(global const uint *a, global uint *out, int n) {
    int part = get_global_id(0), parts = get_global_size(0);
    int length = (n + parts - 1) / parts;
    int end = min(n, (part + 1) * length);
    uint sum = 0;
    for (int i = part * length; i < end; i++)
        sum += a[i];
    out[part] = sum;
}
