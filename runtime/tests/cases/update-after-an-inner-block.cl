// A loop updates one place in memory after a construct that has no condition.
// words: 4
// expect: 6 1 2 3
kernel void k(global int *out) {
    volatile local int marks[8];
    int i = 0, n = out[3] + 1;
    do {
        do {
            if (i == 1) break;
            marks[i] = i;
            if (i == 2) break;
            marks[i + 1] = 5;
        } while (0);
        out[0] += i;
    } while (++i < n);
}
