// A Gaussian blur of 9 by 9 pixels. Each group fetches its tile, with a margin, into local memory
// once, and blurs along rows and then along columns. Beyond the picture's edge, the edge repeats.

#define RADIUS 4
#define SPAN (TILE + 2 * RADIUS)

constant uint WEIGHTS[2 * RADIUS + 1] = {1, 8, 28, 56, 70, 56, 28, 8, 1};

kernel void blur(global const uchar4 *picture, global uchar4 *blurred, int width, int height) {
    local uint pixels[SPAN][SPAN];
    local uint4 rows[SPAN][TILE];
    int tx = get_local_id(0), ty = get_local_id(1);
    int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;

    for (int y = ty; y < SPAN; y += TILE) {
        size_t row = (size_t)clamp(top + y - RADIUS, 0, height - 1) * width;
        for (int x = tx; x < SPAN; x += TILE)
            pixels[y][x] = as_uint(picture[row + clamp(left + x - RADIUS, 0, width - 1)]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int y = ty; y < SPAN; y += TILE) {
        uint4 sum = 0;
        for (int k = 0; k <= 2 * RADIUS; k++)
            sum += WEIGHTS[k] * convert_uint4(as_uchar4(pixels[y][tx + k]));
        rows[y][tx] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint4 sum = 1 << 15;
    for (int k = 0; k <= 2 * RADIUS; k++)
        sum += WEIGHTS[k] * rows[ty + k][tx];
    if (left + tx < width && top + ty < height)
        blurred[(size_t)(top + ty) * width + left + tx] = convert_uchar4(sum >> 16);
}
