// Looks up a table that is declared within the function, with indices that are data.
kernel void NAME(global const uint *restrict in, global uchar *restrict out) {
    const uchar digits[16] = {'0', '1', '2', '3', '4', '5', '6', '7', '8', '9', 'a', 'b', 'c', 'd', 'e', 'f'};
    int i = get_global_id(0);
    for (int k = 0; k < 8; k++)
        out[8 * i + k] = digits[in[i] >> 4 * k & 15];
}
