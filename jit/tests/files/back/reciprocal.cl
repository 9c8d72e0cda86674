// One over a number takes the shorter routine, in both formats. Two over it does not.
//
// targets: ptx

kernel void k(global float *x, global double *y) {
    x[0] = 1 / x[1];
    x[2] = 2 / x[3];
    y[0] = 1 / y[1];
}
