// All work-items walk one list, and none of them reads through the null at its end or in its nodes.
// launch: 3 / 3
// expect: 175 176 177
typedef struct Node { constant struct Node *next; constant int *value; } Node;
constant int values[2] = {5, 7};
constant Node last = {0, values}, middle = {&last, 0}, first = {&middle, values + 1};
kernel void k(global int *out) {
    int sum = 1, far = (get_num_groups(0) << 30) - 1;
    for (constant Node *node = get_group_id(0) ? &middle : &first; node; node = node->next)
        if (node->value) sum = sum * 10 + *node->value;
    for (int j = 1; j < get_num_groups(0); j++) sum += out[far + j];
    out[get_global_id(0)] += sum;
}
