// A value that is computed in a loop's last round stays as it is while other work-items go on.
// launch: 8 / 8
// words: 16
// expect: 10000 10493 10472 15000 15654 15648 15000 15105 8 9 10 11 12 13 14 15
kernel void k(global int *out) {
    int i = get_global_id(0), at = i, loaded;
    ulong state = i, before;
    do loaded = out[8 + at++ % 8]; while (loaded % 5);
    do {
        before = state >> 40;
        state = state * 6364136223846793005UL + 1442695040888963407UL;
    } while (state >> 62);
    out[i] = loaded * 1000 + before % 1000;
}
