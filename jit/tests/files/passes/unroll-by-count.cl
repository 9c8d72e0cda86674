// With a constant count, only the copy in which the loop ends keeps the test. With any other, a
// main loop with one test comes before the remainder. All are then marked as done.
//
// targets: ptx
// pass: unroll

kernel void k(global int *out, int n) {
#pragma unroll 2
    for (int i = 0; i < 101; i++) out[0] += i;
#pragma unroll 2
    for (int i = 0; i < n; i++) out[1] += i;
}
