// An event completes only with its child's descendants, a marker joins events, and a child may set a user's event.
// options: -cl-std=CL2.0
// words: 3
// expect: 12345 1 1
void note(global int *out, int digit) { out[0] = out[0] * 10 + digit; }

kernel void k(global int *out) {
    queue_t q = get_default_queue();
    ndrange_t one = ndrange_1D(1);
    clk_event_t list[2], joined, nothing;
    clk_event_t gate = create_user_event();
    list[0] = gate;
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, one, 0, NULL, &list[1], ^{
        note(out, 1);
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, one, ^{
            note(out, 2);
            set_user_event_status(gate, CL_COMPLETE);
            clk_event_t inner;
            enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, one, 0, NULL, &inner, ^{ note(out, 3); });
            enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, one, 1, &inner, NULL, ^{ note(out, 4); });
        });
    });
    enqueue_marker(q, 2, list, &joined);
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(0), 1, &joined, &nothing, ^{ note(out, 9); });
    enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, one, 1, &nothing, NULL, ^{ note(out, 5); });
    out[1] = is_valid_event(joined) && !is_valid_event(CLK_NULL_EVENT);
    void (^idle)(void) = ^{};
    out[2] = get_kernel_work_group_size(idle) >= 64 && get_kernel_preferred_work_group_size_multiple(idle) > 0
        && get_kernel_sub_group_count_for_ndrange(ndrange_1D(64, 64), idle) * get_kernel_max_sub_group_size_for_ndrange(one, idle) == 64;
}
