// The steps, up to `n`, that a random walk takes to fall from height 1 to 0. Half of the work-items leave the loop
// after one step, and a few stay for thousands.
kernel void NAME(global const uint *seeds, global uint *out, int n) {
    int i = get_global_id(0);
    uint state = seeds[i];
    int height = 1, steps = 0;
    while (height > 0 && steps < n) {
        state = state * 1664525u + 1013904223u;
        height += state >> 31 ? 1 : -1;
        steps++;
    }
    out[i] = steps;
}
