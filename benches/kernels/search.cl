// Breadth-first search from node 0. `out` is each node's depth, then each level's count, then the nodes of all levels.
void visit_level(global const int *starts, global const int *targets, global int *out, int n, int depth, int first) {
    global int *counts = out + n, *nodes = out + 2 * n;
    int count = counts[depth];
    if (count == 0)
        return;
    queue_t queue = get_default_queue();
    clk_event_t visited;
    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(count), 0, NULL, &visited, ^{
        int node = nodes[first + get_global_id(0)];
        for (int k = starts[node]; k < starts[node + 1]; k++) {
            int next = targets[k];
            if (out[next] < 0 && atomic_cmpxchg(&out[next], -1, depth + 1) < 0)
                nodes[first + count + atomic_inc(&counts[depth + 1])] = next;
        }
    });
    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &visited, NULL, ^{
        visit_level(starts, targets, out, n, depth + 1, first + count);
    });
    release_event(visited);
}

kernel void NAME(global const int *starts, global const int *targets, global int *out, int n) {
    visit_level(starts, targets, out, n, 0, 0);
}
