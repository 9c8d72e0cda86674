// A negated float lives across barriers.
// launch: 4 / 4
// expect: 3 -8 -19 -30
kernel void k(global int *out) {
    int me = get_local_id(0);
    float negated = -fmin(me, 9.0f);
    barrier(CLK_GLOBAL_MEM_FENCE);
    int other = out[3 - me];
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[me] = other - 10 * (int)fabs(negated) * (negated < 0);
}
