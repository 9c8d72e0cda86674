// Replaces each of `n` bytes by its entry in a table, as a tone curve does to a picture.
kernel void NAME(global const uchar *a, global const uchar *table, global uchar *out, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = table[a[i]];
}
