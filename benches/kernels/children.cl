// Each parent enqueues a row of WIDTH work-items, which store one number each.
kernel void parents(global int *out) {
    int row = get_global_id(0);
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(WIDTH), ^{
        out[row * WIDTH + get_global_id(0)] = row + get_global_id(0);
    });
}

// The same stores, with a group in place of each child.
kernel void flat(global int *out) {
    out[get_global_id(0)] = get_group_id(0) + get_local_id(0);
}
