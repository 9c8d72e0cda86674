// Children of one block with different sizes of local memory and of groups, beside a parent that has its own.
// options: -cl-std=CL2.0
// launch: 3 / 3
// expect: 103 210 321
kernel void k(global int *out) {
    local int own[3];
    uint i = get_local_id(0), items = 2 + 2 * i;
    own[i] = 100 * (i + 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    int base = own[i];
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(items, items), ^(local void *a, local void *b) {
        local int *ids = a;
        local char *ones = b;
        ids[get_local_id(0)] = get_local_id(0);
        ones[get_local_id(0)] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        int sum = base;
        for (uint other = 0; other < items; other++) sum += ids[other] + ones[other];
        if (get_local_id(0) == 0) out[i] = sum;
    }, items * 4, items);
}
