// A search tree in private memory, built through pointers to pointers and walked with a stack of them.
// launch: 6 / 3
// expect: 5316420 246135 362514 2106543 6543210 4560123
typedef struct Node { struct Node *left, *right; short key; } Node;
__attribute__((noinline)) void insert(Node **link, Node *node) {
    while (*link) link = node->key < (*link)->key ? &(*link)->left : &(*link)->right;
    *link = node;
}
kernel void k(global int *out) {
    Node pool[7], *root = 0, *stack[7], **top = stack;
    for (int j = 0; j < 7; j++) {
        pool[j] = (Node){0, 0, (out[get_global_id(0)] + 3) * (j + 1) * 9173};
        insert(&root, pool + j);
    }
    int order = 0;
    for (Node *node = root; node || top > stack; node = node->right) {
        for (; node; node = node->left) *top++ = node;
        node = *--top;
        order = order * 10 + (node - pool);
    }
    out[get_global_id(0)] = order;
}
