// Every kind of value crosses the queue: narrow ones, structs, unions, generic pointers and other blocks.
// options: -cl-std=CL2.0
// launch: 2 / 1
// words: 8
// expect: 1046 1052 65 66 11 12 100 7
typedef struct { char tag; short pair[2]; global int *to; float4 v; } Parcel;
typedef union { int whole; uchar bytes[4]; } Either;
typedef struct __attribute__((packed)) { char first; long second; } Packed;

global int *global kept;
void (^const at_program_scope)(void) = ^{ kept[6] = 100; };

void spawn(int *anywhere, int amount) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ *anywhere += amount; });
}

kernel void k(global int *out) {
    int i = get_global_id(0);
    Parcel parcel = {-3 + i, {10, 20 + i}, out + i, (float4)(1, 2, 3, 4 + i)};
    Either either = {.whole = 0x4100 + (i << 8)};
    Packed packed = {1, (1L << 40) + i};
    bool is_second = i == 1;
    int (^helper)(int) = ^(int x) { return x + 15 + i; };
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP, ndrange_1D(1), ^{
        *parcel.to = helper(1000) + parcel.tag + parcel.pair[0] + parcel.pair[1] + (int)parcel.v.w + is_second
            + (int)(packed.second - (1L << 40));
        out[2 + i] = either.bytes[1];
    });
    spawn(out + 4 + i, 7);
    kept = out;
    if (i == 0) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), at_program_scope);
}
