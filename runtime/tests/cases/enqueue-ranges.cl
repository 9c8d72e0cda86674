// Children of two and three dimensions, with offsets and with groups that do not divide them, merge and stay apart.
// options: -cl-std=CL2.0
// launch: 3 / 1
// words: 8
// expect: 0 1 2 30 84 144 6 27
kernel void k(global int *out) {
    size_t parent = get_global_id(0);
    size_t offset[3] = {parent, 7, 9}, size[3] = {5 + parent, 3, 2 + parent}, group[3] = {2, 2, 1 + parent};
    size_t x = size[0], z = size[2], group_z = group[2];
    out[3 + parent] = 0;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_3D(offset, size, group), ^{
        bool is_right = get_work_dim() == 3 && get_global_size(0) == x && get_global_size(2) == z
            && get_global_offset(0) == parent && get_enqueued_local_size(2) == group_z && get_num_groups(1) == 2
            && get_local_size(1) == 2 - get_group_id(1);
        for (int d = 0; d < 3; d++)
            is_right &= get_global_id(d) == get_global_offset(d) + get_group_id(d) * get_enqueued_local_size(d) + get_local_id(d);
        if (is_right) atomic_inc(out + 3 + parent);
        if (parent == 1 && get_global_id(2) == 9) atomic_add(out + 4, get_global_id(1) == 7 ? 5 : 0);
        if (parent == 2 && get_global_linear_id() == 83) atomic_add(out + 5, 60);
    });
    size_t plane[2] = {4, 5};
    if (parent == 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(plane), ^{ atomic_add(out + 7, get_work_dim() - 1); });
}
