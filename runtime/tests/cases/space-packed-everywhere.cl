// Packed structs pass between global, local and private memory, and by value, with no member aligned.
// launch: 4 / 4
// words: 16
// expect: 0 27230977 29360130 3 -1 -269 -7 456 -2097151992 12582902 10 -327673 -655349 -46 63504369 15
typedef struct __attribute__((packed)) { char tag; int count; long total; uchar2 pair; } Record;
__attribute__((noinline)) void merge(local Record *into, Record from) {
    into->count += from.tag;
    into->total ^= from.total >> 3;
    into->pair = from.pair.yx;
}
kernel void k(global int *out) {
    local Record shared[4];
    int i = get_global_id(0);
    shared[i] = ((global Record *)out)[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    Record own[2] = {shared[3 - i], {-5, 1000, -77, (uchar2)(i, 200)}};
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    own[i & 1].total -= own[~i & 1].count;
    merge(shared + i, own[i & 1]);
    ((global Record *)out)[i] = shared[i];
}
