// A union's other members keep all their bits, though the same bytes are also used as a pointer.
// launch: 8 / 8
// words: 16
// expect: 70 -6 50 -4 30 -2 10 0 -8 -9 20 30 -12 -13 60 70
typedef struct { int is_pointer; union { long number; local int *pointer; } as; } Cell;
kernel void k(global int *out) {
    local int tile[8];
    local Cell before[8], after[8];
    int i = get_global_id(0);
    tile[i] = 10 * i;
    before[i].is_pointer = i & 1;
    if (i & 1) before[i].as.pointer = tile + i; else before[i].as.number = -(long)out[i] << 50;
    barrier(CLK_LOCAL_MEM_FENCE);
    Cell copied = before[7 - i], own;
    after[i] = copied;
    int pointee = copied.is_pointer ? *copied.as.pointer : 0;
    if (i & 2) own.as.pointer = tile + i; else own.as.number = -(long)out[i + 8] << 50;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = after[i].is_pointer ? pointee : after[i].as.number >> 50;
    out[i + 8] = i & 2 ? *own.as.pointer : own.as.number >> 50;
}
