// Pointers are aligned, tagged and moved back to their container as integers.
// launch: 4 / 4
// expect: 130 221 112 203
typedef struct { int id; struct { char a; long b; } inner; } Outer;
kernel void k(global int *out) {
    local char raw[40];
    int i = get_global_id(0);
    Outer outers[2] = {{100}, {200}};
    local int *aligned = (local int *)(((size_t)(raw + 1) + 15) & ~(size_t)15);
    ulong tagged = (ulong)(out + i) | 3 - i;
    aligned[i] = *(global int *)(tagged & ~3UL) * 10 + (tagged & 3);
    barrier(CLK_LOCAL_MEM_FENCE);
    Outer *container = (Outer *)((char *)&outers[i & 1].inner.b - (size_t)&((Outer *)0)->inner.b);
    out[i] = container->id + aligned[3 - i];
}
